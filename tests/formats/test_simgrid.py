import gzip

import pytest

from noctule import InputError, JobSpec, Policy, Workload, simulate
from noctule.formats.simgrid import parse_platform, read_platform
from noctule.formats.simgrid_xml import BANDWIDTH, SPEED, TIME, parse_quantity
from noctule.model.power import power_model
from noctule.model.profiles import Delay, Homogeneous

MASTER = '<host id="master_host" speed="1Gf"/>'
HOST = '<host id="a" speed="1Gf"/>'
LINK = '<link id="l" bandwidth="1GBps" latency="0"/>'


def document(*lines, routing="Full"):
    """The first of `lines` is line 2."""
    zone = f'<platform version="4.1"><zone id="all" routing="{routing}">'
    return "\n".join([zone, *lines, "</zone></platform>"])


def cluster(name="c", radical="0-3", more=""):
    return (
        f'<cluster id="{name}" prefix="{name}" suffix="" radical="{radical}" speed="1Gf" '
        f'bw="1GBps" lat="0" router_id="{name}-gate" {more}/>'
    )


def with_master(*lines, gateways='gw_src="c-gate" gw_dst="master_host"'):
    route = f'<zoneRoute src="c" dst="m" {gateways}><link_ctn id="l"/></zoneRoute>'
    return document(*lines, f'<zone id="m" routing="Full">{MASTER}</zone>', LINK, route)


def one_job(profile, size=2):
    return Workload([JobSpec("1", 0, size, 1000, profile)])


def test_no_master_host():
    text = document(HOST, '<host id="b" speed="1Gf"/>')
    with pytest.raises(InputError, match=r'p.xml: no host is the master.*"role" value="master"'):
        parse_platform(text, "p.xml")
    assert [host.name for host in parse_platform(text, master="a").hosts] == ["b"]


def test_a_master_inside_a_cluster_never_computes():
    platform = parse_platform(
        document(cluster(radical="8-11")), master="c10", roles={"c8": "storage"}
    )
    assert [(host.id, host.name) for host in platform.hosts] == [(0, "c11"), (1, "c9")]
    assert [(store.id, store.name) for store in platform.stores] == [(2, "c8")]


def test_swapped_gateways():
    text = with_master(cluster(), gateways='gw_src="master_host" gw_dst="c-gate"')
    with pytest.raises(InputError, match=r"p.xml, line 5: <zoneRoute>.*swap gw_src and gw_dst"):
        parse_platform(text, "p.xml")


def test_older_spellings():
    platform = parse_platform(
        f"""<platform version="3"><AS id="all" routing="Full">{MASTER}
        <host id="a" power="2Gf"><prop id="watt_per_state" value="95:190"/></host>
        </AS></platform>"""
    )
    assert platform.hosts[0].speed == 2e9
    assert power_model(platform.hosts[0]).watts == ((95, 95, 190),)


def test_hidden_host_facts():
    host = '<host id="a" speed="2.5E9f" core="4"><prop id="memory" value="64GB"/></host>'
    seen = []

    class Reader(Policy):
        def decide(self, cluster):
            for job in list(cluster.waiting):
                host = cluster.platform.hosts[0]
                seen.append((host.speed, host.cores, host.properties["memory"]))
                cluster.start(job)

    simulate(one_job(Delay(1), 1), platform=parse_platform(document(MASTER, host)), policy=Reader())
    assert seen == [(2.5e9, 4, "64GB")]


@pytest.mark.parametrize(
    "radicals", [["0-120"], ["5,98-101,7"], ["0-30", "0-12"], ["999-1001", "1", "10-11"]]
)
def test_hosts_are_numbered_by_name_as_text(radicals):
    prefixes = ["n", "n1-", "N"]
    clusters = [
        cluster(prefix, radical) for prefix, radical in zip(prefixes, radicals, strict=False)
    ]
    routes = [
        f'<zoneRoute src="{p}" dst="m" gw_src="{p}-gate" gw_dst="master_host"><link_ctn id="l"/>'
        "</zoneRoute>"
        for p in prefixes[: len(radicals)]
    ]
    text = document(*clusters, f'<zone id="m" routing="Full">{MASTER}</zone>', LINK, *routes)
    names = [
        f"{prefix}{number}"
        for prefix, radical in zip(prefixes, radicals, strict=False)
        for ends in (part.split("-") for part in radical.split(","))
        for number in range(int(ends[0]), int(ends[-1]) + 1)
    ]
    assert [host.name for host in parse_platform(text).hosts] == sorted(names)


@pytest.mark.parametrize(
    ("text", "units", "value"),
    [
        ("1e-9Mf", SPEED, 1e-3),
        ("0.", SPEED, 0),
        ("2 teraflops", SPEED, 2e12),
        ("1EBps", BANDWIDTH, 1e18),
        ("8Kibps", BANDWIDTH, 1024),
        ("3ps", TIME, 3e-12),
        ("2m", TIME, 120),
    ],
)
def test_units(text, units, value):
    assert parse_quantity(text, units) == pytest.approx(value, rel=1e-12)


