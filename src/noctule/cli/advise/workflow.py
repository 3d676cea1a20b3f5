"""`noctule advise workflow`."""

from typing import Annotated

import typer

from noctule.cli.advise._costs import CheckpointCost, Downtime, NodeMtbf, RecoveryCost, cost_seconds
from noctule.cli.options import Json, seconds
from noctule.cli.output import print_json, print_table, say
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import format_duration


def command(
    workflow: Annotated[
        str, typer.Argument(metavar="FILE|SHAPE", help="WfCommons JSON, fork-join or layered.")
    ],
    nodes: Annotated[
        int,
        typer.Option(
            min=1,
            max=10**9,
            metavar="N",
            help="The size of the machine. A task's processors are nodes.",
        ),
    ],
    mtbf: NodeMtbf,
    checkpoint_cost: CheckpointCost,
    recovery_cost: RecoveryCost = None,
    downtime: Downtime = "0",
    width: Annotated[int | None, typer.Option(help="A shape's parallel tasks.")] = None,
    depth: Annotated[int | None, typer.Option(help="A shape's stages. Default: 1.")] = None,
    length: Annotated[
        str | None, typer.Option(metavar="DURATION", help="A shape's mean task length.")
    ] = None,
    spread: Annotated[
        float | None, typer.Option(help="Lengths vary by this share of the mean. Default: 0.5.")
    ] = None,
    draws: Annotated[int, typer.Option(min=2, max=100_000, help="Draws of the failures.")] = 50,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    one_plus_log: Annotated[
        bool, typer.Option("--one-plus-log", help="Multiply by 1 + ln D, not max(1, ln D).")
    ] = False,
    json: Json = False,
) -> None:
    """How often should the tasks of a workflow checkpoint? Simulates three strategies."""
    from noctule.features.resilience.task_files import read_workflow
    from noctule.generators.workflows import SHAPES
    from noctule.theory.resilience import Costs, Workflow, simulate_workflow
    from noctule.theory.resilience.workflows import WORKFLOW_STRATEGIES

    costs = Costs(*cost_seconds(checkpoint_cost, recovery_cost, downtime))
    machine = nodes, seconds("--mtbf", mtbf), costs
    if shape := SHAPES.get(workflow.lower()):
        if width is None or length is None:
            raise InputError(f"to generate a {workflow} workflow, give --width and --length.")
        sizes = width, 1 if depth is None else depth, seconds("--length", length)
        graph = shape(*sizes, spread=0.5 if spread is None else spread, seed=seed)
    elif any(flag is not None for flag in (width, depth, length, spread)):
        raise InputError(
            f"--width, --depth, --length and --spread describe a shape ({', '.join(SHAPES)}), "
            f"and {workflow!r} is none; leave them out for a file."
        )
    else:
        graph = Workflow(*read_workflow(workflow))
    with as_input_error(workflow):
        results = {
            name: simulate_workflow(
                graph, name, *machine, draws=draws, seed=seed, one_plus_log=one_plus_log
            )
            for name in WORKFLOW_STRATEGIES
        }
    base = results["min-exp"].failure_free_makespan
    if not base:
        raise InputError(f"{workflow}: every task has a run time of 0; give their lengths.")
    figures = {
        name: {
            "checkpoints": int(result.chunks.sum()),
            "mean_makespan": float(result.makespans.mean()),
            "standard_error": float(result.makespans.std(ddof=1)) / draws**0.5,
            "over_failure_free": float(result.makespans.mean()) / base,
        }
        for name, result in results.items()
    }
    if json:
        return print_json(
            {"tasks": len(graph), "failure_free_makespan": base, "strategies": figures}
        )
    say(f"{len(graph):,} tasks take {format_duration(base)} with no failure or checkpoint.")
    rows = [
        (
            *(name, f"{row['checkpoints']:,}", format_duration(row["mean_makespan"])),
            *(format_duration(row["standard_error"]), f"{row['over_failure_free']:.4f}"),
        )
        for name, row in figures.items()
    ]
    header = "Strategy", "Checkpoints", "Mean makespan", "Standard error", "Over failure-free"
    print_table(rows, header)
