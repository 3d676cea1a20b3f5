"""What request strategies add to a run's results: stretch, and where node time went."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.requests.users import BET_LOST, SAVED, TOO_SHORT, Requests, application_of
from noctule.metrics.jobs import mean
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.job import Attempt, Job, State
from noctule.model.record import Record, Span, Table

_COUNTS = ("jobs", "jobs_without_history", "outlasted_requests")
_SECONDS = ("lost_node_seconds", "checkpoint_node_seconds", "recovery_node_seconds")
_AT_A_LIMIT = (SAVED, TOO_SHORT, BET_LOST)
_UNAIDED_SHARE = 0.05


class RequestAccounts(Agent):
    """Writes `requests.csv`, with a row for each application, and its totals in the summary.

    Counts cover the whole run. Stretch and node time cover the measured window.
    """

    def __init__(self, requests: Requests, window: Window | None, trim: float) -> None:
        self._requests, self._window, self._trim = requests, window, trim

    def on_close(self, cluster: Cluster) -> None:
        record, requests = cluster.record, self._requests
        submissions = [job.submit for job in record.jobs]
        first, last = chosen_window(submissions, self._window, self._trim) or (-inf, inf)
        tallies: dict[str | None, dict[str, float]] = defaultdict(lambda: defaultdict(int))
        stretches: dict[str | None, list[float]] = defaultdict(list)
        for job, informed in requests.informed.items():
            tally = tallies[application_of(job)]
            tally["jobs"] += 1
            tally["jobs_without_history"] += not informed
            tally["outlasted_requests"] += sum(a.reason in (SAVED, TOO_SHORT) for a in job.attempts)
            if (length := requests.lengths.get(job)) and first <= job.submit < last:
                stretches[application_of(job)].append((job.attempts[-1].end - job.submit) / length)
        for attempt, span in _spans_of(list(requests.informed), record.spans):
            inside = max(0.0, min(span.end, last) - max(span.start, first))
            job = attempt.job
            width = record.portions.of(attempt).used if record.portions else job.size
            tallies[application_of(job)][f"{span.kind}_node_seconds"] += width * inside

        columns = (*_COUNTS, *_SECONDS)
        record.columns["job_length"] = requests.lengths
        record.tables["requests"] = Table(
            ("application", *columns, "mean_stretch"),
            [
                (name, *(tally[key] for key in columns), mean(stretches[name]))
                for name, tally in tallies.items()
            ],
        )
        total = {key: sum(tally[key] for tally in tallies.values()) for key in columns}
        figures = record.figures
        figures["mean_stretch"] = mean([each for own in stretches.values() for each in own])
        figures["outlasted_requests"] = total["outlasted_requests"]
        self._warn(record, total["jobs"] - total["jobs_without_history"])

    def _warn(self, record: Record, aided: float) -> None:
        queued = sum(job.state is not State.REJECTED for job in record.jobs)
        if queued - aided > _UNAIDED_SHARE * queued and self._requests.strategy.rule != "limit":
            record.warnings.append(
                f"{queued - aided:,} of {queued:,} jobs asked for their own limit, whatever the "
                "request strategy: they have no application or user, or too few of its runs had "
                "ended."
            )


def _spans_of(jobs: Sequence[Job], spans: Sequence[Span]) -> Iterator[tuple[Attempt, Span]]:
    """These jobs' checkpoints and recoveries, and the work that they lost to a limit."""
    named: dict[str, list[Job]] = defaultdict(list)  # two workloads may share an id
    for job in jobs:
        named[job.id].append(job)
    for span in spans:
        for job in named.get(span.job_id, ()) if f"{span.kind}_node_seconds" in _SECONDS else ():
            begun = bisect_right(job.attempts, span.start, key=lambda attempt: attempt.start)
            attempt = job.attempts[begun - 1] if begun else None
            ours = attempt and span.start < attempt.end and span.nodes == attempt.nodes
            if attempt and ours and (span.kind != "lost" or attempt.reason in _AT_A_LIMIT):
                yield attempt, span
