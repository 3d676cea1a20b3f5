"""One job alone on its nodes, replayed against a failure trace."""

from collections.abc import Iterable
from itertools import chain
from math import inf

from noctule.theory.resilience.cascades import Regimes
from noctule.theory.resilience.laws import FailureLaw
from noctule.theory.resilience.periods import Costs
from noctule.theory.resilience.rules import RULES, Exposure, History, fixed

_MAX_FRUITLESS_FAILURES = 10**6


def replay_job(
    work: float,
    rule: str | float,
    costs: Costs,
    failures: Iterable[tuple[float, int]],
    *,
    law: FailureLaw,
    nodes: int,
    platform_age: float = 0.0,
    until: float = inf,
    regimes: Regimes | None = None,
) -> float:
    """The makespan of a job that starts at `platform_age`, or is given up at `until`.

    `rule` is a rule's name or a fixed period, and `law` is what the rule believes of a node.
    `failures` are `(time, node)` in time order, from the day the nodes were new. A failure in
    a downtime costs nothing, and a checkpoint that ends at a failure's date is done. The last
    chunk is checkpointed too.
    """
    if isinstance(rule, str) and rule not in RULES:
        raise ValueError(f"there is no checkpoint rule {rule!r}; choose from {', '.join(RULES)}")
    if not 0 < work < inf:
        raise ValueError(f"the work must be a positive time, not {work:g}")
    chunks = RULES[rule] if isinstance(rule, str) else fixed(rule)
    history = History(law, nodes, regimes)
    now = repaired = platform_age
    job = Exposure(history, slice(None), nodes, costs, lambda: now, equal_chunks=True)
    done, fruitless = 1e-9 * work, 0

    for failure, node in chain(failures, [(inf, 0)]):
        if failure >= repaired:
            if failure - now > costs.checkpoint:  # or no plan could save anything
                for chunk in chunks(job, work):
                    chunk = min(chunk, work)
                    if now + chunk + costs.checkpoint > failure:
                        break
                    now += chunk + costs.checkpoint
                    work, fruitless = work - chunk, 0
                    if work <= done:
                        return min(now, until) - platform_age
            if failure >= until:
                break
            if (fruitless := fruitless + 1) > _MAX_FRUITLESS_FAILURES:
                raise ValueError(
                    f"the job saved no work over {_MAX_FRUITLESS_FAILURES} failures in a row: "
                    "its MTBF is too short for it ever to end"
                )
            repaired = failure + costs.downtime
            now = repaired + costs.recovery
        history.record(failure, node)
    return until - platform_age
