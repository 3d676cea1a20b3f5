"""`noctule advise power`, and the models behind it."""

import json

import numpy as np
import pytest
from pytest import approx

from noctule import InputError
from noctule.features.energy.counter_tables import read_counters
from noctule.theory.energy import PowerModel, power_errors
from tests.tools import invoke

pytest.importorskip("sklearn", reason="needs the extra learn")


@pytest.fixture
def table(tmp_path):
    """The power is 20 + 3 cycles volts^2."""
    drawn = np.random.default_rng(0).uniform(0.8, 1.2, (600, 2)) * (10, 1)
    rows = [f"w{at % 4},{at},{c},{v},1,n1,{20 + 3 * c * v * v}" for at, (c, v) in enumerate(drawn)]
    header = "Workload,Time,Cycles,Voltage (V),Energy,Host,Power (W)"
    (path := tmp_path / "samples.csv").write_text("\n".join([header, *rows]))
    return path


def advise(*words):
    return json.loads(invoke("advise", "power", *words, "--json").stdout)


def test_a_known_law_is_found_and_predicts(table, tmp_path):
    (new := tmp_path / "new.csv").write_text("voltage;cycles\n1;10\n1;20\n")
    advice = advise(table, "--predict", new)
    assert (advice["counters"], advice["unused_columns"]) == (
        ["cycles", "volts"],
        ["Time", "Energy", "Host"],
    )
    assert advice["error"] < 0.002 < 0.1 < advice["baseline_error"]
    constant, terms = advice["formula"].values()
    assert terms["cycles * volts^2"] == approx(3, rel=0.02)
    assert advice["predicted"][0] == approx(50, rel=0.002)
    assert advice["predicted"][0] == approx(
        constant + 10 * terms["cycles * volts^2"] + terms["volts"]
    )
    assert ["cycles lies outside" in text for text in advice["warnings"]] == [True]
    assert advise(table, "--counters", "Cycles")["error"] > 0.05
    assert "has not seen, ridge misses" in invoke("advise", "power", table).stdout


def test_the_network_learns_a_curve_that_ridge_cannot():
    load = np.linspace(0, 1, 60)
    watts = 100 + 50 * np.sin(3 * load)
    network, ridge = (PowerModel({"load": load}, watts, name) for name in ("network", "ridge"))
    assert network.predict({"load": load}) == approx(watts, rel=0.02)
    assert ridge.predict({"load": load}) != approx(watts, rel=0.1)


def test_no_row_of_a_workload_helps_to_predict_it():
    errors = power_errors({"load": [0] * 6}, [10, 10, 20, 20, 30, 30], list("aabbcc"))
    assert errors == approx([1.5, 1.5, 0, 0, 0.5, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cycles,watts\n1,2\n", "workload"),
        ("workload,cycles,watts\na,1,2\nb,2,3\n", "three workloads at least, not 2"),
        ("workload,watts\na,1\n", "0 columns of counters"),
        ("workload,cycles,watts\na,1,2\nb,n/a,2\n", "name those with --counters"),
        ("workload,cycles,watts\na,1,0\n", "must be above 0"),
        ("workload,cycles,Cycles,watts\na,1,1,2\n", "two columns"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (path := tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        advise(path)


def test_the_errors_on_real_counters(public_data):
    a15, xeon = (read_counters(public_data / f"power/counters_{n}.csv") for n in ("a15", "xeon"))
    unscaled = {name.upper(): column for name, column in a15.counters.items()}
    cpu = {"cpu": np.add(xeon.counters["cpu_user"], xeon.counters["cpu_system"])}
    for samples, counters, model, expected in (
        (a15, {"cycles": a15.counters["cycles"]}, "ridge", (30.744, 31.000)),
        (a15, unscaled, "ridge", (15.042, 15.201)),
        (a15, a15.counters, "ridge", (4.077, 4.323)),
        (xeon, cpu, "mean", (13.805, 14.929)),
        (xeon, cpu, "ridge", (3.437, 3.799)),
        (xeon, xeon.counters, "ridge", (1.467, 2.759)),
    ):
        splits = np.random.default_rng(0).permutation(len(samples.watts)) % 10, samples.workloads
        found = [100 * power_errors(counters, samples.watts, by, model).mean() for by in splits]
        assert found == approx(expected, abs=0.002)
