"""The metrics against schedules worked by hand, and against sums over every second."""

from statistics import fmean, median, pvariance

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from noctule import InputError, metrics


def table(rows, **columns):
    """Rows of (submission, start, nodes, run time)."""
    return {
        "submission_time": [r for r, _, _, _ in rows],
        "starting_time": [s for _, s, _, _ in rows],
        "requested_number_of_resources": [q for _, _, q, _ in rows],
        "finish_time": [s + p for _, s, _, p in rows],
        **columns,
    }


V = 4, [(1, 4), (2, 3), (1, 1), (1, 1), (1, 1)]
R = 2, [(1, 1), (1, 1), (1, 2), (1, 2), (1, 4)]


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
@pytest.mark.parametrize(
    ("instance", "starts", "expected"),
    [
        (V, [0, 0, 0, 1, 2], [13 / 16, 27 / 256, 13 / 5, 8 / 5, 11 / 10, 40 / 13, 16 / 13]),
        (V, [0, 0, 3, 3, 3], [13 / 16, 3 / 256, 19 / 5, 14 / 5, 8 / 5, 46 / 13, 22 / 13]),
        (R, [0, 4, 3, 1, 0], [1, 0, 18 / 5, 11 / 5, 17 / 10, 19 / 5, 9 / 5]),
        (R, [0, 0, 1, 1, 3], [5 / 7, 3 / 49, 3, 27 / 20, 27 / 20, 21 / 5, 3 / 2]),
    ],
    ids=["early", "late", "dense", "small first"],
)
def test_worked_schedules(container, instance, starts, expected):
    nodes, shapes = instance
    jobs = container(table([(0, s, *shape) for s, shape in zip(starts, shapes, strict=True)]))
    assert [
        metrics.utilization(jobs, nodes),
        metrics.utilization_variance(jobs, nodes),
        metrics.mean_response(jobs),
        metrics.mean_slowdown(jobs),
        metrics.mean_bounded_slowdown(jobs, tau=2),
        metrics.area_weighted_response(jobs),
        metrics.weighted_slowdown(jobs, tau=1),
    ] == approx(expected)


small = st.integers(0, 20)
schedules = st.lists(
    st.tuples(small, small, st.integers(1, 9), small), min_size=1, max_size=12
).map(lambda rows: [(r, r + wait, q, p) for r, wait, q, p in rows])
windows = st.none() | st.tuples(small, st.integers(1, 60)).map(lambda w: (w[0], sum(w)))


def average(values, weights=None):
    return approx(fmean(values, weights)) if values and (weights is None or any(weights)) else None


def levels(rows, seconds):
    return [sum(q for _, s, q, p in rows if s <= t < s + p) / 100 for t in seconds]


@given(schedules, windows)
def test_job_metrics_follow_their_definitions(every, window):
    jobs, within = table(every), {"window": window}
    rows = [row for row in every if window is None or window[0] <= row[0] < window[1]]
    waits, responses = [s - r for r, s, _, _ in rows], [s + p - r for r, s, _, p in rows]
    bounded = [max(1, (s + p - r) / max(p, 10)) for r, s, _, p in rows]
    sizes, areas = [q for _, _, q, _ in rows], [q * p for _, _, q, p in rows]
    in_turn = [s + p - r for r, s, _, p in rows if not any(o[0] < r and o[1] > s for o in every)]

    assert metrics.mean_wait(jobs, **within) == average(waits)
    assert metrics.mean_response(jobs, **within) == average(responses)
    assert metrics.slowdowns(jobs, **within) == [(s + p - r) / p for r, s, _, p in rows if p]
    assert metrics.mean_bounded_slowdown(jobs, **within) == average(bounded)
    assert metrics.area_weighted_response(jobs, **within) == average(responses, areas)
    assert metrics.weighted_slowdown(jobs, **within) == average(bounded, areas)
    assert metrics.weighted_slowdown(jobs, weight="size", **within) == average(bounded, sizes)
    assert metrics.non_backfilled_response(jobs, **within) == average(in_turn)
    for percent in (0, 37.5, 95, 100):
        expected = approx(np.percentile(waits, percent)) if rows else None
        assert metrics.wait_percentile(jobs, percent, **within) == expected
    for binned, keys in ((metrics.slowdown_by_size, sizes), (metrics.slowdown_by_area, areas)):
        bins = binned(jobs, **within)
        assert sum(own.jobs for own in bins) == len(rows)
        for low, high, *figures in bins:
            members = [s for s, key in zip(bounded, keys, strict=True) if low <= key < high]
            assert figures == approx([len(members), fmean(members), median(members), max(members)])


