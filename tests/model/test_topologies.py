"""Torus, fat-tree and dragonfly clusters. Cases 31 to 33 of the recordings cover them too."""

import random
from collections import Counter
from itertools import permutations
from math import prod

import pytest
from pytest import approx

from noctule import InputError, JobSpec, Workload, simulate
from noctule.cli.batsim import parse, server_for
from noctule.formats.batsim_workload import write_batsim_workload
from noctule.formats.simgrid import parse_platform
from noctule.model.platform_facts import describe_platform
from noctule.model.profiles import Homogeneous, Parallel, Pfs

from ..batsim.dropin_tools import at_once, column, talk


def cluster(name, topology, shape, radical, more=""):
    return (
        f'<cluster id="{name}" prefix="{name}" suffix="" radical="{radical}" speed="1Gf" '
        f'bw="100MBps" lat="1ms" topology="{topology}" topo_parameters="{shape}" {more}/>'
    )


def route(source, gateway, target, other, link):
    return (
        f'<zoneRoute src="{source}" dst="{target}" gw_src="{gateway}" gw_dst="{other}">'
        f'<link_ctn id="{link}"/></zoneRoute>'
    )


def world(clusters, gateways):
    """The clusters are on line 2. Each reaches the others, the master and a store."""
    routes = [route(name, gate, "m", "master_host", "l") for name, gate in gateways.items()]
    routes += [route(name, gate, "s", "pfs", "l") for name, gate in gateways.items()]
    routes += [route(*a, *b, "l") for a in gateways.items() for b in gateways.items() if a < b]
    return (
        "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">"
        f'<platform version="4.1"><zone id="all" routing="Full">\n{clusters}\n'
        '<zone id="m" routing="Full"><host id="master_host" speed="1Gf"/></zone>'
        '<zone id="s" routing="Full"><host id="pfs" speed="0"><prop id="role" value="storage"/>'
        f'</host></zone><link id="l" bandwidth="1GBps" latency="0"/>{"".join(routes)}'
        "</zone></platform>"
    )


def alone(topology, shape, radical, gateway="n0"):
    return world(cluster("n", topology, shape, radical), {"n": gateway})


def one_job(profile, size):
    return Workload([JobSpec("1", 0, size, 1000, profile)])


@pytest.mark.parametrize(
    ("topology", "shape", "target", "cables"),
    [
        ("TORUS", "4,3,2", 3, 1),  # backwards, around the edge
        ("TORUS", "4,3,2", 2 + 4 * 2 + 12, 4),
        ("FAT_TREE", "3;4,3,2;1,2,2;1,2,2", 0, 2),
        ("FAT_TREE", "3;4,3,2;1,2,2;1,2,2", 4, 4),
        ("FAT_TREE", "3;4,3,2;1,2,2;1,2,2", 12, 6),
        ("DRAGONFLY", "2,1;2,1;3,1;2", 1, 2),
        ("DRAGONFLY", "2,1;2,1;3,1;2", 23, 6),  # green, blue, green, black
    ],
)
def test_the_length_of_a_route(topology, shape, target, cables):
    network = parse_platform(alone(topology, shape, "0-23")).network
    assert len(network.route("n0", f"n{target}")) == cables


def test_ranks_follow_the_radical_and_surplus_numbers_make_no_host():
    platform = parse_platform(alone("TORUS", "5", "7,0-2,9-20,30"))
    assert [host.name for host in platform.hosts] == ["n0", "n1", "n2", "n7", "n9"]
    assert [len(platform.network.route("n7", f"n{n}")) for n in (0, 1, 2, 9)] == [1, 2, 2, 1]


@pytest.mark.parametrize(
    ("topology", "shape", "words"),
    [
        ("TORUS", "3,3", "asks for 9 hosts, and radical has 8"),
        ("TORUS", "2x4", "'2x4'; give the size of each dimension"),
        ("TORUS", "8,0", "give the size"),
        ("FAT_TREE", "2;8;1;1", "give the levels"),
        ("DRAGONFLY", "2;2;2;1", "give the groups"),
    ],
)
def test_wrong_parameters_are_named(topology, shape, words):
    with pytest.raises(InputError, match=f"p.xml, line 2: .*{words}"):
        parse_platform(alone(topology, shape, "0-7"), "p.xml")


def test_a_dragonfly_that_simgrid_cannot_route():
    platform = parse_platform(alone("DRAGONFLY", "3,1;2,1;2,1;1", "10-21", "n10"))
    run = simulate(one_job(Homogeneous(0, 1), 8), platform=platform)
    assert "3 groups and only 2 routers" in run.summary["warnings"][0]
    with pytest.raises(InputError, match="3 groups and only 2 routers"):
        simulate(one_job(Homogeneous(0, 1), 9), platform=platform)


def test_the_first_host_stands_for_a_router_that_simgrid_does_not_make(tmp_path, capsys):
    path = tmp_path / "p.xml"
    path.write_text(alone("TORUS", "4", "2-3,0-1", gateway="nn_router"))
    run = simulate(one_job(Pfs(1e8, 0), 1), platform=path)
    assert run.summary["makespan"] == approx(1.002)  # two cables from n2 to n0
    warning, slow_master = run.summary["warnings"]
    assert "Real Batsim would differ" in slow_master
    assert "no router 'nn_router'" in warning and "'n2', is the gateway" in warning
    assert describe_platform(parse_platform(path.read_text(), str(path)))["warnings"] == [warning]
    server_for(parse(["-p", str(path)]))
    assert warning in capsys.readouterr().err


