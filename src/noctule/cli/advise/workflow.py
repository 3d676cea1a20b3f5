"""`noctule advise workflow`."""

from noctule.cli.advise._costs import (
    CHECKPOINT_COST,
    DOWNTIME,
    NODE_MTBF,
    RECOVERY_COST,
    node_count,
)
from noctule.cli.options import (
    JSON,
    argument,
    option,
    switch,
    up_to,
)
from noctule.cli.output import print_json, print_table, say
from noctule.features.resilience.workflow_shapes import SHAPES
from noctule.formats.wfformat import read_workflow
from noctule.metrics.numbers import format_values
from noctule.model.errors import InputError, as_input_error
from noctule.model.units import format_duration
from noctule.plugin.settings import duration
from noctule.theory.resilience import Costs, Workflow, simulate_workflow
from noctule.theory.resilience.workflows import WORKFLOW_STRATEGIES


def command(
    workflow: str = argument("FILE|SHAPE", "WfCommons JSON, fork-join or layered."),
    nodes: int = option("N", "The size of the machine. A task's processors are nodes.", node_count),
    mtbf: float = NODE_MTBF,
    checkpoint_cost: float = CHECKPOINT_COST,
    recovery_cost: float | None = RECOVERY_COST,
    downtime: float = DOWNTIME,
    width: int | None = option("N", "A shape's parallel tasks."),
    depth: int | None = option("N", "A shape's stages. Default: 1."),
    length: float | None = option("DURATION", "A shape's mean task length.", duration),
    spread: float | None = option("SHARE", "Lengths vary by this share of the mean. Default: 0.5."),
    draws: int = option("N", "Draws of the failures.", up_to(100_000, least=2), "50"),
    seed: int = option("N", "Of the shape and the failures.", default="0"),
    one_plus_log: bool = switch("Multiply by 1 + ln D, not max(1, ln D)."),
    json: bool = JSON,
) -> None:
    """How often should the tasks of a workflow checkpoint? Simulates three strategies."""
    costs = Costs(
        checkpoint_cost, checkpoint_cost if recovery_cost is None else recovery_cost, downtime
    )
    machine = nodes, mtbf, costs
    if shape := SHAPES.get(workflow.lower()):
        if width is None or length is None:
            raise InputError(f"to generate a {workflow} workflow, give --width and --length.")
        sizes = width, 1 if depth is None else depth, length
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
    times = (
        format_values([row[key] for row in figures.values()], "s")
        for key in ("mean_makespan", "standard_error")
    )
    rows = [
        (name, f"{row['checkpoints']:,}", mean, error, f"{row['over_failure_free']:.4f}")
        for (name, row), mean, error in zip(figures.items(), *times, strict=True)
    ]
    header = "Strategy", "Checkpoints", "Mean makespan", "Standard error", "Over failure-free"
    print_table(rows, header)