@given(schedules, windows)
def test_machine_metrics_equal_a_count_at_every_second(rows, window):
    success = [at % 2 for at in range(len(rows))]
    jobs = table(rows, success=success)
    seconds = range(*window or (min(jobs["submission_time"]), max(jobs["finish_time"])))
    busy = levels(rows, seconds)

    assert metrics.utilization(jobs, 100, window=window) == average(busy)
    variance = approx(pvariance(busy), abs=1e-15) if busy else None
    assert metrics.utilization_variance(jobs, 100, window=window) == variance
    kept = levels(rows[1::2], seconds)
    assert metrics.useful_utilization(jobs, 100, window=window) == average(kept)
    assert metrics.utilization_distribution(jobs, 100, window=window) == [
        (x, approx(fmean(u <= x for u in busy))) for x in sorted(set(busy))
    ]


@given(schedules, st.integers(0, 100))
def test_day_and_night_equal_a_count_at_every_hour(rows, clock):
    jobs = table([(r * 3600, s * 3600, q, p * 3600) for r, s, q, p in rows])
    parts = metrics.utilization_by_day_and_night(
        jobs, 100, clock=clock * 3600, window=(3 * 3600, 50 * 3600)
    )
    for name, part in parts.items():
        busy = levels(
            rows, [h for h in range(3, 50) if (8 <= (h + clock) % 24 < 20) == (name == "day")]
        )
        assert part == approx((fmean(busy), pvariance(busy)), abs=1e-12)


def test_cutting_a_job_into_narrow_ones_moves_only_the_plain_mean():
    whole = table([(0, 0, 1, 10), (0, 10, 4, 10)])
    cut = table([(0, 0, 1, 10), *[(0, 10, 1, 10)] * 4])
    assert metrics.area_weighted_response(whole) == metrics.area_weighted_response(cut) == 18
    assert (metrics.mean_response(whole), metrics.mean_response(cut)) == (15, 18)


def test_the_schedulers_flag_says_who_was_backfilled():
    jobs = table([(0, 0, 1, 10), (1, 20, 1, 10), (2, 2, 1, 5)], backfilled=[1, 0, 0])
    assert metrics.non_backfilled_response(jobs) == (29 + 5) / 2


@pytest.mark.parametrize("never", [None, "", float("nan"), -1, pd.NA])
def test_nothing_to_average_has_no_value(never):
    jobs = table([(0, 0, 3, 0)]) | {"starting_time": [never], "finish_time": [never]}
    assert metrics.mean_wait(jobs) is metrics.area_weighted_response(jobs) is None
    assert metrics.utilization(jobs, 2) is metrics.wait_percentile(jobs, 50) is None
    assert metrics.slowdown_by_size(jobs) == metrics.utilization_distribution(jobs, 2) == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda jobs: metrics.mean_bounded_slowdown(jobs, tau=0), "tau is 0"),
        (lambda jobs: metrics.wait_percentile(jobs, 101), "from 0 to 100"),
        (lambda jobs: metrics.weighted_slowdown(jobs, weight="time"), "'area' or 'size'"),
        (lambda jobs: metrics.trimmed_window(jobs["submission_time"], 0.5), "trim is 0.5"),
        (lambda jobs: metrics.mean_wait(jobs, window=(5, 1)), "window .* is empty"),
        (lambda jobs: metrics.utilization(jobs, 1, window=(5, 1)), "window .* is empty"),
        (lambda jobs: metrics.mean_wait({"starting_time": []}), "no column 'finish_time'"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call(table([(0, 0, 1, 1)]))
