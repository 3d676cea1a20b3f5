"""Plain warnings about figures that would mislead whoever takes them at face value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import inf

import pandas as pd

from noctule.charts.results import Results
from noctule.metrics.labels import metric
from noctule.metrics.numbers import format_value, format_values
from noctule.metrics.outcomes import JOB_SET, job_set, starving_wait
from noctule.metrics.schedule import Window, overhang
from noctule.model.job import State
from noctule.model.units import counted
from noctule.simulation.catalogue import features

EQUAL_UTILIZATION = 0.01
"""Variances compare only between runs whose utilizations lie this close."""
LOW_LOAD = 0.93
"""Below this utilization, Boëzennec, Dufossé and Pallez saw all schedulers give the same one."""
FEW_WAITED = 0.05
NO_LIMIT_SHARE = 0.05
_SLOWED = 0.99
_CLEAR_GAIN = 0.01
"""A run beats another on a metric only by more than this share, so that noise ranks nothing."""
_OF_FEATURES = {key for each in features() for key in each.metrics if key not in each.windowless}
_RANKED = ("mean_bounded_slowdown", "area_weighted_response", "mean_response", "utilization")


def cautions(runs: Sequence[Results], table: pd.DataFrame, window: Window | None) -> list[str]:
    """The warnings for these runs, given their `compare` table."""
    about_runs: dict[str, list[str]] = defaultdict(list)
    for run, (_, figures) in zip(runs, table.iterrows(), strict=True):
        measured = _measured_jobs(run, window)
        own = (*_one_run(run, measured), *_windows(run, window), *starvation(run, window, figures))
        for sentence in dict.fromkeys((*run.warnings, *own)):
            about_runs[sentence].append(run.name)
    found = [
        sentence if len(names) == len(runs) else f"{', '.join(names)}: {sentence}"
        for sentence, names in about_runs.items()
    ]
    if len(runs) == 1:
        return found
    if not same_jobs(runs):
        return [_no_winner(runs), *_unlike_machines(runs), *found]
    return [
        *_unlike_machines(runs),
        *ranking_cautions(table),
        *_unequal_utilization(table),
        *_low_load(runs, table),
        *found,
    ]


def same_jobs(runs: Sequence[Results]) -> bool:
    """Whether the runs completed the same jobs, without which none of them is the best."""
    columns = ["workload_name", "job_id", "requested_number_of_resources", "final_state"]
    tables = (run.jobs.loc[run.jobs["starting_time"].notna(), columns] for run in runs)
    return len(runs) < 2 or len({job_set(table.to_numpy().tolist()) for table in tables}) == 1


def starved_jobs(run: Results, window: Window | None, p95_wait: float | None) -> pd.DataFrame:
    measured = _measured_jobs(run, window)
    return measured[measured["waiting_time"] > starving_wait(p95_wait)]


def _no_winner(runs: Sequence[Results]) -> str:
    counts = ", ".join(
        f"{run.name} {(run.jobs['final_state'] == State.SUCCEEDED.value).sum():,} of "
        f"{len(run.jobs):,}"
        for run in runs
    )
    return (
        f"The runs completed different jobs ({counts}). Their means are over different jobs, so "
        "there is no winner, and no value is marked as the best."
    )


def ranking_cautions(table: pd.DataFrame) -> Iterator[str]:
    """Say so if two metrics order two runs in opposite ways. The index names the runs."""
    if JOB_SET in table and table[JOB_SET].nunique() > 1:
        return
    for one, other in combinations([key for key in _RANKED if key in table], 2):
        scores = table[[one, other]].dropna()
        swaps = [
            (min(gain, loss), winner, loser)
            for winner, ahead in scores.iterrows()
            for loser, behind in scores.iterrows()
            if (gain := _gain(one, ahead[one], behind[one])) > _CLEAR_GAIN
            and (loss := _gain(other, behind[other], ahead[other])) > _CLEAR_GAIN
        ]
        if swaps:
            _, winner, loser = max(swaps, key=lambda swap: swap[0])
            yield (
                f"The metrics rank the runs differently. {_beats(table, one, winner, loser)}, but "
                f"{_beats(table, other, loser, winner)}. Plain means reward whoever favours tiny "
                "jobs, so do not choose by one figure."
            )
            return


def variances_compare(table: pd.DataFrame) -> bool:
    return not table["utilization"].max() - table["utilization"].min() > EQUAL_UTILIZATION


def _gain(key: str, own: float, other: float) -> float:
    ahead = other - own if metric(key).better == "lower" else own - other
    return ahead / max(own, other) if ahead else 0.0


def _beats(table: pd.DataFrame, key: str, winner: object, loser: object) -> str:
    label, unit, _ = metric(key)
    values = table[key].to_dict()
    own, other = format_values([values[winner], values[loser]], unit)
    return f"{winner} beats {loser} on {label.lower()} ({own} against {other})"


def _unequal_utilization(table: pd.DataFrame) -> Iterator[str]:
    if not variances_compare(table):
        yield (
            f"Utilization ranges from {table['utilization'].min():.1%} to "
            f"{table['utilization'].max():.1%}. Variances compare only at equal utilization, so "
            "none is marked as the best."
        )


def _low_load(runs: Sequence[Results], table: pd.DataFrame) -> Iterator[str]:
    highest = table["utilization"].max()
    if variances_compare(table) and highest < LOW_LOAD and len({run.nodes for run in runs}) == 1:
        yield (
            f"The load is too low for utilization to tell these runs apart: each does the work "
            f"that arrives, and none passes {highest:.1%}. Compare the responses and the variance, "
            "or raise the load."
        )


def _unlike_machines(runs: Sequence[Results]) -> Iterator[str]:
    if len({run.nodes for run in runs}) > 1:
        sizes = ", ".join(f"{size:,}" for size in sorted({run.nodes for run in runs}))
        yield f"The machines differ ({sizes} nodes), so the figures compare more than schedulers."


def _measured_jobs(run: Results, window: Window | None) -> pd.DataFrame:
    first, last = window or (-inf, inf)
    inside = run.jobs["submission_time"].between(first, last, inclusive="left")
    return run.jobs[inside & run.jobs["starting_time"].notna()]


def _one_run(run: Results, measured: pd.DataFrame) -> Iterator[str]:
    total = len(run.jobs)
    if min(run.summary.get(key) or 1 for key in ("io_mean_yield", "mean_frequency")) < _SLOWED:
        yield (
            "Jobs were slowed by waiting for I/O or by a lower frequency. That time counts as run "
            "time, which raises utilization and lowers slowdown; compare the responses."
        )
    if measured.empty:
        yield "No job ran in the time that is measured, so the metrics of jobs have no value."
    elif (waited := (measured["waiting_time"] >= 1).mean()) < FEW_WAITED:
        yield (
            f"The load is too low to tell policies apart: {waited:.1%} of the jobs waited a "
            "second or more. Use a smaller machine or a heavier workload."
        )
    if never := int(run.jobs["starting_time"].isna().sum()):
        yield f"{never:,} of {total:,} jobs were rejected or never ran; no mean includes them."
    if killed := int((run.jobs["final_state"] == State.KILLED.value).sum()):
        yield f"{killed:,} of {total:,} jobs were killed; they count in the means until then."
    unlimited = int((~(run.jobs["requested_time"] > 0)).sum())
    if unlimited > NO_LIMIT_SHARE * total:
        yield (
            f"{unlimited:,} of {total:,} jobs ({unlimited / total:.0%}) have no time limit. A "
            "scheduler cannot plan their end, so backfilling gains less than it would on a real "
            "machine."
        )


def _windows(run: Results, window: Window | None) -> Iterator[str]:
    if window:
        yield from overhang(window, run.span)
    if not run.was_measured_over(window) and not run.summary.keys().isdisjoint(_OF_FEATURES):
        yield (
            "The summary was measured over another time than this report, so the comparison "
            "leaves out the figures of features. In their own sections, energy and node time are "
            "measured again, and the rest is not. Give runs and report the same --window."
        )


def starvation(run: Results, window: Window | None, figures: "pd.Series[float]") -> Iterator[str]:
    starved = starved_jobs(run, window, figures["p95_wait"])
    if len(starved):
        worst = starved.iloc[starved["waiting_time"].argmax()]
        yield (
            f"{counted(len(starved), 'job')} starved. Job {worst['job_id']}, of "
            f"size {worst['proc_alloc']:,}, waited {format_value(worst['waiting_time'], 's')}, "
            f"while 95% of the jobs started within {format_value(figures['p95_wait'], 's')}."
        )
