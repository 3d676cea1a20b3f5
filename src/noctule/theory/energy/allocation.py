"""Placing tasks greedily by energy, and counting the nodes that a cap lets work."""

from collections.abc import Callable, Sequence
from math import floor


def greedy_allocation(
    sizes: Sequence[float], capacities: Sequence[float], energy: Callable[[int, int], float]
) -> list[int | None]:
    """The server of each task, or None where none has room, in O(tasks * servers).

    Tasks go by decreasing size, each to the server with room on which `energy(task, server)` is
    least, and never move again. Ties go to the lowest index.

    >>> greedy_allocation([1, 3, 2], [4, 4], lambda task, server: 100 + server)
    [0, 0, 1]
    """
    room = list(capacities)
    placed: list[int | None] = [None] * len(sizes)
    for task in sorted(range(len(sizes)), key=lambda task: -sizes[task]):
        fitting = [server for server, left in enumerate(room) if left >= sizes[task]]
        if fitting:
            placed[task] = server = min(fitting, key=lambda server: energy(task, server))
            room[server] -= sizes[task]
    return placed


def most_busy_nodes(nodes: int, cap: float, idle: float = 95.0, busy: float = 190.738) -> int:
    """How many of these nodes can work under a cap while the others idle.

    >>> most_busy_nodes(10, 1500)
    5
    """
    if cap < nodes * idle:
        raise ValueError(f"{nodes} idle nodes draw {nodes * idle:g} W, above the cap of {cap:g}")
    return min(nodes, floor((cap - nodes * idle) / (busy - idle))) if busy > idle else nodes
