"""What `noctule advise walltime` works from: past runs, a chain of tasks, checkpoint costs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

import numpy as np

from noctule.features.requests import runtimes
from noctule.model.errors import InputError, as_input_error
from noctule.theory.reservations import SLANT, Chain, CheckpointCosts, split_trace
from noctule.theory.reservations.chains import SLANT_CHECKPOINT, SLANT_RESTART
from noctule.theory.reservations.sequences import FREE

_Tasks = list[tuple[float, float]]


@dataclass
class History:
    """The runs of one application, gathered from files of any kind.

    Attributes:
        split: How memory traces are cut: into so many tasks, or at these times.
        killed: The times of the runs that were stopped at their limit. `runs` has the others.
        tasks: For each run whose memory is known, the seconds and the GB of its tasks.
    """

    split: int | Sequence[float] | None = None
    runs: list[float] = field(default_factory=list)
    killed: list[float] = field(default_factory=list)
    tasks: list[_Tasks] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    traces: int = 0

    def add_runs(
        self, path: Path, selection: runtimes.Selection, unit: str | None, columns: Sequence[str]
    ) -> None:
        if runtimes.is_trace(path):
            if selection.user or selection.job_name or unit or columns:
                raise InputError(
                    f"{path}: a memory trace is one run, in seconds; leave out --user, --job-name, "
                    "--unit and --columns."
                )
            self.tasks.append(self._trace(path))
            return self.runs.append(sum(length for length, _ in self.tasks[-1]))
        found = runtimes.read_runs(path, selection, unit, columns)
        self.runs += found.seconds
        self.tasks += found.tasks
        self.dropped += found.dropped
        self.killed += found.killed
        for place, (what, flag) in enumerate((("users", "--user"), ("job names", "--job-name"))):
            if (count := len({owner[place] for owner in found.owners} - {""})) > 1:
                self.warnings.append(f"{path}: the runs mix {count:,} {what}; {flag} picks one.")

    def chain(self, sources: Sequence[str]) -> Chain | None:
        """From the files of `--memory`, or else from the runs themselves."""
        published = [source.lower() for source in sources] == ["slant"]
        tasks = [] if sources else self.tasks
        for path in () if published else map(Path, sources):
            if not runtimes.has_tasks(path):
                tasks.append(self._trace(path))
            elif own := runtimes.read_runs(path, runtimes.Selection()).tasks:
                tasks += own
            else:
                raise InputError(f"{path}: --memory needs the columns run, task, runtime, memory.")
        if self.split and not self.traces:
            raise InputError("--tasks and --cuts split memory traces; give one, as FILE.mem.")
        if published or not tasks:
            return SLANT if published else None
        if len(counts := sorted(set(map(len, tasks)))) > 1:
            raise InputError(
                f"some runs have {counts[0]} tasks and others {counts[-1]}; give the files of one "
                f"application, and split its traces with --tasks {counts[-1]}."
            )
        with as_input_error("the tasks"):
            return Chain.from_runs(*np.moveaxis(np.array(tasks), -1, 0))

    def _trace(self, path: Path) -> _Tasks:
        self.traces += 1
        with as_input_error(path):
            lengths, peaks = split_trace(*runtimes.read_trace(path), self.split or 1)
        return list(zip(lengths.tolist(), peaks.tolist(), strict=True))


def checkpoint_costs(
    kind: str,
    chain: Chain | None,
    times: tuple[float | None, float | None],
    bandwidths: tuple[float | None, float | None],
    warnings: list[str],
) -> CheckpointCosts:
    """A fixed time plus the memory over a bandwidth. Each pair is to save, then to restart."""
    if kind == "none":
        if times != (None, None) or any(bandwidths):
            raise InputError("--checkpoints none takes no checkpoint or recovery cost; drop them.")
        return FREE
    if (times[1] is not None or bandwidths[1]) and times[0] is None and not bandwidths[0]:
        raise InputError("a recovery cost needs --checkpoint-cost or --checkpoint-bandwidth too.")
    save = times[0] or 0.0, 1e9 / (bandwidths[0] or inf)  # seconds, and seconds for each GB
    restart = (
        save[0] if times[1] is None else times[1],
        1e9 / (bandwidths[1] or bandwidths[0] or inf),
    )
    if times[0] is not None and not any(bandwidths):
        if kind == "memory":
            raise InputError("--checkpoints memory needs --checkpoint-bandwidth; or use all.")
        return CheckpointCosts(save[0], restart[0])
    if chain is None:
        cure = "" if kind == "memory" or any(bandwidths) else ", or --checkpoint-cost 5m"
        raise InputError(
            f"--checkpoints {kind}: the job's memory is not known; add --memory with a trace or a "
            f"table of tasks{cure}."
        )
    if kind == "memory" and len(chain.means) == 1:
        raise InputError("--checkpoints memory needs several tasks; split traces with --tasks 7.")
    if not any(bandwidths):
        save, restart = SLANT_CHECKPOINT, SLANT_RESTART
        warnings.append(
            f"A checkpoint is taken to last {save[0]} s plus {save[1]} s per GB, as on the machine "
            "of the SLANT study. Give your own with --checkpoint-bandwidth."
        )
    return chain.checkpoint_costs(None if kind == "all" else 0.1, save, restart)
