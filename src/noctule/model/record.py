"""Everything that a run leaves behind, before it is summed up or written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from noctule.model.job import Attempt, Job
from noctule.model.nodeset import NodeSet
from noctule.model.portions import Portions

REJECTED_FOR = "rejected_for"
"""The column that names the resource for lack of which no node could ever hold a job."""
HELD_PERIODS = "held_periods"
"""The column of the times at which a scheduler kept a job out of the queue, as in `10:50 70:90`."""
AMOUNTS = ("shared_cores", "shared_memory", "shared_gpus")
"""The columns of what a job holds on each node; empty if it takes them whole."""
WEIGHTS = ("dominant_nodes", "used_nodes")
"""The columns of an attempt's `Weights`."""
ALLOWED = "node_kinds"
"""The column of the rows of `nodes.csv`, from 0, on which a job may run."""


class Span(NamedTuple):
    """A stretch of time in which nodes did something that a Gantt chart should set apart.

    `kind` is one of: transfer, io_wait, checkpoint, recovery, lost, down, asleep, switching.
    """

    start: float
    end: float
    nodes: NodeSet
    kind: str
    job_id: str = ""


@dataclass(slots=True)
class Table:
    """Rows that become `NAME.csv` in the run's folder."""

    columns: Sequence[str]
    rows: list[Sequence[Any]] = field(default_factory=list)
    finite: bool = False
    """Whether every cell is a finite number, which is written much faster."""


@dataclass(slots=True)
class Record:
    nodes: int
    jobs: list[Job] = field(default_factory=list)
    """Normal jobs in the order of their first submission, rejected ones included."""
    tasks: list[Attempt] = field(default_factory=list)
    """The attempts of best-effort jobs, where they are recorded one by one."""
    spans: list[Span] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    columns: dict[str, dict[Job, Any]] = field(default_factory=dict)
    """Further columns of `jobs.csv`: name -> job -> value."""
    figures: dict[str, Any] = field(default_factory=dict)
    """Further entries of `summary.json`."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Further files of the run's folder, such as `batsim/out_jobs.csv`."""
    warnings: list[str] = field(default_factory=list)
    """Sentences that the user should read before trusting the figures."""
    draws: dict[Attempt, list[tuple[float, float, float]]] | None = None
    """If a feature asks with a dict: (start, end, joules) of the attempts whose power changed."""
    portions: Portions | None = None
    """Given where jobs share nodes, may use only some, or ask for GPUs."""
    carries_over: bool = False
    """Whether some job was suspended, or given another size."""
    shares_evenly: bool = False
    """Whether jobs may hold a node together with no amounts, as under Batsim's compute sharing."""
