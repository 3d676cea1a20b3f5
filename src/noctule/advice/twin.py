"""How far the twin of a Slurm installation can be trusted."""

from pathlib import Path
from typing import Any

from noctule.features.slurm.check import check_decisions, date_of, still_running, waits_over_time
from noctule.features.slurm.policy import Slurm
from noctule.features.slurm.results import GROUPS, waits_by
from noctule.model.calendar import Calendar, TimeZone
from noctule.model.errors import InputError
from noctule.model.job import spec_of
from noctule.simulation.preparation import Progress
from noctule.simulation.run import Run
from noctule.simulation.simulation import Simulation


def compare_waits(run: Run) -> list[dict[str, Any]]:
    """A run's waits beside its log's: of all jobs, then by partition, account, size and period.

    Each row has `by`, `group`, `jobs` and `rejected`, and `mean_wait`, `p95_wait` and `max_wait`
    in seconds, each with its `recorded_` twin. A wait that no job has is None.
    """
    jobs = run._record.jobs
    rows = [row for by, group_of in GROUPS.items() for row in waits_by(by, jobs, group_of)]
    return [row._asdict() for row in rows + waits_over_time(jobs, _calendar(run))]


def check_slurm(
    folder: str | Path, *, progress: Progress | None = None, **settings: Any
) -> dict[str, Any]:
    """Test the model on an export's single decisions, and replay the whole log.

    The result has the shares `starts_reproduced` and `quiet_moments_kept`, which are None where
    there is nothing to test, with their counts. `unexplained` lists the jobs at fault, `waits` is
    `compare_waits` of the replay, and `warnings` are the replay's.
    """
    simulation = Simulation(folder, progress=progress, **({"policy": "slurm"} | settings))
    if not isinstance(policy := simulation.cluster.policy, Slurm):
        raise InputError("the check is of the policy slurm; leave out --policy.")
    run = simulation.finish()
    specs = list(map(spec_of, simulation.cluster.record.jobs))
    if all(spec.recorded_wait is None for spec in specs):
        raise InputError(f"{folder}: does not say when jobs started; export sacct's column Start.")
    assert policy.site
    found = check_decisions(policy.site, specs + still_running(simulation._assembly.workload))
    return {
        "starts": found.starts,
        "starts_missed": found.starts_missed,
        "starts_reproduced": _kept(found.starts_missed, found.starts),
        "quiet_moments": found.quiet_moments,
        "quiet_moments_broken": found.quiet_moments_broken,
        "quiet_moments_kept": _kept(found.quiet_moments_broken, found.quiet_moments),
        "unexplained": [
            each._asdict() | {"date": date_of(each.time, _calendar(run))}
            for each in found.unexplained.values()
        ],
        "waits": compare_waits(run),
        "warnings": run.summary["warnings"],
    }


def _kept(faults: int, count: int) -> float | None:
    return 1 - faults / count if count else None


def _calendar(run: Run) -> Calendar | None:
    about = run.manifest["workload"]
    zone = about["time_zone"] and TimeZone(*about["time_zone"])
    return None if about["start_epoch"] is None else Calendar(about["start_epoch"], zone)