def test_wifi_runs_what_sends_nothing():
    platform = parse_platform(document(MASTER, HOST, HOST.replace('"a"', '"b"'), routing="Wifi"))
    assert simulate(one_job(Homogeneous(3e9)), platform=platform).summary["makespan"] == 3
    with pytest.raises(InputError, match=r"line 1: .*Wifi.*--backend batsim"):
        simulate(one_job(Homogeneous(3e9, 1)), platform=platform)


def test_what_changes_over_time_is_left_to_batsim():
    platform = parse_platform(document(MASTER, '<host id="a" speed="1Gf" speed_file="a.txt"/>'))
    with pytest.raises(InputError, match=r"line 3: speed_file.*--backend batsim"):
        simulate(one_job(Delay(1), 1), platform=platform)


NESTED = "".join(f'<zone id="z{i}" routing="Full">' for i in range(5000)) + "</zone>" * 5000
ROUTE = '<route src="a" dst="master_host"><link_ctn id="l"/></route>'
BAD = {
    "line 3: .*unknown unit 'GF'; use Gf": document(MASTER, '<host id="a" speed="1GF"/>'),
    "line 3: .*unknown unit 'GHz'": document(MASTER, '<host id="a" speed="2GHz"/>'),
    "line 3: .*decimal comma": document(MASTER, '<host id="a" speed="2,5Gf"/>'),
    "line 3: .*not a quantity": document(MASTER, '<host id="a" speed="-1Gf"/>'),
    "line 3: .*speed is 0": document(MASTER, '<host id="a" speed="0"/>'),
    "line 3: .*speed is missing": document(MASTER, '<host id="a"/>'),
    "line 3: .*cores is unknown": document(MASTER, '<host id="a" speed="1Gf" cores="2"/>'),
    "line 3: .*pstate is 1": document(MASTER, '<host id="a" speed="1Gf" pstate="1"/>'),
    "line 4: .*already taken on line 3": document(MASTER, HOST, HOST),
    "line 4: .*no <link> has the id 'l'": document(MASTER, HOST, ROUTE),
    "line 6: .*already a route": document(MASTER, HOST, LINK, ROUTE, ROUTE),
    "line 4: .*bandwidth is 0": document(MASTER, HOST, '<link id="l" bandwidth="0Bps"/>'),
    "line 1: .*no route from 'c' to 'm'; add a <zoneRoute>": document(
        cluster(), f'<zone id="m" routing="Full">{MASTER}</zone>'
    ),
    "line 1: .*no route from 'a' to 'master_host'": document(MASTER, HOST, routing="Floyd"),
    "line 2: .*radical has '3-1'": with_master(cluster(radical="3-1")),
    "line 2: .*'c2' is already taken": with_master(cluster(radical="0-3,2")),
    "line 2: .*limit is 2,000,000 hosts": with_master(cluster(radical="0-9999999999")),
    "line 2: .*more than 60 deep": document(NESTED),
    "line 3: not valid XML": document(MASTER, "<host id=a/>"),
    "no host computes": document(MASTER),
    "no SimGrid platform": "<html/>",
    "it is empty": "\n",
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(InputError, match=f"^p.xml.*{message}"):
        parse_platform(BAD[message], "p.xml")


def test_entities_and_dtds_are_never_read(tmp_path):
    dtd = tmp_path / "platform.dtd"
    dtd.write_text('<!ENTITY fast "9Gf"><!ATTLIST host core CDATA "8">')
    external = f'<!DOCTYPE platform SYSTEM "{dtd}">'
    assert parse_platform(external + document(MASTER, HOST)).hosts[0].cores == 1
    for doctype in (external, '<!DOCTYPE platform [<!ENTITY fast "9Gf">]>'):
        with pytest.raises(InputError, match="never expanded"):
            parse_platform(doctype + document(MASTER, '<host id="a" speed="1&fast;"/>'))


def test_a_file_as_windows_saves_it(root, tmp_path):
    text = (root / "platforms/mixed-speed.xml").read_text()
    path = tmp_path / "p.xml.gz"
    path.write_bytes(gzip.compress(f"\n{text}".replace("\n", "\r\n").encode("utf-8-sig")))
    assert [host.speed for host in read_platform(path).hosts] == [1e9] * 24 + [2e9] * 8


@pytest.mark.parametrize(
    ("name", "hosts", "stores"),
    [
        ("bb_dragonfly96", 108, 1),
        ("bb_two_nodes_bb_pfs", 2, 3),
        ("batsimpy_energy_com_hosts_2", 2, 1),
        ("imt_qarnot_multizone", 12, 3),
        ("lanl_platform_1490", 1490, 0),
        ("student_2machine", 2, 0),
    ],
)
def test_other_peoples_platforms(public_data, name, hosts, stores):
    path = public_data / "platforms" / f"{name}.xml"
    platform = read_platform(path)
    assert (platform.size, len(platform.stores)) == (hosts, stores)
    run = simulate(one_job(Homogeneous(5 * platform.hosts[0].speed)), platform=path)
    assert run.summary["makespan"] == pytest.approx(5)
