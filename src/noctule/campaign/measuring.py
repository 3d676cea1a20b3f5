"""What a campaign keeps of a run beyond its summary, so that runs can be compared without it."""

from typing import Any

from noctule.campaign.windows import WINDOW, Cut
from noctule.metrics.outcomes import JOB_SET, count_starved, fates, job_set, starving_wait
from noctule.metrics.periods import by_period
from noctule.plugin.basics import TAU
from noctule.plugin.settings import Settings
from noctule.simulation.run import Run

OUTCOMES_PREFIX = "Of this run's"
"""Begins a run's last warning, which the report sums up by combination instead."""


def figures_of(run: Run, cut: Cut | None) -> dict[str, Any]:
    """The summary, with `starved`, `job_set`, and the windows of a continuous replay."""
    record, figures, given = run._record, dict(run.summary), run.manifest["settings"]
    figures["starved"] = count_starved(record, figures)
    figures[JOB_SET] = job_set([(j.workload, j.id, j.size, j.state) for j in record.jobs])
    if told := fates(figures):
        sentence = f"{OUTCOMES_PREFIX} {figures['jobs']:,} jobs: {told}."
        figures["warnings"] = [*figures["warnings"], sentence]
    if cut:
        if given.get("since") is None:
            shift, start = 0.0, min((job.submit for job in record.jobs), default=0.0)
        else:  # which became the run's time 0
            shift, start = cut.start, 0.0
        ends = figures.get("window_start"), figures.get("window_end")
        window: Any = None if None in ends else ends
        tau, starving = Settings([TAU], given)[TAU], starving_wait(figures["p95_wait"])
        figures[WINDOW] = []
        for index, own in by_period(record, start, cut.length, window, tau, starving):
            since = shift + start + index * cut.length
            figures[WINDOW].append(
                ({WINDOW: index + 1, "since": since, "until": since + cut.length}, own)
            )
    return figures
