"""Energy's settings and tables: what they accept, and how they refuse."""

import json
from dataclasses import replace
from math import inf

import pytest
from pytest import approx

from noctule import InputError, Workload, simulate
from noctule.charts.loading import load_results
from noctule.charts.page import Page
from noctule.features.energy.section import add_section
from noctule.features.energy.tables import read_cap, read_capacity, read_measures
from noctule.formats.simgrid import parse_platform
from noctule.generators.platforms import platform_xml
from noctule.model.calendar import Calendar
from noctule.model.power import power_model
from noctule.model.profiles import Homogeneous
from tests.features.energy_runs import NODE, machine, play, random_load, run, xml
from tests.tools import J, invoke, workload


@pytest.fixture
def file(tmp_path):
    def write(text):
        (path := tmp_path / "table.csv").write_text(text)
        return path

    return write


def noctule(*arguments):
    arguments = list(map(str, arguments))
    return invoke(*arguments).stdout


@pytest.mark.parametrize(
    "setting",
    [{"dvfs": "highest"}, {"shutdown": True}, {"power_cap": 900}, {"run_noise": 0.02},
     {"placement": "energy"}],
)  # fmt: skip
def test_an_option_without_power_states_says_how_to_add_them(setting):
    flag = next(iter(setting)).replace("_", "-")
    with pytest.raises(InputError, match=f"--{flag} needs power.*generate --nodes 4 --energy"):
        simulate(workload(4, J(1, 10)), **setting)


