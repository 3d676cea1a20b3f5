"""`noctule run`, `demo`, `list` and `explain`, and the run's folder."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys

import pandas as pd
import pytest

from noctule import InputError, simulate
from noctule.analysis import load_results
from noctule.simulation.catalogue import all_settings


def swf(path, *rows, nodes=4):
    """Rows are (submit, run, processors, limit)."""
    lines = [f"; MaxProcs: {nodes}"] * bool(nodes) + [
        f"{i} {submit} 0 {run} {size} -1 -1 {size} {limit} -1 1 1 1 1 1 1 -1 -1"
        for i, (submit, run, size, limit) in enumerate(rows, 1)
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_no_job_vanishes(cli, tmp_path):
    log = swf(tmp_path / "log.swf", (0, 10, 2, 60), (0, 10, 8, 60), (0, 10, -1, 60))
    printed = cli("run", log, "--out", "run").stdout
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["jobs"], summary["rejected"], sum(summary["dropped"].values())) == (2, 1, 1)
    assert all(word in printed for word in ("Rejected", "Rows dropped", "larger than the machine"))
    states = pd.read_csv(tmp_path / "run" / "jobs.csv")["final_state"]
    assert list(states) == ["COMPLETED_SUCCESSFULLY", "REJECTED"]


def test_a_dirty_log(tmp_path):
    result = simulate(
        swf(tmp_path / "a.swf", (1000, 10, 1, 60), (1005, -1, 1, 60), (1010, 30, 1, 20))
    )
    assert sum(result.summary["dropped"].values()) == 1
    assert result.jobs[["job_id", "execution_time", "final_state"]].values.tolist() == [
        ["1", 10, "COMPLETED_SUCCESSFULLY"],
        ["3", 20, "COMPLETED_WALLTIME_REACHED"],
    ]


def test_the_folder_holds_what_the_run_gives_and_its_manifest_repeats_it(root, tmp_path):
    settings = {"policy": root / "schedulers" / "impatient.py", "patience": "1h", "seed": 3}
    result = simulate(root / "workloads" / "sample.swf", out=tmp_path / "run", **settings)
    files = {path.name: path for path in (tmp_path / "run").glob("[!.]*")}
    assert files.keys() == {
        "jobs.csv",
        "attempts.csv",
        "summary.json",
        "manifest.json",
    }
    assert json.loads(files["summary.json"].read_text()) == result.summary
    batsims = (root / "tests/data/batsim4/01_delay/out_jobs.csv").read_text().splitlines()[0]
    assert files["jobs.csv"].read_text().startswith(batsims + ",")
    for name in ("jobs", "attempts"):
        stored = pd.read_csv(
            files[f"{name}.csv"], dtype={"job_id": str, "allocated_resources": str}
        )
        columns = ["job_id", "starting_time", "finish_time", "allocated_resources", "final_state"]
        pd.testing.assert_frame_equal(stored[columns], getattr(result, name)[columns])
    manifest = json.loads(files["manifest.json"].read_text())
    assert len(manifest["inputs"]) == 2
    assert simulate(**manifest["settings"]).summary == result.summary


def test_a_policys_arguments_are_flags_and_its_counters_are_results(cli, root):
    log, policy = root / "workloads" / "sample.swf", root / "schedulers" / "user_quota.py"
    summary = json.loads(cli("run", log, "--policy", policy, "--share", "0.1", "--json").stdout)
    assert summary == simulate(log, policy=policy, share=0.1).summary
    assert (
        summary["counters"]["held_back"]
        > simulate(log, policy=policy).summary["counters"]["held_back"]
    )


def test_a_mistake_in_a_policy_is_shown_at_its_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from noctule import Policy\n"
        "class Mine(Policy):\n"
        "    def decide(self, cluster):\n"
        "        cluster.start(cluster.waiting[0], '3-4')\n"
    )
    log = swf(tmp_path / "log.swf", (0, 10, 2, 60))
    error = cli("run", log, "--policy", "mine.py", "--out", "run", status=1).stderr
    assert "mine.py, line 4: cannot start job 1, of size 2, on nodes 3-4" in error
    assert not (tmp_path / "run").exists()


def test_bad_input_exits_2_with_one_message(cli, tmp_path):
    error = cli("run", swf(tmp_path / "log.swf", (0, 1, 1, 1)), "--ordre", "spf", status=2).stderr
    assert "--order" in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"nodes": 0}, "--nodes: 0 is not a whole number from 1 up"),
        ({"nodes": 10**9}, "past the limit"),
        ({"nodes": 4, "platform": "x.xml"}, "give only one"),
        ({"platform": "missing.xml"}, "missing.xml"),
        ({"nodes": 4, "policy": "missing.py"}, "missing.py"),
        ({"nodes": 4, "batsim": "batsim"}, "no effect without --backend batsim"),
        ({"nodes": 4, "speed": "nan"}, "--speed"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        simulate(swf(tmp_path / "log.swf", (0, 1, 1, 1), nodes=0), out=tmp_path / "run", **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["log.swf"]


def test_results_are_replaced_only_if_asked_and_other_files_never(tmp_path):
    log = swf(tmp_path / "log.swf", (0, 10, 2, 60))
    simulate(log, out=tmp_path / "run")
    with pytest.raises(InputError, match="--overwrite"):
        simulate(log, out=tmp_path / "run", nodes=8)
    simulate(log, out=tmp_path / "run", nodes=8, overwrite=True)
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["nodes"] == 8
    with pytest.raises(InputError, match="holds other files"):
        simulate(log, out=tmp_path, overwrite=True)


def test_a_full_disk_leaves_the_former_results_and_nothing_else(root, tmp_path):
    def shrink_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    log, out = root / "workloads" / "sample.swf", tmp_path / "run"
    simulate(log, out=out, policy="fcfs")
    before = {path: path.read_bytes() for path in out.iterdir()}
    command = [sys.executable, "-B", "-c", "from noctule.cli.main import main; main()"]
    command += ["run", log, "--out", out, "--overwrite"]
    done = subprocess.run(command, preexec_fn=shrink_disk, capture_output=True, text=True)
    assert (done.returncode, "cannot be written" in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == [out]
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_long_trace_on_many_nodes_needs_little_memory_and_can_be_interrupted(
    public_data, tmp_path
):
    (whole,) = (public_data / "swf").glob("CEA-Curie*")
    lines = gzip.decompress(whole.read_bytes()).splitlines(keepends=True)
    (log := tmp_path / "third.swf").write_bytes(b"".join(lines[: len(lines) // 3]))
    code = (
        "import os, signal, sys; from noctule import simulate\n"
        "from noctule.formats import run_folder\n"
        "run_folder.to_json = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "simulate(sys.argv[1], out=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", code, log, tmp_path / "run"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == -signal.SIGKILL, "killed after jobs.csv was written"
    assert usage.ru_maxrss < 2**20, "a bit for each job and node would take 1.2 GB"
    assert all(path.name.endswith(".partial") for path in set(tmp_path.iterdir()) - {log})


def test_a_plain_run_imports_no_heavy_library(root, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from noctule.cli.main import main; main()",
    ]
    command += ["run", root / "workloads" / "sample.swf", "--out", tmp_path / "run"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "noctule.core.cluster" in imported
    assert not imported & {
        "numpy",
        "pandas",
        "scipy",
        "matplotlib",
        "dask",
        "zmq",
        "rich",
        "batsim",
    }


def test_the_help_has_every_setting_and_the_list_a_line_for_every_choice(cli):
    words = set(cli("run", "--help").stdout.split())
    assert {s.flag for s in all_settings().values()} - words == {"--workload"}
    tables = json.loads(cli("list", "--json").stdout)
    assert {"fcfs", "easy", "conservative", "slurm"} <= tables["policy"].keys()
    assert all(line for table in tables.values() for line in table.values())


def test_a_repeated_flag_adds_to_a_list_and_replaces_one_value(cli, tmp_path):
    rows = ["id,submit,nodes,runtime,partition,a,b", "1,0,1,10,x,1,0", "2,0,1,10,y,1,1"]
    (log := tmp_path / "log.csv").write_text("\n".join([*rows, "3,0,1,10,z,0,1"]))
    flags = "--partition x --partition=y --pool a=1 --pool b=1 --nodes 1 --nodes 2".split()  # noqa: SIM905
    summary = json.loads(cli("run", log, "--json", *flags).stdout)
    assert (summary["jobs"], summary["nodes"], summary["makespan"]) == (2, 2, 20)


def test_repeated_changes_to_slurm_all_hold_and_their_rejections_load(cli, root, tmp_path):
    changes = ["--slurm-set", "partition.batch.MaxTime=30", "--slurm-set", "nodes.g1=1"]
    cli("run", root / "workloads/slurm-export", *changes, "--out", "run")
    summary = load_results(tmp_path / "run").summary
    assert summary["nodes"] == 7
    assert summary["rejected_by_limit"]["MaxTime"] > 0


def test_limits_in_another_unit_and_a_sparse_beginning_are_pointed_out(tmp_path):
    def warned(rows):
        return " ".join(simulate(swf(tmp_path / "log.swf", *rows)).summary["warnings"])

    assert "20 of the 20 jobs were cut" in warned([(0, 3600, 1, 2)] * 20)
    steady = [(10_000 + 10 * n, 10, 4, 10) for n in range(1000)]
    assert not warned(steady)
    assert "50% of the run" in warned([(0, 10, 4, 10), *steady])
