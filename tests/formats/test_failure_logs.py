import json

import pytest

from noctule.features.resilience.failure_logs import read_failure_log
from noctule.model.errors import InputError
from noctule.model.platform import Host, Platform
from noctule.model.units import DAY
from noctule.theory.resilience import cascade_test, failure_gaps

PLATFORM = Platform([Host(node, f"host{node}") for node in range(4)])
LANL = """System,nodes,nodenum,nodenumz,Prob Started,Prob Fixed,Down Time
2,4,3,2,6/22/2005 10:00,6/22/2005 10:06,6
2,4,1,0,6/21/2005 9:00,6/21/2005 9:14,14
7,1,1,0,1/2/2005 9:00,1/2/2005 9:01,1
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log").write_text(text)
        return read_failure_log(tmp_path / "log", **{"platform": PLATFORM, **options})

    return read


def events(*rows):
    keys = "node_id", "event_time", "event_type"
    return json.dumps([dict(zip(keys, row, strict=True)) for row in rows])


@pytest.mark.parametrize(
    "text",
    [
        "time,node,downtime\n90,3,600\n30,1,1800\n",
        "30,1,1800\n90,3,600\n",
        "\ufeffMay\r\n\r\nNode;Time (min);Downtime\r\n1;0,5;30m\r\nhost3;1,5;10 min\r\n",
    ],
)
def test_a_trace_as_people_write_it(read, text):
    assert read(text).failures == [(30, 1, 1800), (90, 3, 600)]


def test_a_missing_downtime_is_not_zero(read):
    assert read("time,node,downtime\n1,0,\n2,0,0\n").failures == [(1, 0, None), (2, 0, 0)]


def test_dates_alone_are_enough_for_statistics(read):
    log = read("date\n2024-03-02 00:00\n2024-03-01 00:00\n", platform=None)
    assert [time for time, _, _ in log.failures] == [0, DAY]


@pytest.mark.parametrize("text", [LANL, LANL.upper()])
def test_lanl_counts_minutes_and_nodes_from_zero(read, text):
    log = read(text, system="2")
    assert (log.failures, log.nodes) == ([(0, 0, 840), (DAY + 3600, 2, 360)], 4)
    assert "1 rows of other systems" in log.notes[0]


def test_infinitehbd_counts_days_and_pairs_its_events(read):
    text = events(
        ("b", 1, "fault_start"),
        ("a", 2, "fault_start"),
        ("b", 2.5, "fault_end"),
        ("b", 3, "fault_start"),
        ("a", 4, "fault_end"),
    )
    assert read(text).failures == [(DAY, 0, 1.5 * DAY), (2 * DAY, 1, 2 * DAY), (3 * DAY, 0, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,node,downtime\n1,0,1\n5,4,1\n", "line 3: node '4' is not a node .* 0 to 3"),
        ("time,node,downtime\n5,host9,1\n", "line 2: node 'host9' is not a node"),
        ("time,node,downtime\n5,,1\n", "line 2: node '' is not a node"),
        ("time,node,downtime\n-5,0,1\n", "line 2: time '-5' is negative"),
        ("time,node,downtime\n5,0,-1\n", "line 2: downtime '-1' is negative"),
        ("date,node\n45294.42,0\n", "line 2: date '45294.42' is not a date"),
        ("time,downtime\n5,1\n", "no node column"),
        (LANL, r"several machines; choose with --failure-system among 2 \(2 rows\), 7"),
        (events(("a", 1, "fault_end")), "never began"),
        (events(("a", -1, "fault_start")), "event_time"),
        (events(*((name, 1, "fault_start") for name in "abcde")), "names 5 nodes"),
    ],
)
def test_bad_logs_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_public_logs(public_data):
    lanl = public_data / "failures" / "LA-UR-05-7318-failure-data-1996-2005.csv.gz"
    log = read_failure_log(lanl, system="2")
    assert (len(log.failures), log.nodes) == (7104, 49)
    assert cascade_test(failure_gaps([time for time, _, _ in log.failures]), shuffles=200).cascades

    log = read_failure_log(public_data / "failures" / "infinitehbd_fault_trace.json")
    assert len(log.failures) == 584
    assert len({node for _, node, _ in log.failures}) == 231
    assert all(downtime is not None for _, _, downtime in log.failures)
