import json

import pytest

from noctule import InputError
from tests.tools import invoke


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """In this process, which has imported the figures' libraries already."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = invoke(*arguments)
        assert done.exit_code == 0, done.output
        return done

    return run


def test_convert_accounts_for_every_row_and_spares_files(cli, root, tmp_path):
    dump = root / "workloads/synthetic.sacct"
    flags = "--partition", "batch", "--nodes", 48, "--out", "log.swf"
    told = json.loads(cli("workload", "convert", dump, *flags, "--json").stdout)
    rows = sum(line[0].isdigit() for line in dump.read_text().splitlines())
    assert told["jobs"] + sum(told["dropped"].values()) == rows
    written = (tmp_path / "log.swf").read_text()
    assert "MaxNodes: 48" in written
    with pytest.raises(InputError, match="already exists"):
        cli("workload", "convert", dump, *flags)
    with pytest.raises(InputError, match="is the input"):
        cli("workload", "convert", "log.swf", "--out", "log.swf", "--overwrite", "--until", "1d")
    assert (tmp_path / "log.swf").read_text() == written


def test_generate_gives_the_jobs_of_a_run_with_that_seed(cli, root):
    recipe = root / "workloads/lublin.toml"
    cli("workload", "generate", recipe, "--seed", 7, "--out", "w.json")
    assert cli("run", "w.json").stdout == cli("run", recipe, "--seed", 7).stdout


def test_saved_sessions_replay_as_inferred_ones(cli, root):
    sample = root / "workloads/sample.swf"
    cli("workload", "sessions", sample, "--feedback", "10m", "--out", "graph.json")
    with pytest.raises(InputError, match="need a threshold"):
        cli("workload", "sessions", sample, "--feedback", "off")
    saved = cli("run", sample, "--sessions", "graph.json").stdout
    assert "Mean lateness" in saved
    assert saved == cli("run", sample, "--feedback", "10m").stdout


def test_describe(cli, tmp_path):
    (tmp_path / "jobs.csv").write_text(
        "submit,nodes,runtime,walltime,wait\n"
        "2024-01-01 09:00,2,1h,4h,0\n2024-01-01 09:30,4,3h,2h,0\n"
        "2024-01-02 05:00,1,30m,,0\n2024-01-02 06:00,1,0,,0\n"
    )
    facts = json.loads(
        cli("workload", "describe", "jobs.csv", "--nodes", 5, "--json", "-o", "page").stdout
    )
    assert facts["offered_load"] == (2 + 8 + 0.5) / (5 * 20)
    assert (facts["recorded_peak_nodes"], facts["without_limit"], facts["over_limit"]) == (6, 1, 1)
    assert facts["limit_accuracy"]["mean"] == (0.25 + 1) / 2
    assert (facts["arrivals_by_hour"][9], facts["arrivals_by_day"]["Tue"]) == (2, 1)
    assert facts["dropped"] == {"no positive run time": 1}
    assert len(list((tmp_path / "page").glob("*.png"))) == 4


def test_describe_gives_exact_sizes_and_times_with_units(cli, tmp_path, unrendered):
    (tmp_path / "jobs.csv").write_text("submit,nodes,runtime,walltime\n0,1,30,1h\n9,4392,9d,3d\n")
    told = cli("workload", "describe", "jobs.csv", "-o", "page").stdout
    assert "Size 1 2,196.5 2,196.5 4,172.4 4,392" in " ".join(told.split())
    page = (tmp_path / "page/report.html").read_text()
    for text in "Run time, cut at the limit", "30 s", "3.00 d":
        assert text in told
        assert text in page
    assert "limit_accuracy" not in page


@pytest.mark.parametrize(
    ("cores", "node", "flags", "load"),
    [
        (2, "b", (), None),
        (4, "a", (), None),
        (4, "b", ("--cores-per-node", 8), None),
        (4, "b", ("--cores-per-node", 4), 2.0),
        (4, "b", (), 2.0),
    ],
)
def test_describe_counts_no_shared_node_as_whole(cli, tmp_path, cores, node, flags, load):
    (tmp_path / "jobs.csv").write_text(
        f"submit,nodes,cpus,runtime,wait,node_list\n0,1,4,120,0,a\n60,1,{cores},120,0,{node}\n"
    )
    told = cli("workload", "describe", "jobs.csv", "--nodes", 2, *flags, "--json").stdout
    facts = json.loads(told)
    assert (facts["offered_load"], facts["shared_nodes"]) == (load, load is None)
    assert ("taken to fill it" in told) == bool(load and not flags)


def test_describe_gives_the_load_of_a_platform_s_busiest_resource(cli, tmp_path):
    (tmp_path / "nodes.csv").write_text("name,cores,gpus\nc[1-3],16,0\ng1,16,2\n")
    (tmp_path / "jobs.csv").write_text(
        "submit,nodes,cpus,gpus,runtime\n0,1,4,1,120\n100,2,32,0,60\n"
    )
    arguments = "workload", "describe", "jobs.csv", "--platform", "nodes.csv", "--json"
    facts = json.loads(cli(*arguments).stdout)
    assert (facts["nodes"], facts["shared_nodes"]) == (4, True)
    assert facts["offered_load"] == pytest.approx(max((4 * 120 + 32 * 60) / 6400, 120 / 200))
    scaled = json.loads(cli(*arguments, "--load", 0.3).stdout)
    assert (scaled["span"], scaled["offered_load"]) == (200, pytest.approx(0.3))


def test_the_load_does_not_take_simgrid_s_one_core_for_the_size_of_a_node(cli, tmp_path):
    cli("platform", "generate", "--nodes", 2, "--out", "two.xml")
    (tmp_path / "jobs.csv").write_text("submit,nodes,cpus,runtime\n0,1,32,100\n10,1,32,100\n")
    arguments = "jobs.csv", "--platform", "two.xml", "--load", 0.5, "--json"
    assert json.loads(cli("workload", "describe", *arguments).stdout)["span"] == 200
    assert json.loads(cli("run", *arguments, "--out", "run").stdout)["makespan"] == 300


def test_the_page_of_a_workload_counts_shared_nodes_in_cores(cli, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("matplotlib.axes.Axes.stairs", lambda _, y, *a, **k: drawn.append(list(y)))
    (tmp_path / "jobs.csv").write_text("submit,nodes,cpus,runtime\n0,1,1,60\n60,2,16,120\n")
    cli("workload", "describe", "jobs.csv", "--out", "page")
    assert drawn == [[1, 1], [1, 32]]
    assert "the cores that would do" in (tmp_path / "page/report.html").read_text()


def test_advise_capacity(cli, root, tmp_path):
    arguments = "advise", "capacity", root / "workloads/sample.swf", "--target", "p95_wait<4h"
    advice = json.loads(cli(*arguments, "--json", "--out", "page").stdout)
    table = [line.split()[:4] for line in cli(*arguments).stdout.splitlines()]
    for replay in ("rigid", "feedback"):
        assert ["Smallest", replay, str(advice["nodes"][replay]), "yes"] in table
    assert (tmp_path / "page/capacity.png").is_file()
