"""How the machine was divided among its users."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import inf

from noctule.metrics.schedule import Columns, Window, has_run, schedule_of


def user_shares(jobs: Columns, *, window: Window | None = None) -> dict[str, float]:
    """Each user's share of the area that lies in the window, the largest first.

    Jobs with no `user` are left out.
    """
    ran, (first, last) = schedule_of(jobs), window or (-inf, inf)
    users = (user for user, flag in zip(jobs["user"], has_run(jobs), strict=True) if flag)
    areas: dict[str, float] = defaultdict(float)
    for user, start, end, width in zip(users, ran.start, ran.end, ran.widths, strict=True):
        if user and user == user and (seconds := min(end, last) - max(start, first)) > 0:  # NaN
            areas[str(user)] += width * seconds
    return shares_of(areas)


def jain_index(values: Iterable[float]) -> float | None:
    """(Σ x)² / (n Σ x²): 1 if all n are equal, and 1 / n if one has everything.

    >>> jain_index([2, 2]), jain_index([5, 0, 0, 0])
    (1.0, 0.25)
    """
    values = list(values)
    squares = sum(value * value for value in values)
    return sum(values) ** 2 / (len(values) * squares) if squares else None


def shares_of(areas: Mapping[str, float]) -> dict[str, float]:
    total = sum(areas.values())
    ranked = sorted(areas, key=lambda user: (-areas[user], user))
    return {user: areas[user] / total for user in ranked if total}