def test_batsim_is_given_that_gateway_too(tmp_path, real_batsim):
    path = tmp_path / "p.xml"
    path.write_text(alone("TORUS", "4", "2-3,0-1", gateway="nn_router"))
    run = simulate(one_job(Pfs(1e8, 0), 1), platform=path, backend="batsim", batsim=real_batsim)
    assert run.jobs.execution_time[0] == approx(1.002, abs=5e-3)


def test_the_bandwidth_to_a_store_counts_the_way_of_every_host():
    platform = parse_platform(alone("TORUS", "4,4", "0-15"))
    seconds = simulate(one_job(Pfs(0, 1e9), 16), platform=platform).summary["makespan"] - 4e-3
    assert describe_platform(platform)["stores"][0]["write_bandwidth"] == approx(16e9 / seconds)


def random_cluster(name, rng):
    """Its XML and its number of hosts. Batsim aborts on the shapes that are left out."""
    topology, limited = rng.choice(["TORUS", "FAT_TREE", "DRAGONFLY"]), rng.random() < 0.5
    if topology == "TORUS":
        sizes = [rng.randint(2, 6) for _ in range(rng.randint(1, 3))]
        rows = [sizes]
    elif topology == "FAT_TREE":
        levels = rng.randint(1, 3)
        sizes = [rng.randint(3, 4) for _ in range(levels)]
        parents = [rng.randint(1, 2 if limited else 3) for _ in sizes]
        parents[0] = 1 if limited else parents[0]
        rows = [[levels], sizes, parents, [rng.randint(1, 3) for _ in sizes]]
    else:
        groups = rng.randint(1, 3)
        sizes = [groups, rng.randint(1, 3), rng.randint(max(groups, 2), 4), rng.randint(1, 2)]
        rows = [*([size, rng.randint(1, 3)] for size in sizes[:3]), sizes[3:]]
    more = f'sharing_policy="{rng.choice(["SPLITDUPLEX", "SHARED", "FATPIPE"])}"'
    more += ' limiter_link="170MBps"' * limited
    more += ' loopback_bw="80MBps" loopback_lat="10us"' * (rng.random() < 0.5)
    shape = ";".join(",".join(map(str, row)) for row in rows)
    return cluster(name, topology, shape, f"0-{prod(sizes) + 1}", more), prod(sizes)


@pytest.mark.parametrize("seed", range(30))
def test_all_to_all_is_the_sum_of_its_routes(seed):
    rng = random.Random(seed)
    xml, size = random_cluster("n", rng)
    network = parse_platform(world(xml, {"n": "n0"})).network
    ranks = rng.sample(range(size), min(size, 12)) + [0, 0] * (seed % 4 == 0)
    hosts = [f"n{rank}" for rank in ranks]
    routes = [network.route(*pair) for pair in permutations(hosts, 2)]
    crossings, latency = network.all_to_all(hosts)
    assert crossings == Counter(link for links in routes for link in links)
    assert latency == approx(max(sum(link.latency for link in links) for links in routes))
    assert network.all_to_all([*hosts, "pfs"]) is None


def test_a_wide_job_on_a_dragonfly_is_held_by_its_blue_cable():
    platform = parse_platform(alone("DRAGONFLY", "2,3;1,1;10,1;7", "0-139"))
    seconds = simulate(one_job(Homogeneous(0, 1e6), 140), platform=platform).summary["makespan"]
    assert seconds == approx(70 * 70 * 1e6 / 3e8 + 5e-3)


@pytest.mark.parametrize("seed", range(10))
def test_contending_transfers_last_as_long_as_on_batsim(seed, real_batsim, tmp_path):
    rng = random.Random(seed)
    (a, in_a), (b, in_b) = random_cluster("a", rng), random_cluster("b", rng)
    gateways = {"a": f"a{rng.randrange(in_a)}", "b": f"b{rng.randrange(in_b)}"}
    (tmp_path / "p.xml").write_text(world(a + b, gateways))
    jobs = []
    for number in range(60):
        size = rng.randint(2, 4)
        matrix = tuple(rng.uniform(1e7, 2e8) * (rng.random() < 0.4) for _ in range(size**2))
        profile = Parallel((1e6,) * size, matrix) if number % 6 else Pfs(1e8, 5e7)
        pool = rng.choice([range(in_a), range(in_a, in_a + in_b), range(in_a + in_b)])
        hosts = rng.sample(pool if len(pool) >= size else range(in_a + in_b), size)
        on = " ".join(map(str, sorted(hosts)))
        start = number // 6 * 1000 + number % 6 * 0.1
        jobs.append(JobSpec(str(number), start, size, 900, profile, extra={"on": on}))
    write_batsim_workload(Workload(jobs, in_a + in_b), tmp_path / "w.json")

    @at_once
    def as_told(request):
        for job in (e["data"]["job"] for e in request["events"] if e["type"] == "JOB_SUBMITTED"):
            yield "EXECUTE_JOB", {"job_id": job["id"], "alloc": job["on"]}

    arguments = ["-p", tmp_path / "p.xml", "-w", tmp_path / "w.json", "--enable-compute-sharing"]
    for name, program in ("ours", None), ("theirs", real_batsim):
        assert talk(arguments, as_told, tmp_path / name, program).status == 0
    ours, theirs = (column(tmp_path / name, "execution_time") for name in ("ours", "theirs"))
    assert len(ours) == 60
    assert ours == approx(theirs, abs=1e-4)
