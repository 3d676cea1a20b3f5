"""The KTH-SP2 log, against published values and those of a separate script."""

import pytest

from noctule import read_workload, simulate


@pytest.fixture(scope="module")
def log(kth):
    return read_workload(kth)


@pytest.mark.parametrize(
    ("settings", "published", "computed"),
    [
        ({}, 92.5765, 92.6877),
        ({"predictor": "perfect"}, 71.7224, 71.7224),
        ({"backfill_order": "spf"}, 69.4054, 69.3936),
        ({"backfill_order": "spf", "predictor": "perfect"}, 49.8477, 49.8472),
        ({"backfill_order": "spf", "predictor": "easy++"}, 62.8569, 62.9195),
        ({"backfill_order": "spf", "predictor": "easy++steps"}, 63.5007, 63.4347),
    ],
)
def test_the_row_of_gaussier_et_al(log, settings, published, computed):
    summary = simulate(log, **settings).summary
    assert (summary["jobs"], sum(summary["dropped"].values())) == (28_481, 8)
    assert summary["mean_bounded_slowdown"] == pytest.approx(computed, abs=5e-5)
    assert summary["mean_bounded_slowdown"] == pytest.approx(published, rel=0.005)


@pytest.mark.parametrize(
    ("settings", "slowdown", "responses"),
    [
        ({"policy": "fcfs"}, 6814.97, (362_636, 1_125_465, 407_312)),
        ({}, 92.69, (15_694.5, 309_231, 75_574)),
        ({"policy": "conservative"}, 88.97, (16_176, 305_405, 75_399)),
        ({"order": "spf"}, 42.35, (13_459, 743_623, 86_306)),
        ({"order": "sqf"}, 80.66, (16_510, 7_323_254, 107_803)),
        ({"order": "saf"}, 39.15, (14_511, 4_250_124, 152_782)),
        ({"order": "saf", "starvation": 200_000}, 50.42, (14_045, 484_090, 97_947)),
        ({"order": "laf"}, 128.81, (17_844, 818_299, 70_351)),
        ({"order": "wfp3"}, 54.33, (14_017, 553_375, 77_864)),
        ({"order": "unicef"}, 50.01, (13_956, 557_238, 84_612)),
        ({"order": "f1"}, 58.85, None),
        ({"order": "f2"}, 50.86, None),
        ({"order": "f3"}, 43.85, None),
        ({"order": "f4"}, 43.51, None),
    ],
)
def test_policies_and_orders(log, settings, slowdown, responses):
    summary = simulate(log, **settings).summary
    assert summary["mean_bounded_slowdown"] == pytest.approx(slowdown, abs=0.005)
    if responses:
        ours = [summary[key] for key in ("mean_response", "max_response", "area_weighted_response")]
        assert ours == pytest.approx(responses, abs=0.5)
