"""`noctule advise chain`."""

from pathlib import Path
from typing import Annotated

import typer

from noctule.cli.advise._costs import Downtime, JobNodes, NodeMtbf
from noctule.cli.options import Json, seconds
from noctule.cli.output import print_json, print_table, say
from noctule.model.errors import as_input_error
from noctule.model.units import format_duration


def command(
    tasks: Annotated[Path, typer.Argument(help="A table of length,checkpoint,recovery.")],
    mtbf: NodeMtbf,
    nodes: JobNodes = 1,
    downtime: Downtime = "0",
    iterative: Annotated[
        bool, typer.Option("--iterative", help="The chain repeats without end.")
    ] = False,
    json: Json = False,
) -> None:
    """After which tasks of a chain should a job checkpoint against failures?

    Tasks and iterations are numbered from 1.
    """
    from noctule.features.resilience.task_files import read_chain
    from noctule.theory.resilience import Chain, optimal_pattern, plan_chain, simple_pattern
    from noctule.theory.resilience.chains import STRATEGIES

    failures = seconds("--mtbf", mtbf) / nodes, seconds("--downtime", downtime)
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
