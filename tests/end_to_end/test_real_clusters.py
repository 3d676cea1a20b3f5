"""Logs of shared nodes, partitions and held jobs, with and without a description of the machine."""

import json
from datetime import datetime, timedelta

import pytest

from noctule import (
    Busy,
    InputError,
    JobSpec,
    Needs,
    Node,
    Pfs,
    Workload,
    find_capacity,
    make_platform,
    read_machine,
    simulate,
)
from noctule.generators import platform_xml

CONF = """\
NodeName=c[1-3] CPUs=16 RealMemory=64000
NodeName=g1 CPUs=16 RealMemory=64000 Gres=gpu:2
PartitionName=cpu Nodes=c[1-3] Default=YES
PartitionName=gpu Nodes=g1
"""


def job(name, start=0, runtime=3600, nodes=1, cpus=1, submit=0, eligible=None, **others):
    def date(seconds):
        return (datetime(2025, 3, 3) + timedelta(seconds=seconds)).isoformat()

    return {
        "JobID": name,
        "Submit": date(submit),
        "Eligible": date(submit if eligible is None else eligible),
        "Start": date(start),
        "End": date(start + runtime),
        "Timelimit": str(timedelta(seconds=runtime)),
        "NNodes": nodes,
        "NCPUS": cpus,
        "State": "COMPLETED",
    } | others


@pytest.fixture
def save(tmp_path):
    def save(content, name="jobs.sacct"):
        if not isinstance(content, str):
            rows = [content[0].keys(), *(row.values() for row in content)]
            content = "".join("|".join(map(str, row)) + "\n" for row in rows)
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def starts(run):
    return list(run.jobs.sort_values("job_id")["starting_time"])


def said(run):
    return " ".join(run.summary["warnings"])


def two_partitions(lists=True):
    jobs = [job(n, 0, 900, cpus=16, Partition="cpu", NodeList=f"c{n}") for n in (1, 2, 3)]
    jobs += [job(4 + n, 900 * n, 900, cpus=16, Partition="gpu", NodeList="g1") for n in (0, 1)]
    return [{key: row[key] for key in row if lists or key != "NodeList"} for row in jobs]


