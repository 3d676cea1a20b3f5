"""Series as people download them, their accounts, and what a policy sees of them."""

from datetime import UTC, datetime
from random import Random
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from noctule import InputError, Simulation, simulate
from noctule.analysis import load_results, write_report
from noctule.features.carbon.kinds import INTENSITY, PRICES
from noctule.features.carbon.placing import place
from noctule.features.carbon.series_files import read_series
from noctule.features.carbon.tracks import tracks
from noctule.model.calendar import Calendar, zone_named
from tests.features.carbon_runs import NEW_YEAR, H, hourly, public_series
from tests.features.energy_runs import machine, play, random_load, run
from tests.tools import J, workload


@pytest.mark.parametrize(
    ("name", "mean"), [("de_2020", 313.396106), ("gb_2020", 212.942491), ("fr_2020", 56.336777)]
)
def test_published_means_of_2020(public_data, name, mean):
    series = public_series(public_data, name)
    assert fmean(series.at(slot * 1800) for slot in range(17_569)) == approx(mean, abs=1e-6)


def test_german_prices(public_data):
    values = public_series(public_data, "de_prices_2020", PRICES).values
    assert (len(values), min(values), max(values)) == (6573, -83.94, 200.04)
    assert (fmean(values), sum(v < 0 for v in values)) == (approx(27.6937, abs=1e-4), 246)


def read(tmp_path, text, kind=INTENSITY, calendar=NEW_YEAR, **options):
    (path := tmp_path / "series.csv").write_text(text)
    return place(read_series(path, kind, **options), calendar)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (INTENSITY, "Time,Carbon Intensity\n2020-01-01 01:00,200\n2020-01-01 00:00,100\n"),
        (INTENSITY, "time,co2 (kg/kWh)\n2020-01-01T01:00+01:00,0.1\n2020-01-01T01:00Z,0.2\n"),
        (INTENSITY, "time,intensity (kgCO2/MWh)\n1577836800,100\n1577840400,200\n"),
        (INTENSITY, "time,intensity (tCO2/MWh)\n0,0.1\n3600,0.2\n3600,0.2\n7200,\n"),
        (INTENSITY, "datetime,forecast,actual\n2020-01-01T00:00Z,1,100\n2020-01-01T01:00Z,2,200\n"),
        (
            INTENSITY,
            "Datetime (UTC),Zone Id,Carbon Intensity gCO₂eq/kWh (direct),Low Carbon Percentage\n"
            "2020-01-01 00:00:00,FR,100,90\n2020-01-01 01:00:00,FR,200,80\n",
        ),
        (PRICES, "Date;Preis [ct/kWh]\n01.01.2020 00:00;10,0\n01.01.2020 01:00;20,0\n"),
        (PRICES, "time,price_eur_kwh\n0,0.1\n1h,0.2\n"),
        (
            PRICES,
            '"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency"\n'
            '"01.01.2020 01:00 - 01.01.2020 02:00","100","EUR"\n'
            '"01.01.2020 02:00 - 01.01.2020 03:00","200","EUR"\n',
        ),
    ],
)
def test_downloads_give_the_same_series(tmp_path, kind, text):
    series = read(tmp_path, text, kind).series
    assert (series.times, series.values, series.end) == ([0, H], approx([100, 200]), 2 * H)


def test_direct_and_life_cycle_columns_are_not_guessed_between(tmp_path):
    text = "time,Carbon Intensity (direct),Carbon Intensity (LCA)\n0,1,2\n"
    with pytest.raises(InputError, match="--carbon-column"):
        read(tmp_path, text)
    assert read(tmp_path, text, column="carbon intensity (lca)").series.values == [2]


def test_local_dates_follow_the_clock_when_it_goes_back(tmp_path):
    paris = Calendar.from_unix(1603576800, zone_named("Europe/Paris"))
    rows = "".join(f"2020-10-25 0{h}:00,{at}\n" for at, h in enumerate([0, 1, 2, 2, 3]))
    series = read(tmp_path, "time,carbon\n" + rows, calendar=paris).series
    assert series.times == [at * H for at in range(5)]
    with pytest.raises(InputError, match="two values for 2020-10-25 02:00"):
        read(tmp_path, "time,carbon\n" + rows)


def test_short_gaps_are_counted_and_long_ones_refused(tmp_path):
    hours = [*range(5), *range(7, 12), *range(80, 90)]
    rows = "".join(f"{NEW_YEAR.date(hour * H)},100\n" for hour in hours)
    (path := tmp_path / "gaps.csv").write_text("time,carbon\n" + rows)
    result = run(1, J(1, 9 * H), carbon=path, start_date="2020-01-01")
    assert "gaps bridged by the value before them: 1" in result.summary["warnings"][0]
    with pytest.raises(InputError, match="no values from 2020-01-01 12:00 to 2020-01-04 08:00"):
        run(1, J(1, 13 * H), carbon=path, start_date="2020-01-01")


