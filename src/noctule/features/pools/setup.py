"""Gives jobs their needs of each pool, and the cluster its pools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.features.pools import POOL, amount
from noctule.formats.job_tables import now_used
from noctule.metrics.machine import bounded_window
from noctule.metrics.schedule import Window, chosen_window
from noctule.model.errors import as_input_error, first_few
from noctule.model.needs import WHOLE
from noctule.model.record import Table
from noctule.model.unsimulated import with_fresh_notes
from noctule.model.workload import JobSpec, Workload
from noctule.plugin.assembly import Assembly, Stage
from noctule.plugin.basics import TRIM, WINDOW
from noctule.plugin.settings import Settings


def state_needs(workload: Workload, settings: Settings) -> Workload:
    names = {name.lower(): name for name in settings[POOL] or ()}
    stated: set[str] = set()

    def with_pools(job: JobSpec) -> JobSpec:
        needs = job.needs or WHOLE
        asked = {}
        for field, value in (*(job.extra or {}).items(), *needs.pools):
            if (name := names.get(field.lower())) and value not in (None, ""):
                with as_input_error(f"{workload.name}: job {job.id}, {field}"):
                    asked[name] = amount(value)
        stated.update(asked)
        pools = tuple(sorted((name, need) for name, need in asked.items() if need))
        return job if pools == needs.pools else replace(job, needs=needs._replace(pools=pools))

    jobs = list(map(with_pools, workload.jobs))
    if unused := [name for name in names.values() if name not in stated]:
        fields = sorted({field for job in workload.jobs for field in job.extra or ()})
        found = f"; the workload has {first_few(fields)}" if fields else ""
        why = f"{unused[0]} has no effect, since no job has a column or field of that name{found}"
        settings.refuse_idle(POOL, why)
    return with_fresh_notes(replace(workload, jobs=jobs, notes=now_used(workload.notes, names)))


class Pools(Agent):
    def __init__(self, sizes: dict[str, float], window: Window | None, trim: float) -> None:
        self._sizes, self._window, self._trim = sizes, window, trim

    def on_begin(self, cluster: Cluster) -> None:
        for name, size in self._sizes.items():
            cluster.add_pool(name, size)

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        attempts = [attempt for job in record.jobs for attempt in job.attempts]
        submissions = [job.submit for job in record.jobs]
        chosen = chosen_window(submissions, self._window, self._trim)
        start, end = bounded_window(chosen, submissions, [attempt.end for attempt in attempts])
        held = [(a.job.needs, max(min(a.end, end) - max(a.start, start), 0.0)) for a in attempts]
        rows: list[Sequence[Any]] = [(n, size, f"pool_{n}") for n, size in self._sizes.items()]
        record.tables["pools"] = Table(("name", "size", "column"), rows)
        for name, _, column in rows:
            record.columns[column] = {job: job.needs.get(name, 0.0) for job in record.jobs}
        record.figures["pool_utilization"] = {
            name: sum(needs.get(name, 0.0) * seconds for needs, seconds in held) / total
            for name, size in self._sizes.items()
            if (total := size * (end - start)) > 0
        }


def install(assembly: Assembly) -> None:
    settings = assembly.settings
    sizes = settings[POOL]
    assembly.add(Stage.USERS, Pools(sizes or {}, settings[WINDOW], settings[TRIM]))
