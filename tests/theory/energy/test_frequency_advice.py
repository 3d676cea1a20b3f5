"""The advice on frequencies, on invented and on real measures."""

import runpy

import pytest
from pytest import approx

from noctule.features.energy.tables import read_measures
from noctule.theory.energy import Dvfs, Measure, advise_frequency, fit_dvfs
from tests.tools import invoke

TRUTH = Dvfs(100, 150, 0.6, 50, exponent=3.5)
RUNS = [Measure(x, TRUTH.time(x), TRUTH.power(x)) for x in (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)]


@pytest.fixture(scope="module")
def real(public_data):
    files = {name: public_data / f"power/dvfs_{name}.csv" for name in ("titanx", "server")}
    return {
        name: {app: [Measure(*run) for run in runs] for app, runs in read_measures(path).items()}
        for name, path in files.items()
    }


def test_the_exponent_is_fitted_from_four_frequencies():
    advice = advise_frequency(RUNS[:-5:-1])
    assert (advice["exponent"], advice["static_watts"]) == approx((3.5, 100), rel=1e-4)
    assert advise_frequency(RUNS[3:])["exponent"] == 2
    assert advise_frequency(RUNS, exponent=3)["exponent"] == 3


@pytest.mark.parametrize("copies", [1, 2, 3])
@pytest.mark.parametrize("at", [0, 3, 5])
@pytest.mark.parametrize("wrong", [{"seconds": 700}, {"seconds": 5}, {"watts": 900}])
def test_one_wild_run_does_not_move_the_advice(copies, at, wrong):
    runs = RUNS * copies
    runs[at] = runs[at]._replace(**wrong)
    advice = advise_frequency(runs)
    best = max(TRUTH.best_frequency(0.5), advice["measured"][0]["frequency"])
    assert advice["best"]["frequency"] == approx(best, rel=1e-3)
    assert advice["best_measured"]["frequency"] == 0.6
    assert ["left out" in text for text in advice["warnings"]] == [True] * (copies < 3)


def test_a_bound_on_the_slowdown_holds_for_the_measures():
    advice = advise_frequency(RUNS, max_slowdown=1.2)
    assert (advice["best"]["slowdown"], advice["best_measured"]["frequency"]) == approx((1.2, 0.8))


def test_a_contradicted_fit_gives_no_advice_and_the_warning_names_its_application(tmp_path):
    times = 100, 70, 110, 65, 105, 60
    rows = "".join(f"odd,{at + 5},{time},{100 + at}\n" for at, time in enumerate(times))
    (table := tmp_path / "runs.csv").write_text(f"application,frequency,time,power\n{rows}")
    text = invoke("advise", "frequency", table, "--out", tmp_path / "page").output
    assert "The best frequency is" not in text
    assert "the best is 10," in text
    assert "odd: The measures contradict the fit" in text


def test_the_errors_of_the_models_on_real_measures(real, root):
    errors = runpy.run_path(str(root / "expe/energy/real_measures.py"))["dvfs_errors"]
    expected = {
        "titanx": [0.91, 5.92, 1.90, 2.65, 6.54],
        "server": [7.93, 58.18, 0.68, 7.64, 57.88],
    }
    for name, values in expected.items():
        assert [100 * e for e in errors(real[name].values()).values()] == approx(values, abs=0.006)
    noisy = {"bodytrack", "dedup", "ferret", "vips", "x264"}
    calm = errors(runs for name, runs in real["server"].items() if name not in noisy)
    assert [100 * e for e in calm.values()] == approx([1.93, 5.59, 0.62, 1.85, 5.54], abs=0.006)
    for runs, values in (
        (real["titanx"]["gemm"], (0.9131, 104.51, 110.42)),
        (real["server"]["canneal"], (0.7688, 213.75, 45.24)),
    ):
        fit = fit_dvfs(runs)
        assert (fit.fluid, fit.static, fit.dynamic) == approx(values, rel=2e-4)


def test_two_frequencies_predict_the_other_times_of_the_titan_x(real):
    misses = []
    for lowest, *others, highest in map(sorted, real["titanx"].values()):
        fit = fit_dvfs([lowest, highest])
        misses += [abs(fit.time(f / highest.frequency) / time - 1) for f, time, _ in others]
    assert 100 * sum(misses) / len(misses) == approx(2.09, abs=0.006)


def test_the_best_of_those_measured_on_the_titan_x(real):
    advice = {name: advise_frequency(runs) for name, runs in real["titanx"].items()}
    for name, runs in real["titanx"].items():
        optimum = min(runs, key=lambda run: run.seconds * run.watts)
        assert advice[name]["best_measured"]["frequency"] == optimum.frequency
    assert advice["fdtd2d"]["best_measured"]["saving"] == approx(0.1345, abs=1e-4)
    assert advice["fdtd2d"]["best"] is None
    assert advice["gemm"]["best"]["frequency"] == approx(0.975, abs=0.038)  # within a step


def test_ferrets_one_long_run(real):
    advice = advise_frequency(real["server"]["ferret"])
    assert advice["fluid_share"] == approx(0.8614, abs=0.01)
    assert advice["best"]["frequency"] == advice["best_measured"]["frequency"] == 2.3
