"""Users' sessions, and which of them wait for which."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(slots=True)
class Session:
    """Jobs that one user submits at fixed offsets from the first of them.

    Attributes:
        jobs: Their positions in the workload, rising.
        after: The positions, in the graph, of the sessions that must finish before it begins.
        think: For each of these, the seconds from its finish to this session's beginning.
    """

    jobs: list[int]
    after: list[int]
    think: list[float]


SessionGraph: TypeAlias = list[Session]
"""Acyclic. A session that waits for none, and a job in no session, keep their recorded times."""
