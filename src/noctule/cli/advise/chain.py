"""`noctule advise chain`."""

from pathlib import Path

from noctule.cli.advise._costs import (
    DOWNTIME,
    NODE_MTBF,
    node_count,
)
from noctule.cli.options import (
    JSON,
    argument,
    option,
    switch,
)
from noctule.cli.output import print_json, print_table, say
from noctule.features.resilience.task_files import read_chain
from noctule.model.errors import as_input_error
from noctule.model.units import format_duration
from noctule.theory.resilience import Chain, optimal_pattern, plan_chain, simple_pattern
from noctule.theory.resilience.chains import STRATEGIES


def command(
    tasks: Path = argument("TASKS", "A table of length,checkpoint,recovery."),
    mtbf: float = NODE_MTBF,
    nodes: int = option("N", "The job's nodes.", node_count, "1"),
    downtime: float = DOWNTIME,
    iterative: bool = switch("The chain repeats without end."),
    json: bool = JSON,
) -> None:
    """After which tasks of a chain should a job checkpoint against failures?

    Tasks and iterations are numbered from 1.
    """
    failures = mtbf / nodes, downtime
    with as_input_error(tasks):
        chain = Chain(*read_chain(tasks))
        if not iterative:
            plan = plan_chain(chain, *failures)
            after, work = [task + 1 for task in plan.checkpointed], sum(chain.lengths)
            if json:
                once = {"checkpointed": after, "expected_time": plan.expected_time, "work": work}
                return print_json(once)
            say(f"Checkpoint after the tasks {', '.join(map(str, after))}.")
            return say(
                f"Expect {format_duration(plan.expected_time)} for {format_duration(work)} of "
                f"work: a slowdown of {plan.expected_time / work:.4f}."
            )
        patterns = {"optimal": optimal_pattern(chain, *failures)}
        patterns |= {name: simple_pattern(name, chain, *failures) for name in STRATEGIES}

    best, length = patterns["optimal"].slowdown, len(chain)
    places = {
        name: [(place // length + 1, place % length + 1) for place in pattern.checkpointed]
        for name, pattern in patterns.items()
    }
    if json:
        return print_json(
            {
                name: {
                    "slowdown": pattern.slowdown,
                    "iterations": pattern.iterations,
                    "checkpointed": [{"iteration": k, "task": t} for k, t in places[name]],
                }
                for name, pattern in patterns.items()
            }
        )
    rows = [
        (
            *(name, f"{p.slowdown:.6f}", f"{p.slowdown / best:.4f}", p.iterations),
            ", ".join(f"{t} of iteration {k}" if k > 1 else str(t) for k, t in places[name]),
        )
        for name, p in patterns.items()
    ]
    header = "Strategy", "Slowdown", "Over the optimum", "Iterations", "Checkpointed tasks"
    print_table(rows, header, left=(0, 4))
