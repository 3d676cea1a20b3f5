"""`noctule advise checkpoint`, `chain` and `workflow`."""

import json

import numpy as np
import pytest
from pytest import approx

from noctule import InputError
from noctule.theory.resilience import Costs, Exponential, exact_period, replay_job, waste
from noctule.theory.resilience.renewal import Interruptions
from tests.tools import invoke

CHECK = "--mtbf 160 --nodes 4 --checkpoint-cost 3 --downtime 1"
TASKS = "--nodes 16384 --mtbf 100h --checkpoint-cost 1m"


@pytest.fixture
def advise(tmp_path, monkeypatch, root):
    """Gives what the command prints, read as JSON if that was asked for."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chain.csv").write_bytes((root / "workloads/neuroscience-chain.csv").read_bytes())
    times = np.random.default_rng(0).weibull(0.6, 400).cumsum() * 3600
    rows = "".join(f"{time},{at % 50},60\n" for at, time in enumerate(times))
    (tmp_path / "log.csv").write_text(f"time,node,downtime\n{rows}")
    (tmp_path / "short.csv").write_text("time,node,downtime\n0,0,1\n1000,1,1\n3000,0,1\n")

    def run(line, *more):
        words = ["advise", *line.split(), *map(str, more)]
        done = invoke(*words)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return run


def test_periods_waste_and_the_price_of_a_wrong_mtbf(advise):
    advice = advise(f"checkpoint {CHECK} --json")
    assert (advice["period"], advice["waste"]) == approx((13.5599, 0.40172), abs=1e-4)
    assert [row["period"] for row in advice["periods"][1:]] == approx([15.4919, 11.6969], abs=1e-4)
    assert "waste 40.17% of the time" in advise(f"checkpoint {CHECK}")
    wrong = advise("checkpoint --mtbf 40m --checkpoint-cost 3m --recovery-cost 0 --json")
    (twice,) = (row for row in wrong["wrong_mtbf"] if row["factor"] == 2)
    assert (twice["price"], twice["first_order_price"]) == approx((1.1158, 1.0607), abs=1e-4)


def test_a_log_gives_laws_the_cascade_test_and_a_page(advise, tmp_path):
    command = "checkpoint log.csv --checkpoint-cost 1m --nodes 10 --machine-nodes 50"
    advice = advise(f"{command} --json --out page")
    assert advice["job_mtbf"] == approx(5 * advice["machine_mtbf"])
    best = advice["laws"][0]
    assert (best["law"], best["shape"]) == ("weibull", approx(0.6, abs=0.05))
    assert not advice["cascade_test"]["cascades"]
    assert np.sum(advice["cascade_test"]["lag_plot"]) == 398
    assert (tmp_path / "page/lag_plot.png").is_file()
    assert "No cascades" in advise(command)


@pytest.mark.parametrize("nodes", [50, 10])
def test_the_waste_is_that_of_the_law_that_the_log_shows(advise, tmp_path, nodes):
    rng = np.random.default_rng(1)
    times, struck = rng.weibull(0.5, 4000).cumsum() * 1800, rng.integers(50, size=4000)
    rows = "".join(f"{time},{node},60\n" for time, node in zip(times, struck, strict=True))
    (tmp_path / "bursts.csv").write_text(f"time,node,downtime\n{rows}")
    flags = f"--checkpoint-cost 10m --downtime 1m --nodes {nodes} --machine-nodes 50 --json"
    advice, costs = advise(f"checkpoint bursts.csv {flags}"), Costs(600, 600, 60)

    def replayed(period):
        work = 0.95 * times[-1] * (1 - advice["waste"])  # so that it meets nearly the whole log
        own = [(time, 0) for time in times[struck < nodes]]
        return 1 - work / replay_job(work, period, costs, own, law=Exponential(1), nodes=1)

    assert (advice["law"], advice["periods"][0]["rule"]) == ("weibull", "fitted")
    true = replayed(advice["period"])
    assert advice["waste"] == approx(true, abs=0.015)
    assert waste(advice["period"], advice["job_mtbf"], costs) != approx(true, abs=0.015)


@pytest.mark.parametrize("machine_mtbf", [3600, 700, 0.01])
def test_drawn_interruptions_give_the_exponential_formula(machine_mtbf):
    costs = Costs(60, 90, 300)
    drawn = Interruptions(Exponential(5), machine_mtbf, 3600, costs)
    assert drawn.waste(500) == approx(waste(500, 3600, costs), rel=0.005)
    assert drawn.best_period(3000) == approx(exact_period(3600, costs), rel=0.05)


def test_a_short_log_gives_a_period_and_says_what_it_cannot(advise):
    advice = advise("checkpoint short.csv --checkpoint-cost 1 --json")
    assert (advice["job_mtbf"], advice["law"]) == (1500, "exponential")
    assert "Not tested for cascades" in advice["warnings"][-1]


@pytest.mark.parametrize(
    ("system", "verdicts"),
    [
        (2, ["yes"]),
        (20, ["yes"]),
        (16, ["yes", "inconclusive"]),
        (18, ["inconclusive"]),
        (19, ["inconclusive"]),
    ],
)
def test_the_verdicts_on_lanl(advise, public_data, system, verdicts):
    log = public_data / "failures/LA-UR-05-7318-failure-data-1996-2005.csv.gz"
    advice = advise(f"checkpoint --failure-system {system} --checkpoint-cost 5m --json", log)
    assert advice["cascade_test"]["verdict"] in verdicts


def test_the_size_from_which_replication_pays(advise):
    command = "checkpoint --mtbf 10y --nodes 1000 --checkpoint-cost 10m"
    found = advise(f"{command} --json")["replication"]
    wins = {row["nodes"]: row["replicated_share"] > row["plain_share"] for row in found["sizes"]}
    assert wins == {size: size >= found["threshold"] for size in {1000, *wins}}
    assert f"From {found['threshold']:,} nodes up" in advise(command)
    # A log tells the MTBF of one node only with the size of its machine.
    assert advise("checkpoint log.csv --checkpoint-cost 1m --json")["replication"] is None
    sized = advise("checkpoint log.csv --checkpoint-cost 1m --machine-nodes 50 --json")
    assert sized["replication"]["node_mtbf"] == approx(50 * sized["machine_mtbf"])


def test_a_chain_once_and_for_ever(advise):
    once = advise("chain chain.csv --mtbf 40000 --nodes 2 --downtime 5 --json")
    assert (once["checkpointed"], once["expected_time"]) == ([3, 4, 6, 7], approx(7846.345))
    assert "tasks 3, 4, 6, 7." in advise("chain chain.csv --mtbf 20000 --downtime 5")
    command = f"chain chain.csv --iterative --downtime 5 --mtbf {-7157 / np.log(0.9)}"
    best = advise(f"{command} --json")["optimal"]
    assert [place["task"] for place in best["checkpointed"]] == [1, 3, 6]
    assert "1.034390" in advise(command)


def test_a_generated_workflow_and_a_file_agree(advise, tmp_path):
    tasks = [{"name": str(at), "runtime": 36_000} for at in range(10)]
    (tmp_path / "flow.json").write_text(json.dumps({"workflow": {"tasks": tasks}}))
    advice = advise(f"workflow flow.json {TASKS} --json")
    assert advice == advise(f"workflow layered --width 10 --length 10h --spread 0 {TASKS} --json")
    assert [row["checkpoints"] for row in advice["strategies"].values()] == [60, 130, 540]
    assert "12 tasks" in advise(f"workflow fork-join --width 10 --length 10h {TASKS}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("checkpoint --checkpoint-cost 1m", "either a failure log, or the MTBF"),
        ("checkpoint log.csv --mtbf 1y --checkpoint-cost 1m", "either a failure log"),
        ("checkpoint --mtbf=-1 --checkpoint-cost 1m", "--mtbf"),
        ("checkpoint --mtbf 1 --checkpoint-cost 1h", "MTBF of 1 s is too short"),
        ("checkpoint log.csv --nodes 4 --checkpoint-cost 1m", "give --machine-nodes"),
        ("checkpoint log.csv --nodes 99 --machine-nodes 50 --checkpoint-cost 1m", "more nodes"),
        ("chain chain.csv --mtbf 1", "chain.csv: an MTBF of 1 s is too short"),
        (f"workflow layered {TASKS}", "give --width and --length"),
        (f"workflow flow.json --width 3 {TASKS}", "describe a shape"),
    ],
)
def test_bad_input_is_named(advise, line, message):
    with pytest.raises(InputError, match=message):
        advise(line)