def test_accounts_by_hand(tmp_path):
    """A busy node draws 200 W and an idle one 100 W."""
    files = {"carbon": hourly(tmp_path, [100, 300]), "price": hourly(tmp_path, [-50, 20], "price")}
    result = run(2, J(1, 2 * H, user="ann"), J(1, H / 2, submit=H, user="bob"), **files)
    summary = result.summary
    assert summary["carbon_grams"] == approx(0.3 * 100 + 0.35 * 300)
    assert summary["work_carbon_intensity"] == approx((80 + 30) / 0.5)
    assert summary["energy_cost"] == approx((0.3 * -50 + 0.35 * 20) / 1000)
    assert list(result.jobs["carbon_grams"]) == approx([80, 30])
    users = result.tables["user_accounts"]
    assert (list(users["user"]), list(users["energy_cost"])) == (
        ["ann", "bob"],
        approx([-0.006, 0.002]),
    )
    windowed = run(2, J(1, 2 * H), J(1, H / 2, submit=H), window=(H, 2 * H), **files)
    assert windowed.summary["carbon_grams"] == approx(0.35 * 300)

    page = write_report(result, tmp_path / "report")
    assert "Carbon and cost" in (page if page.is_file() else page / "index.html").read_text()
    rate = list(tracks(load_results(result)))[1].series[0]
    assert np.dot(rate.amount, rate.end - rate.start) / H == approx(summary["carbon_grams"])


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_jobs_add_up_to_the_work_when_their_power_changes(tmp_path, seed):
    draw = Random(seed)
    values = [draw.randrange(500) for _ in range(11)]
    cap = [(20 * at, draw.randint(1200, 1600)) for at in range(30)]
    settings = {"power_cap": cap, "surprise": True, "shutdown": True, "repeat_series": True}
    result = play(random_load(seed), carbon=hourly(tmp_path, values, step=7), **settings)
    assert result._record.draws
    assert result.jobs["carbon_grams"].sum() == approx(result.summary["work_carbon_grams"])
    power = result.tables["power"]
    times = np.union1d(power["time"], np.arange(0, power["time"].max(), 7))
    times = times[times >= power["time"][0]]
    watts = power["watts"].to_numpy()[np.searchsorted(power["time"], times[:-1], "right") - 1]
    grams = watts * np.diff(times) * np.take(values, (times[:-1] // 7).astype(int), mode="wrap")
    assert result.summary["carbon_grams"] == approx(grams.sum() / 3.6e6)


def test_jobs_on_one_node_are_charged_when_they_drew(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "submit,cpus,memory,runtime\n0,2,1GB,2h\n1h,1,1GB,1h\n"
    )
    (xml := tmp_path / "node.xml").write_text(
        '<platform version="4.1"><zone id="z" routing="Full">'
        '<host id="master_host" speed="1Gf"/><host id="n" speed="1Gf" core="4">'
        '<prop id="wattage_per_state" value="100:100:200"/><prop id="memory" value="8GB"/></host>'
        "</zone></platform>"
    )
    result = simulate(log, platform=xml, carbon=hourly(tmp_path, [100, 300]))
    assert list(result.jobs["carbon_grams"]) == approx([15 + 35, 17.5])


def test_refusals_name_the_cure(tmp_path):
    (path := tmp_path / "c.csv").write_text("time,carbon\n2020-01-01,100\n2020-01-02,200\n")
    with pytest.raises(InputError, match="platform generate --nodes 1 --energy"):
        simulate(workload(1, J(1, 5)), carbon=path)
    with pytest.raises(InputError, match="--start-date 2020-01-01"):
        run(1, J(1, 5), carbon=path)
    periods = "2020-01-01 00:00 to 2020-01-03 00:00, but .* 2020-01-02 00:00 to 2020-01-03 06:00"
    with pytest.raises(InputError, match=periods):
        run(1, J(1, 30 * H), carbon=path, start_date="2020-01-02")
    again = run(1, J(1, 30 * H), carbon=path, start_date="2020-01-02", repeat_series=True)
    assert again.summary["carbon_intensity"] == approx((24 * 200 + 6 * 100) / 30)


def test_a_dated_log_meets_the_series_across_zones(tmp_path):
    (log := tmp_path / "log.csv").write_text("submit,nodes,runtime\n2020-01-01 02:00,1,1h\n")
    rows = "".join(f"2020-01-01 0{hour}:00,{hour}\n" for hour in range(4))
    (path := tmp_path / "c.csv").write_text("UTC time,carbon_intensity\n" + rows)
    settings = {"platform": machine(1), "carbon": path}
    with pytest.raises(InputError, match="--time-zone"):
        simulate(log, **settings)
    assert simulate(log, time_zone="Europe/Paris", **settings).summary["carbon_intensity"] == 1


@pytest.mark.parametrize(("forecast", "ahead"), [(None, 16), ("exact", 40), ("Guess", 1040)])
def test_what_a_policy_sees(tmp_path, forecast, ahead):
    path = hourly(tmp_path, range(99), guess=range(1000, 1099))
    settings = {"carbon": path, "forecast": forecast, "start_date": "2020-01-01T00:00Z"}
    sim = Simulation(workload(2, J(1, H, submit=30.5 * H)), platform=machine(2), **settings)
    cluster = sim.next_decision()
    assert cluster.date == datetime(2020, 1, 2, 6, 30, tzinfo=UTC)
    assert (cluster.carbon.now, cluster.carbon.mean(0, 2 * H), cluster.price) == (30, 0.5, None)
    assert (cluster.carbon.at(40 * H), cluster.watts) == (ahead, 200)
    if forecast is None:
        assert cluster.carbon.steps(30 * H, 32 * H)[-2:] == [(30.5 * H, 30), (31 * H, 7)]
        assert cluster.carbon.at(88 * H) == 16
    cluster.start(cluster.waiting[0])
    assert cluster.watts == 300
    assert sim.finish().manifest["settings"]["forecast"] == forecast
