import json

import pytest
from pytest import approx

from noctule import InputError, Workload, advise_controller, simulate
from noctule.analysis import Page, load_results, plot_harvest
from noctule.features.harvest.section import add_section
from noctule.theory.control import Controller
from tests.tools import J, invoke, run

STEADY = "tasks,load\n1,0.179\n10,1.79\n20,3.58\n30,5.37\n50,8\n"


def advise(*arguments):
    return invoke("advise", *arguments)


@pytest.fixture
def table(tmp_path):
    def write(text):
        (path := tmp_path / "measures.csv").write_text(text, encoding="utf-8")
        return path

    return write


def test_measures_give_the_published_gains_and_response(table, tmp_path):
    flags = "--harvest-settling", 10, "--harvest-overshoot", "25%"
    answer = json.loads(advise("controller", table(STEADY), *flags, "--json").stdout)
    assert answer["gains"] == approx({"kp": 2.2320, "ki": 8.8425, "kd": 0}, abs=1e-4)
    assert answer["response"]["loads"][1:4] == approx([2.34, 3.8024, 3.9598], abs=1e-4)
    assert (answer["fit"]["saturated"], answer["plant"]["delay"]) == (1, 1)
    assert answer["delayed_response"]["overshoot"] > answer["response"]["overshoot"]

    printed = advise("controller", table(STEADY), "--out", tmp_path / "page").stdout
    assert "--harvest-plant 0.179" in printed
    assert "1.5432" in (tmp_path / "page/report.html").read_text()


def test_step_runs_find_about_the_published_gain():
    advice = advise_controller()
    assert advice.plant.gain == approx(0.179, rel=0.1)
    assert advice.fit.saturated == 1
    assert advice.warnings == []


class Steps(Controller):
    period = 0

    def step(self, reading):
        self.period += 1
        return (1, 30, 10, 40, 20)[self.period // 12 % 5]


def test_the_history_of_a_run_is_a_log(tmp_path):
    settings = {"harvest_until": "30m", "harvest_trace": 0, "pfs_bandwidth": "149MB/s"}
    simulate(Workload([], 100), harvest=Steps, out=tmp_path / "run", **settings)
    plant = advise_controller(tmp_path / "run").plant
    assert (plant.gain, plant.delay) == (approx(0.179, rel=0.1), 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy server\r\n\r\nJobs;Load average;File size (MB)\r\n1;0,179;100\r\n10;1,79;100\r\n"
        "20;3,58;100\r\n",
        "u,f,y\n10,50MB,0.895\n20,50MB,1.79\n10,100MB,1.79\n20,100MB,3.58\n30,100MB,5.37\n",
        "date,tasks,load\n2024-03-01 10:00,20,3.58\n2024-03-01 09:00,10,1.79\n"
        "2024-03-01 12:00,1,0.179\n",
    ],
    ids=["spreadsheet", "sizes", "dated steady loads"],
)
def test_tables_as_people_keep_them(table, text):
    assert advise_controller(table(text)).plant.gain == approx(0.179)


@pytest.mark.parametrize(
    ("text", "settings", "warning"),
    [
        (STEADY + "40,\n", {}, "Left out 1 rows without a load"),
        (STEADY, {"harvest_gains": "30,20"}, "are unstable"),
        (STEADY, {"harvest_task": "10m"}, "write 20 periods late"),
        ("tasks,load\n1,0.2\n5,1\n", {}, "no measure to spare"),
        ("tasks,load\n1,0.2\n5,1\n", {}, "the gain there is extrapolated"),
    ],
)
def test_warnings(table, text, settings, warning):
    assert warning in " ".join(advise_controller(table(text), **settings).warnings)


FINE_LOG = "time,tasks,load\n" + "".join(f"{5 * k},{k},{k / 9}\n" for k in range(20))


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("tasks,load\n10,1.7\n10,1.9\n", {}, "measures.csv: the measures vary too little"),
        ("tasks,load\n", {}, "holds no measure"),
        ("tasks,cpu\n1,2\n", {}, "missing column: load"),
        ("tasks,load\n1,0.2\n-5,1\n", {}, "line 3: tasks '-5' is out of range"),
        ("tasks,size,load\n1,100,0.2\n", {}, "line 2: size '100' has no unit"),
        ("time,tasks,load\n0,1,0.2\n0,5,1\n", {}, "is also that of line 2"),
        ("tasks,load\n1,3\n10,30\n", {}, "give yours with --harvest-threads"),
        ("time,tasks,load\n45372.4167,1,0.2\n45372.4170,5,1\n", {}, "as day numbers would"),
        (FINE_LOG, {}, "rows are 5 s apart"),
        (STEADY, {"harvest_reference": 9}, "never reached"),
        (STEADY, {"harvest": "tap"}, "a controller of the load"),
        (STEADY, {"nodes": 10}, "--nodes is for step runs"),
        (STEADY, {"settling": 5}, "Did you mean --harvest-settling"),
        (None, {"nodes": 5000, "pfs_bandwidth": "1TB/s"}, "would take over 1,000,000"),
    ],
)
def test_refusals(table, text, settings, message):
    with pytest.raises(InputError, match=message):
        advise_controller(text and table(text), **settings)


def test_folding_says_when_it_extrapolates():
    def folding(compute, io):
        flags = "--compute-nodes", compute, "--io-nodes", io, "--json"
        return json.loads(advise("folding", *flags).stdout)

    assert folding(32, 4) == {"folding": 8.6, "machines": 4, "fitted": True, "warnings": []}
    assert "fitted on 8 to 32 compute nodes" in folding(64, 4)["warnings"][0]
    with pytest.raises(InputError, match="--io-nodes"):
        folding(8, 0)


def test_the_report_has_a_section_only_for_harvests(tmp_path):
    jobs, page = (J(2, 200), J(6, 100, submit=50)), Page("Title")
    plain = load_results(run(8, *jobs))
    add_section(page, [plain], None)
    assert "Harvesting" not in page.write(tmp_path / "plain").read_text()
    with pytest.raises(InputError, match="run it with --harvest"):
        plot_harvest(plain)

    result = run(8, *jobs, harvest="pi", pfs_bandwidth="20MB/s", harvest_trace=5)
    add_section(page, [plain, load_results(result)], None)
    html = page.write(tmp_path / "both").read_text()
    assert f"{100 * result.summary['harvest_useful_share']:#.3g}%" in html
    assert "raise --harvest-trace" in html
    assert len(list((tmp_path / "both").glob("harvest-*.png"))) == 3
