"""When is Young/Daly the wrong period? Other laws, chains of tasks, workflows and cascades."""

from itertools import product
from math import log
from pathlib import Path

import pandas as pd
from cascades import cascades
from other_laws import MTBF, other_laws

from noctule import fork_join, layered, read_chain, read_workflow
from noctule.campaign import Study
from noctule.theory import resilience as theory
from noctule.theory.resilience import Costs

DAY = 86400.0
STRATEGIES = "each-task", "each-iteration", "young-daly-average", "young-daly-minimum"
WORKFLOW_STRATEGIES = "min-exp", "check-more", "basic-check-more"
SHAPES = {"fork-join": fork_join, "layered": layered}
CHAIN = Path(__file__).resolve().parents[2] / "workloads" / "neuroscience-chain.csv"
# Du, Marchal, Pallez and Robert (2022): by the chance that an iteration fails.
PUBLISHED_SLOWDOWNS = {
    1e-3: (1.0715, 1.0069, 1.0084, 1.0009),
    1e-2: (1.0673, 1.0062, 1.0151, 1.0008),
    1e-1: (1.0532, 1.0295, 1.0389, 1.0237),
    10**-0.5: (1.0348, 1.1241, 1.0410, 1.1153),
    10**-0.1: (1.0000, 1.8274, 1.0359, 1.7989),
}


def iterations(page):
    chain, rows = theory.Chain(*read_chain(CHAIN)), []
    for risk, published in PUBLISHED_SLOWDOWNS.items():
        mtbf = -sum(chain.lengths) / log(1 - risk)
        best = theory.optimal_pattern(chain, mtbf, downtime=5)
        tasks = ", ".join(str(place % len(chain) + 1) for place in best.checkpointed)
        row = {"failure_chance": f"{risk:.3g}", "optimum": best.slowdown, "tasks": tasks}
        row["iterations"] = best.iterations
        for name, theirs in zip(STRATEGIES, published, strict=True):
            ours = theory.simple_pattern(name, chain, mtbf, downtime=5).slowdown / best.slowdown
            row |= {name: ours, f"{name}, published": theirs}
        rows.append(row)
    page.heading("An iterative application")
    caption = (
        "The optimal slowdown and its checkpoints, by the chance that an iteration fails. For each "
        "simple strategy, its slowdown over the optimal one: ours is exact, the published a mean."
    )
    page.table("iterative", pd.DataFrame(rows), caption, transpose=True)


def workflows(page, quick, file):
    width, runs = (500, 5) if quick else (12_500, 50)
    graphs = {name: shape(width, 4, DAY) for name, shape in SHAPES.items()}
    if file:
        graphs[Path(file).name] = theory.Workflow(*read_workflow(file))
    rows = []
    for (name, graph), strategy in product(graphs.items(), WORKFLOW_STRATEGIES):
        found = theory.simulate_workflow(graph, strategy, 16_384, MTBF, Costs(60, 60), draws=runs)
        ratios = found.makespans / found.failure_free_makespan
        figures = int(found.chunks.sum()), ratios.mean(), ratios.std(ddof=1) / runs**0.5
        rows.append((name, strategy, *figures))
    columns = ["workflow", "strategy", "checkpoints", "over_failure_free", "standard_error"]
    page.heading("Workflows")
    caption = (
        f"Makespan over the failure-free one, on 16,384 processors, over {runs} draws. Each shape "
        f"has four stages of {width:,} tasks, which last 12 to 36 h."
    )
    page.table("workflows", pd.DataFrame(rows, columns=columns), caption)


with Study(
    "When is Young/Daly the wrong period?",
    "Checkpoints under other failure laws, in chains of tasks, in workflows and in cascades.",
    lanl="The LANL failure data of 1996-2005, to test for cascades.",
    workflow="A WfCommons file, to add to the generated workflows.",
    traces="Failure traces for each case of the cheap NEXT. Default: 50.",
    full_traces="The same for the full recurrence, which is far slower. Default: 3.",
) as study:
    args, quick = study.args, study.quick
    traces = study.count("traces", 3 if quick else 50)
    full_traces = study.count("full_traces", 1 if quick else 3)
    iterations(study.page)
    workflows(study.page, quick, args.workflow)
    cascades(study.page, args.lanl)
    other_laws(study.page, quick, max(traces, full_traces), full_traces)
