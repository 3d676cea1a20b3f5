"""The cheapest sequence for a discrete law, by dynamic programming.

Without checkpoints: Aupy et al., IPDPS 2019. With them: Gainaru et al., IPDPS 2020. In both, only
the law's values v1 < ... < vn are worth aiming at, v0 = 0, and S(i) = P(X > vi). The term
beta * E[X], which every sequence pays, is left out. Ties go to the larger milestone, then to
no checkpoint.
"""

import numpy as np
from numpy.typing import NDArray

from noctule.theory.reservations.laws import Floats, Law
from noctule.theory.reservations.sequences import (
    FREE,
    HPC,
    CheckpointCosts,
    Prices,
    RequestSequence,
)

CHECKPOINTS = {
    "none": "A failed reservation's work is lost.",
    "all": "ALL-CKPT: each reservation ends with a checkpoint, sized for the peak memory.",
    "memory": "MEM-ALL-CKPT: the same, sized for the memory that is likely at that point.",
    "optional": "A checkpoint only where it pays, sized for the likely memory.",
}
MAX_VALUES = {"none": 20_000, "all": 20_000, "memory": 20_000, "optional": 500}
"""A law with more values is coarsened first, since the time grows as n^2, or n^3 if optional."""
_TIE = 1 + 1e-12


def optimal_sequence(
    law: Law, prices: Prices = HPC, checkpoints: str = "none", costs: CheckpointCosts = FREE
) -> RequestSequence:
    """The sequence of least expected cost.

    `checkpoints` is "none", "all" (every reservation but the last) or "optional" (where it pays).
    "memory" is the recurrence of "all": MEM-ALL-CKPT differs only in the `costs` that it is given.

    >>> optimal_sequence(Law([20, 40, 80], [0.66, 0.26, 0.08])).requests
    (40.0, 80.0)
    """
    if checkpoints not in MAX_VALUES:
        raise ValueError(f"checkpoints must be one of {', '.join(MAX_VALUES)}, not {checkpoints!r}")
    law = law.coarsened(MAX_VALUES[checkpoints])
    v, S = np.append(0, law.values), law.tails()
    if checkpoints == "none":
        path = _no_checkpoint(v, S, prices)
    else:
        C, R = (np.append(0, times) for times in costs.at(law.values))
        C[-1] = 0  # nothing is left to save after vn
        solve = _optional_checkpoints if checkpoints == "optional" else _all_checkpoints
        path = solve(v, S, C, R, prices)
    return RequestSequence(tuple(float(v[j]) for j, _ in path), tuple(d for _, d in path), costs)


def _no_checkpoint(v: Floats, S: Floats, p: Prices) -> list[tuple[int, bool]]:
    """E(i) = min over j > i of (alpha vj + gamma) S(i) + beta vj S(j) + E(j)."""
    n = len(v) - 1
    booked = p.alpha * v + p.gamma
    after = p.beta * v * S  # E(j) is added once it is known
    following = [n] * (n + 1)
    for i in reversed(range(n)):
        # A larger S(i) only favours shorter requests, so no j past the choice of i + 1 can win.
        j = slice(i + 1, following[i + 1] + 1)
        cost = booked[j] * S[i] + after[j]
        best = int(_last_minimum(cost))
        following[i] = i + 1 + best
        after[i] += cost[best]
    return [(j, False) for j in _follow(following)]


def _all_checkpoints(
    v: Floats, S: Floats, C: Floats, R: Floats, p: Prices
) -> list[tuple[int, bool]]:
    """E(i) = min over j > i of (alpha T + beta Ri + gamma) S(i) + beta Cj S(j) + E(j).

    T = Ri + vj - vi + Cj is the time to request.
    """
    n = len(v) - 1
    booked = p.alpha * (v + C)
    after = p.beta * C * S
    following = [n] * (n + 1)
    for i in reversed(range(n)):
        fixed = p.alpha * (R[i] - v[i]) + p.beta * R[i] + p.gamma
        cost = (booked[i + 1 :] + fixed) * S[i] + after[i + 1 :]
        best = int(_last_minimum(cost))
        following[i] = i + 1 + best
        after[i] += cost[best]
    return [(j, j < n) for j in _follow(following)]


def _optional_checkpoints(
    v: Floats, S: Floats, C: Floats, R: Floats, p: Prices
) -> list[tuple[int, bool]]:
    """E(c, i), where work is saved at vc and X > vi. Choose j > i, and d = 1 to checkpoint there.

    E(c, i) = min of (alpha T + beta Rc + gamma) S(i)
                     + beta S(j) (Cj if d else vj - vc) + E(j if d else c, j)
    """
    n = len(v) - 1
    E = np.zeros((n + 1, n + 1))
    choice = np.zeros((n + 1, n + 1), dtype=int)
    for i in reversed(range(n)):
        c, j = np.s_[: i + 1], np.s_[i + 1 :]  # every c at once in rows, every j in columns
        work, restart = v[j] - v[c, None], R[c, None]
        shared = (p.alpha * (restart + work) + p.beta * restart + p.gamma) * S[i]
        saving = shared + (p.alpha * S[i] + p.beta * S[j]) * C[j] + E.diagonal()[j]
        losing = shared + p.beta * S[j] * work + E[c, j]
        # Interleaved so that the last minimum has the larger j, then no checkpoint.
        cost = np.stack((saving, losing), axis=-1).reshape(i + 1, -1)
        choice[c, i] = _last_minimum(cost)
        E[c, i] = cost.min(axis=-1)
    path = []
    saved = reached = 0
    while reached < n:
        step, lose = divmod(int(choice[saved, reached]), 2)
        reached += step + 1
        saved = saved if lose else reached
        path.append((reached, not lose))
    return path


def _last_minimum(cost: Floats) -> NDArray[np.intp]:
    """The last place of the least cost in each row, rounding errors apart."""
    least = cost <= cost.min(axis=-1, keepdims=True) * _TIE
    return np.asarray(cost.shape[-1] - 1 - least[..., ::-1].argmax(axis=-1))


def _follow(following: list[int]) -> list[int]:
    path = [following[0]]
    while path[-1] < len(following) - 1:
        path.append(following[path[-1]])
    return path
