"""How far users who react fall behind their log (Madon, Da Costa and Pierson, 2024)."""

from collections.abc import Sequence
from math import fsum


def lateness(recorded: Sequence[float], replayed: Sequence[float]) -> dict[str, float | None]:
    """The three lateness metrics, from each job's recorded and replayed submission.

    The mean is in seconds, and is negative when users run ahead. The relative lateness is 1 plus
    the mean over the recorded span. The additional lateness is the delay that each job would add
    if lateness grew evenly. The last two need two jobs and a span.

    >>> lateness([0, 600, 5000, 10000], [0, 600, 5000, 16000])
    {'mean_lateness': 1500.0, 'relative_lateness': 1.15, 'additional_lateness': 1000.0}
    """
    count = len(recorded)
    total = fsum(new - old for old, new in zip(recorded, replayed, strict=True))
    span = max(recorded, default=0) - min(recorded, default=0)
    return {
        "mean_lateness": total / count if count else None,
        "relative_lateness": 1 + total / count / span if span else None,
        "additional_lateness": 2 * total / count / (count - 1) if span else None,
    }