def test_missing_sleep_states_and_frequencies_are_named():
    sleepless = parse_platform(xml(4).replace("sleep_pstates", "other"), "p.xml")
    with pytest.raises(InputError, match=r"p\.xml: --shutdown needs sleep states"):
        run(4, J(1, 10), platform=sleepless, shutdown=True)
    steady = parse_platform(platform_xml(4, power=NODE._replace(frequencies=[1])), "p.xml")
    with pytest.raises(InputError, match="--dvfs needs power states slower"):
        run(4, J(1, 10), platform=steady, dvfs="least-energy")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"power_cap": 39, "shutdown": True}, "39 W is below the 40 W .* every node off"),
        ({"power_cap": [(0, 800), (60, 30)]}, "30 W from 60 s on is below the 40 W"),
        ({"power_cap": 399}, "below the 400 W .* idle; raise it, or add --shutdown"),
        ({"power_cap": 410, "power_margin": 0.1}, "less its margin, is below the 400 W"),
        ({"power_cap": [(9, 800), (5, 700)]}, "5 s follows 9 s; put the steps in order"),
        ({"power_cap": "15kg"}, "--power-cap: '15kg' is no amount in W"),
        ({"power_cap": -5}, "--power-cap: -5 is no amount"),
        ({"power_cap": "nowhere.csv"}, "nowhere.csv"),
        ({"capacity": [(0, 5)]}, "the platform has 4 nodes"),
        ({"capacity": 3}, "a table of time,nodes"),
        ({"dvfs": "fixed:0.7"}, "no frequency 0.7; .* 1, 0.8, 0.5"),
        ({"dvfs": "fixed"}, "fixed:0.8"),
        ({"dvfs": "lest-energy"}, "Did you mean least-energy"),
        ({"dvfs": 0.8, "max_slowdown": 1.1}, "--max-slowdown has no effect with --dvfs fixed"),
        ({"dvfs": "least-energy", "max_slowdown": 0.1}, "as 1.1 or 10%"),
        ({"dvfs": 0.8, "fluid_share": 30}, "no fluid share"),
        ({"fluid_share": 0.3}, "no effect without --dvfs"),
        ({"shutdown_after": 5}, "no effect without --shutdown"),
        ({"power_cap": 800, "surprise": True}, "--surprise has no effect"),
        ({"run_noise": 2}, "--run-noise"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        run(4, J(1, 10), **settings)


def test_noise_is_refused_for_jobs_that_count_flops():
    (job,) = workload(1, J(1, 10)).jobs
    with pytest.raises(InputError, match="--run-noise needs jobs that are run times"):
        play(Workload([replace(job, profile=Homogeneous(1e9))], 1), run_noise=0.02)


def test_fluid_shares_in_a_csv_workload(file):
    text = "submit,nodes,runtime,fluid share\n0,1,100,0.3\n0,1,100,\n"
    jobs = simulate(file(text), platform=machine(2), dvfs=0.5, fluid_share=1).jobs
    assert list(jobs["execution_time"]) == approx([130, 200])
    with pytest.raises(InputError, match=r"job 1: fluid_share: 30\.0 is no fluid share"):
        simulate(file(text.replace("0.3", "30")), platform=machine(2), dvfs=0.5)


@pytest.mark.parametrize(
    "text",
    [
        "time,watts\n0,1500\n3600,800\n",
        "0 1500\n1h 800\n",
        "Contract\n\nTime (h);Power (kW)\n0;1,5\n1;0,8\n",
        "start,cap_kw\n0,1.5\n60m,0.8\n",
        "time,cap\n0,1.5 kW\n1:00:00,40%\n",
        "date,MW\n1970-01-02 00:00,0.0015\n1970-01-02 01:00,0.0008\n",
    ],
)
def test_a_cap_as_people_write_it(text, file):
    assert read_cap(file(text), 2000, Calendar(86400)) == [
        (0, approx(1500)),
        (3600, approx(800)),
    ]


def test_faults_in_tables_of_steps(file):
    for text, message in {
        "time,watts\n0,900\n50,800\n20,700\n": "line 4: time '20' is not later than that of line 3",
        "time,watts\n0,-900\n": "line 2: watts '-900' is no power",
        "time,power (kWh)\n0,9\n": "has the unit 'kWh'",
        "time,watts\n2024-01-01,900\n": "is a date, but the workload has none",
        "time,watts\n": "lists no step",
    }.items():
        with pytest.raises(InputError, match=message):
            read_cap(file(text), 2000, None)
    assert read_capacity(file("time,nodes\n0,50%\n1h,7\n"), 7, None) == [(0, 3), (3600, 7)]
    with pytest.raises(InputError, match="line 2: nodes '8' must lie from 0 to the platform's 7"):
        read_capacity(file("time,nodes\n0,8\n"), 7, None)


def test_nothing_is_capped_before_the_first_step(file):
    result = run(4, J(4, 10), J(1, 10, 10, 20), power_cap=file("time,watts\n15,500\n"))
    assert result.tables["power_cap"].values.tolist() == [[0, inf], [15, 500], [30, 500]]
    assert (result.summary["peak_watts"], result.summary["cap_violations"]) == (800, 0)


def test_measures_by_application_with_units_and_energy(file):
    text = "App,Freq (MHz),Time (min),Energy (kJ)\ncg,2400,2,30\nCG,1.2GHz,3,18\n"
    assert read_measures(file(text)) == {"cg": [(2.4, 120, 250), (1.2, 180, 100)]}


def test_advise_frequency(file, tmp_path):
    table = file("frequency,time,power\n2.4,100,250\n0.96,175,124\n1.2,150,137.5\n")
    advice = json.loads(noctule("advise", "frequency", table, "--json", "-o", tmp_path / "page"))
    assert [advice[key] for key in ("fluid_share", "static_watts")] == approx([0.5, 100])
    assert advice["best"]["frequency"] / 2.4 == approx(0.5606, abs=1e-4)
    assert advice["best"]["joules"] == approx(20_480.6, abs=0.1)
    assert (advice["best_measured"]["frequency"], advice["warnings"]) == (1.2, [])
    assert (tmp_path / "page" / "curves.png").exists()
    bounded = noctule("advise", "frequency", table, "--max-slowdown", "10%")
    assert "The best frequency is 2: it saves 10.2%" in bounded


def test_advice_on_doubtful_measures():
    def advise(*measures):
        return noctule("advise", "frequency", "--json", *(f"--measure={m}" for m in measures))

    odd = json.loads(advise("2GHz,100,250", "1000MHz,250,150"))
    assert odd["fluid_share"] == approx(1.5)
    assert "outside the usual 0 to 1.2" in odd["warnings"][0]
    with pytest.raises(InputError, match="two different frequencies"):
        advise("2,100,250", "2,130,150")
    with pytest.raises(InputError, match="give all in one unit"):
        advise("2.4,100,250", "1200,130,150")


def test_platform_generate_gives_each_group_its_watts():
    text = noctule("platform", "generate", "--nodes", "2,1@2Gf", "--watts", "5,90,180/9,120,300")
    hosts = parse_platform(text, "p").hosts
    assert [power_model(host).watts[0].full for host in hosts] == [180, 180, 300]


def test_the_report_measures_the_trace_in_its_own_window(tmp_path):
    settings = {"shutdown": True, "power_cap": [(50, 900)], "surprise": True, "validate": False}
    load = random_load(1, jobs=400)
    runs = [load_results(play(load, **settings)), load_results(simulate(load))]
    add_section(page := Page("Energy"), runs, (20, 3000))
    (row,) = page._tables["energy.csv"].to_dict("records")
    summary = play(load, window=(20, 3000), **settings).summary
    for name in "energy_joules", "off_joules", "peak_watts", "seconds_above_cap":
        assert row[name] == approx(summary[name])
    assert "power.png" in page._files
    assert {"asleep", "switching"} <= set(runs[0].spans["kind"])
