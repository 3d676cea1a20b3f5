"""Every dated input is aligned with a dated log, in the log's time zone."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from noctule import InputError, read_workload, simulate, write_workload
from noctule.analysis import load_results
from noctule.analysis.workload_facts import describe_workload
from noctule.formats.cells import parse_date
from noctule.metrics import utilization_by_day_and_night
from noctule.model.units import DAY, HOUR
from tests.features import energy_runs
from tests.tools import J

PARIS = ZoneInfo("Europe/Paris")
MARCH_3 = datetime(2024, 3, 3, tzinfo=PARIS)
"""The clocks go forward on the 31st."""
STRIKE = 11 * DAY + 16 * HOUR


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def swf(start, jobs, zone="Europe/Paris"):
    header = f"; MaxProcs: 2\n; UnixStartTime: {start:.0f}\n; TimeZone: 3600\n"
    rows = (
        f"{n} {submit:.0f} 0 {run:.0f} 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1\n"
        for n, (submit, run) in enumerate(jobs, 1)
    )
    return header + f"; TimeZoneString: {zone}\n" * bool(zone) + "".join(rows)


@pytest.fixture
def log(file):
    return file("log.swf", swf(MARCH_3.timestamp(), [(day * DAY, DAY) for day in range(60)]))


@pytest.fixture
def local_log(file):
    return file("log.csv", "submit,size,runtime\n2024-03-03 00:00,1,40d\n2024-04-02 00:00,1,9d\n")


@pytest.fixture
def strikes(file):
    def strikes(log, *dates, **settings):
        rows = "".join(f'"{date}",1,2h\n' for date in dates)
        trace = file("trace.csv", "time,node,downtime\n" + rows)
        table = simulate(log, failures=trace, nodes=2, **settings).tables["failures"]
        return list(zip(table["time"], table["downtime"], strict=True))

    return strikes


@pytest.mark.parametrize(
    ("zone", "hour"), [("Europe/Paris", 12), ("europe/paris", 12), ("", 11), ("No/Where", 11)]
)
def test_the_named_zone_wins_over_the_deprecated_offset(zone, hour, file):
    workload = read_workload(file("log.swf", swf(1719828000, [(0, 10)], zone)))
    assert describe_workload(workload)["first_submission"] == f"2024-07-01 {hour}:00:00"
    assert bool(workload.notes) == (zone == "No/Where")


@pytest.mark.parametrize(
    "date",
    [
        *("2024-03-14 16:00", "14/03/2024 16:00", "3/14/24 4:00 PM", "14.03.2024 16:00:00"),
        *("Thu Mar 14 16:00:00 2024", "14 March 2024 16:00", "March 14th, 2024 4pm"),
        *("2024/3/14 16:00", "20240314T160000", "2024-03-14T15:00:00Z", "14-Mar-2024 16:00"),
        *("2024-03-14 10:00-05:00", "14 Mar 2024 17:00 GMT+2", "1710428400"),
    ],
)
def test_a_failure_strikes_on_its_date(date, log, strikes):
    assert strikes(log, date) == [(STRIKE, 2 * HOUR)]


def test_dates_follow_summer_time_and_a_cut(log, strikes):
    assert strikes(log, "2024-04-02 00:00")[0][0] == 30 * DAY - HOUR
    for since in "2024-04-01", "2024-03-31T22:00Z", 29 * DAY - HOUR:
        dates = "2024-03-14 16:00", "2024-03-31 23:30", "2024-04-02 00:00"
        assert strikes(log, *dates, since=since) == [(0, 1.5 * HOUR), (DAY, 2 * HOUR)]


def test_a_cut_calendar_agrees_with_zoneinfo_through_both_changes(log):
    whole = read_workload(log).calendar
    repeated_hour = datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=PARIS)
    for cut in 0, 29 * DAY, repeated_hour.timestamp() - MARCH_3.timestamp():
        calendar = whole.from_time(cut)
        for hours in range(5, 366 * 24, 37):
            moment = MARCH_3 + timedelta(hours=hours)
            time = moment.timestamp() - MARCH_3.timestamp() - cut
            assert calendar.time(parse_date(f"{moment:%d %b %Y %H:%M}")) == time
            assert calendar.date(time).timestamp() == moment.timestamp()


def test_a_log_on_a_local_clock(local_log, strikes):
    assert strikes(local_log, "2024-03-14 16:00")[0][0] == STRIKE
    with pytest.raises(InputError, match="does not name its time zone; add --time-zone"):
        strikes(local_log, "2024-03-14T15:00Z")
    assert strikes(local_log, "2024-03-14T15:00Z", time_zone="Europe/Paris")[0][0] == STRIKE
    assert read_workload(local_log, time_zone="Europe/Paris").jobs[1].submit == 30 * DAY - HOUR


def test_a_log_whose_dates_have_offsets(file, strikes):
    rows = "2024-03-03T00:00+01:00,1,40d\n2024-03-31T09:00+02:00,1,1\n"
    log = file("log.csv", "submit,size,runtime\n" + rows)
    assert strikes(log, "2024-04-02 00:00")[0][0] == 30 * DAY - HOUR
    assert strikes(log, "2024-03-14 16:00", since="2024-03-02")[0][0] == DAY + STRIKE
    assert strikes(log, "2024-03-14 16:00") == strikes(log, "2024-03-14T15:00Z")
    assert strikes(log, "2024-03-14 16:00")[0][0] == STRIKE


@pytest.mark.parametrize("name", ["copy.swf", "copy.json"])
def test_a_converted_log_keeps_its_calendar(name, log, local_log, tmp_path):
    for at, source in enumerate([read_workload(log, since="2024-04-05"), read_workload(local_log)]):
        write_workload(source, tmp_path / f"{at}{name}")
        assert read_workload(tmp_path / f"{at}{name}").calendar == source.calendar


@pytest.mark.parametrize(
    ("date", "settings", "message"),
    [
        ("04/03/2024 10:00", {}, "its day or its month first"),
        ("Mar 14 16:00", {}, "is not a date"),
        ("45365.6667", {}, "may be seconds or a spreadsheet's date"),
        ("March 2024", {}, "is not a date"),
        ("2024-02-30 16:00", {}, "is not a date"),
        ("2024-03-14 16:00 CST", {}, "has the zone CST"),
        ("2005-06-21 09:00", {}, "over a year before the first submission.*--platform-age"),
        ("2024-03-14 16:00", {"load": 0.4}, "--load moves the jobs off theirs"),
    ],
)
def test_a_date_that_cannot_be_placed_is_refused(date, settings, message, log, strikes):
    with pytest.raises(InputError, match=message):
        strikes(log, date, **settings)


def test_a_trace_of_another_time_is_replayed_from_an_age(log, strikes):
    assert strikes(log, "2005-06-21", "2005-06-24", platform_age="1d") == [(2 * DAY, 2 * HOUR)]


def test_dated_events_and_capacities_survive_a_cut(log, file):
    events = [("machine_unavailable", "3/20/2024"), ("machine_available", "4/2/2024 12:00")]
    lines = (json.dumps({"type": k, "timestamp": date, "resources": "0-1"}) for k, date in events)
    for settings in (
        {"events": file("events.txt", "\n".join(lines))},
        {"capacity": file("nodes.csv", "time,nodes\n2024-03-20,0\n2024-04-02T10:00Z,2\n")},
    ):
        run = simulate(log, since="2024-04-01", **settings)
        assert run.jobs["starting_time"].min() == 1.5 * DAY


@pytest.mark.parametrize("since", ["10d", "2024-04-01"])
def test_seconds_count_from_the_beginning_of_the_log_wherever_it_is_cut(log, file, since):
    whole, cut = simulate(log).jobs, simulate(log, since=since).jobs
    begin = whole["submission_time"].iloc[-1] - cut["submission_time"].iloc[-1]
    away, back = begin - HOUR, begin + 1.5 * DAY
    event = '{{"type": "machine_{}", "resources": "0-1", "timestamp": {}}}'.format
    for settings in [
        {"capacity": file("nodes.csv", f"time,nodes\n{away},0\n{back},2\n")},
        {"capacity": [(away, 0), (back, 2)]},
        {"failures": file("down.csv", f"{away},0,{back - away}\n{away},1,{back - away}\n")},
        {"failures": [(away, node, back - away) for node in (0, 1)]},
        {"events": file("away.txt", f"{event('unavailable', away)}\n{event('available', back)}")},
    ]:
        assert simulate(log, since=since, **settings).jobs["starting_time"].min() == 1.5 * DAY


def test_so_do_those_of_a_cap_and_of_a_price(file):
    prices, cap = file("prices.csv", "time,price\n0,1\n1000,3\n2000,1\n"), [(0, 100), (1100, 200)]
    jobs = J(1, 100, submit=1050), J(1, 100, submit=1500)
    whole, cut = (
        energy_runs.run(1, *jobs, power_cap=cap, price=prices, **more).jobs
        for more in ({}, {"since": 1000})
    )
    assert list(cut["starting_time"]) == [100, 500]
    assert list(cut["energy_cost"]) == list(whole["energy_cost"])


def test_several_logs_keep_their_dates(log, file):
    earlier = file("a.csv", "submit,size,runtime\n2024-03-01 00:00,1,60\n")
    both = read_workload([log, earlier])
    assert [(job.workload, job.submit) for job in both.jobs[:2]] == [("w1", 0), ("w0", 2 * DAY)]
    assert both.calendar.date(0) == datetime(2024, 3, 1, tzinfo=PARIS)


def test_day_and_night_follow_summer_time(file, tmp_path):
    mornings = [MARCH_3 + timedelta(days=day, hours=8) for day in range(60)]
    jobs = [(moment.timestamp() - MARCH_3.timestamp(), 12 * HOUR) for moment in mornings]
    log = file("log.swf", swf(MARCH_3.timestamp(), jobs))
    run = load_results(simulate(log).save(tmp_path / "run"))
    parts = utilization_by_day_and_night(run.attempt_schedule, 2, clock=run.calendar)
    assert (parts["day"].utilization, parts["night"].utilization) == (0.5, 0)
    hours = describe_workload(read_workload(log))["arrivals_by_hour"]
    assert hours[8] == 60