@pytest.mark.parametrize("cpus", [1, 4])
@pytest.mark.parametrize("lists", [{}, {"NodeList": "n1"}])
def test_jobs_that_shared_a_node_share_it_again(cli, save, tmp_path, cpus, lists):
    log = save([job(n, cpus=cpus, **lists) for n in range(8)])
    done = cli("run", log, "--nodes", 1, "--out", "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["mean_wait"] == 0
    assert f"each node has {8 * cpus} cores" in " ".join((done.stdout + done.stderr).split())


def test_nodes_are_not_divided_again(save):
    log = save([job(n, nodes=4, cpus=128) for n in (1, 2)])
    assert simulate(log, nodes=4, cores_per_node=32).summary["mean_wait"] == 1800


def test_a_smaller_machine_does_not_get_larger_nodes(save):
    log = save([job(n, nodes=4, cpus=128) for n in (1, 2)])
    assert simulate(log, nodes=4).summary["mean_wait"] == 1800


@pytest.mark.parametrize("given", ["slurm.conf", "node lists", "their number", "peaks"])
def test_a_job_waits_for_its_own_partition(save, given):
    machine = {"slurm.conf": {"platform": save(CONF, "slurm.conf")}, "their number": {"nodes": 4}}
    jobs = two_partitions(lists=given != "peaks")
    jobs[:3] = [row | {"End": "2025-03-03T00:01:00"} for row in jobs[:3]]  # so they are idle
    run = simulate(save(jobs), **machine.get(given, {}))
    assert (run.summary["nodes"], starts(run)) == (4, [0, 0, 0, 0, 900])
    assert ("inferred" in said(run)) == (given != "slurm.conf")


def test_more_nodes_keep_the_shares_of_the_partitions(save):
    run = simulate(save(two_partitions()), nodes=8)
    assert "6 nodes (16 cores, in cpu); 2 nodes (16 cores, in gpu)" in said(run)
    assert starts(run) == [0] * 5


def test_merged_partitions_and_ignored_requests_are_said(save):
    asks = {"ReqTRES": "cpu=16,mem=1G,gres/gpu:t4=1", "Constraints": "ib"}
    run = simulate(save([row | asks for row in two_partitions(lists=False)]), nodes=5)
    for words in "(cpu, gpu) are merged", "nodes' memory", "types of GPU", "features", "1 GPU":
        assert words in said(run)


def test_sharing_that_the_log_does_not_measure_is_said(save):
    jobs = [job(n, NodeList="n1") for n in (1, 2)]
    run = simulate(save([{k: row[k] for k in row if k != "NCPUS"} for row in jobs]))
    assert "together on one node" in said(run)


def test_held_jobs_need_no_larger_machine(save):
    jobs = [
        job(f"1_{n}", n // 8 * 3600, cpus=16, eligible=n // 8 * 3600, NodeList=f"n{n % 8}")
        for n in range(24)
    ]
    assert simulate(save(jobs), nodes=8).summary["mean_wait"] == 0
    assert find_capacity(save(jobs), "p95_wait<5m", nodes=8).nodes["rigid"] == 8


def test_the_parts_of_a_job_start_together(save):
    jobs = [job(1, 0, 7200, nodes=2, cpus=32)]
    jobs += [job(f"2+{n}", 7200, 600, size, 16 * size, submit=600) for n, size in enumerate((1, 3))]
    assert starts(simulate(save(jobs), nodes=4)) == [0, 7200, 7200]


def test_a_node_that_was_often_full_with_fewer_cores_is_smaller(save):
    jobs = [job(n, 3600 * n, cpus=32, submit=3600 * n, NodeList="n1") for n in range(3)]
    jobs += [job(7, cpus=40, NodeList="n2"), job(8, cpus=2, NodeList="n3")]
    assert "2 nodes (40 cores); 1 node (32 cores)" in said(simulate(save(jobs)))


def test_a_long_log_is_cut_to_its_end_and_every_job_still_fits(save, monkeypatch):
    monkeypatch.setattr("noctule.simulation.inference._MOST_STAYS", 1)
    jobs = [job(n, submit=n, start=n, cpus=c, NodeList=f"n{n}") for n, c in enumerate((8, 2, 2))]
    assert "2 nodes (8 cores)" in said(simulate(save(jobs)))


def test_inference_comes_before_a_change_of_demand(save):
    log = save([job(n, cpus=2, NodeList="n1", User=f"u{n}") for n in range(4)])
    assert "1 node (8 cores)" in said(simulate(log, demand=3))


@pytest.mark.parametrize(
    ("lists", "settings", "nodes"),
    [
        (True, {"growth": 2}, 4),
        (False, {"growth": 2, "nodes": 2}, 4),
        (False, {"cores_per_node": 4}, 4),
        (False, {}, 8),
    ],
)
def test_a_search_for_capacity_keeps_the_size_of_a_node(save, lists, settings, nodes):
    jobs = [job(n, cpus=2, User=f"u{n}", NodeList=f"n{n % 2}" * lists) for n in range(8)]
    assert find_capacity(save(jobs), "p95_wait<5m", **settings).nodes["rigid"] == nodes


def test_flags_describe_equal_nodes(save):
    log = save([job(n, ReqTRES="cpu=1,mem=3G,gres/gpu=1") for n in range(4)])
    for memory, gpus, waiting in ("12G", 4, 0), ("9G", 4, 1), ("12G", 2, 2):
        run = simulate(log, nodes=1, cores_per_node=8, memory_per_node=memory, gpus_per_node=gpus)
        assert starts(run).count(3600) == waiting
        assert "nferred" not in said(run)
    run = simulate(log, nodes=1, cores_per_node=8, gpus_per_node=0)
    assert run.summary["rejected_for"] == {"gpus": 4}


def test_generated_xml_has_the_resources(cli, save, tmp_path):
    cli("platform", "generate", "--nodes=2", "--cores=8", "--memory=4G", "--gpus=1", "-o", "m.xml")
    facts = json.loads(cli("platform", "describe", "m.xml", "--json").stdout)
    assert (facts["cores"], facts["memory"], facts["gpus"]) == (16, 2**33, 2)
    log = save([job(n, ReqTRES="cpu=1,gres/gpu=1") for n in range(3)])
    assert starts(simulate(log, platform=tmp_path / "m.xml")) == [0, 0, 3600]


def test_xml_that_gives_no_cores_rejects_no_job_for_them(save):
    log = save([job(n, nodes=4, cpus=128) for n in (1, 2)])
    assert starts(simulate(log, platform=save(platform_xml(4), "m.xml"))) == [0, 3600]


def test_the_default_partition_takes_the_jobs_that_name_none(save):
    log = save([job(n, cpus=16) for n in range(4)])
    assert starts(simulate(log, platform=save(CONF, "slurm.conf"))) == [0, 0, 0, 3600]


def test_select_linear_gives_whole_nodes(save):
    conf = save(CONF + "SelectType=select/linear", "slurm.conf")
    assert starts(simulate(save([job(n) for n in range(4)]), platform=conf)) == [0, 0, 0, 3600]


def test_an_included_file_is_in_the_manifest(save):
    nodes = save(CONF, "nodes.conf")
    run = simulate(save([job(1)]), platform=save("Include nodes.conf", "slurm.conf"))
    assert str(nodes) in run.manifest["inputs"]


def test_named_nodes_reach_a_store():
    machine = make_platform({"b": Node(4), "a": Node(8)})
    run = simulate(Workload([JobSpec("1", 0, 2, 60, Pfs(0, 40e9))]), platform=machine)
    assert run.summary["makespan"] == pytest.approx(4)  # each node writes at 10 GB/s


def test_bad_input_names_its_place_or_its_flag(save):
    conf = save(CONF, "slurm.conf")
    with pytest.raises(InputError, match=r"jobs.sacct, line 3: job 2 is in the partition 'old'"):
        simulate(save([job(1, Partition="cpu"), job(2, Partition="old")]), platform=conf)
    with pytest.raises(InputError, match=r"jobs.sacct, line 2: .*malformed"):
        simulate(save([job(1, NodeList="c[3-1]")]))
    with pytest.raises(InputError, match="--platform and --gpus-per-node"):
        simulate(save([job(1)]), platform=conf, gpus_per_node=2)
    with pytest.raises(InputError, match="add --nodes N or --platform FILE"):
        simulate(Workload([JobSpec("1", 0, 1, 60, Busy(60), needs=Needs(cores=2))]))


def test_real_batsim_runs_a_slurm_conf(real_batsim, save):
    log, conf = save(two_partitions()), save(CONF, "slurm.conf")
    runs = [simulate(log, platform=conf, backend=backend) for backend in ("embedded", "batsim")]
    assert starts(runs[1]) == pytest.approx(starts(runs[0]), abs=1e-3)
    assert list(runs[1].jobs["allocated_resources"]) == list(runs[0].jobs["allocated_resources"])


def test_each_slurm_log_runs_on_its_machine_and_shows_it(public_data):
    folders = sorted(public_data.parent.glob("slurm/0*"))
    for folder in folders:
        conf, sinfo, inferred = (
            simulate(folder / "jobs.sacct", platform=name and folder / name).summary
            for name in ("slurm.conf", "sinfo.txt", None)
        )
        assert conf["rejected"] == inferred["rejected"] == 0
        assert conf["mean_wait"] == sinfo["mean_wait"]
        if conf["nodes"] == inferred["nodes"]:
            assert inferred["mean_wait"] == pytest.approx(conf["mean_wait"], rel=0.05)
    assert len(folders) == 7


@pytest.mark.parametrize(
    ("log", "machine", "until"),
    [
        ("ub_week.csv.gz", "ub_slurm.conf", "12h"),
        ("alibaba_2023_pods.csv.gz", "alibaba_2023_nodes.csv.gz", "120d"),
        ("casper_pbs_accounting.txt", None, None),
        ("theta_2023.csv.gz", None, "10d"),
    ],
)
def test_public_logs_run(public_data, log, machine, until):
    folder = public_data / "clusters"
    run = simulate(folder / log, platform=machine and read_machine(folder / machine), until=until)
    assert run.summary["jobs"] > run.summary["rejected"] == 0
