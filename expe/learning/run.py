"""Does tuning, looking ahead or training beat EASY once wide jobs and long waits count?"""

from math import inf
from pathlib import Path

import pandas as pd

from noctule import InputError, read_workload
from noctule.campaign import Study, means, paired
from noctule.learn import Tuning
from noctule.metrics import Metric, metric

HERE = Path(__file__).parent
SIZES = {
    "narrow_wait": Metric("Wait, narrow jobs", "s", "lower"),
    "middling_wait": Metric("Wait, middling jobs", "s", "lower"),
    "wide_wait": Metric("Wait, wide jobs", "s", "lower"),
}
SLOWDOWN, RESPONSE, LONGEST = "mean_bounded_slowdown", "area_weighted_response", "max_wait"
METRICS = [SLOWDOWN, *SIZES, RESPONSE, LONGEST]
HEURISTICS = {
    "EASY": {},
    "EASY-SJBF": {"backfill_order": "spf"},
    **{order.upper(): {"order": order} for order in ("spf", "saf", "wfp3", "f1")},
}
LOOK_AHEAD = {  # both are cut down from their defaults, to save CPU
    "Portfolio": {"policy": "portfolio", "interval": "6h"},
    "Plan": {"policy": "plan", "depth": 4},
}
RANGES = {
    "length": {"low": 0.0, "high": 1.0},
    "width": {"low": -1.0, "high": 1.0},
    "age": {"low": 0.0, "high": 1.0},
}
AIMS = dict.fromkeys((SLOWDOWN, RESPONSE, LONGEST), "lower")
WINDOWS = 8


def tune(study, name, common, share, trials):
    """The exponents with the least slowdown, and those whose worst ratio to EASY is least."""
    common = common | {"policy": HERE / "score.py"}  # which is EASY until it is tuned
    tuning = Tuning(common, search=RANGES, objectives=AIMS, trials=trials, train=share)
    out = study.out / "campaigns" / f"{name}-tuning"
    tried = tuning.run(out, workers=study.args.workers, dask=study.args.dask).trials
    tried = tried.set_index("trial")
    ratios = (tried[list(AIMS)] / tried.loc["untuned", list(AIMS)]).drop("untuned")
    best = {"slowdown": ratios[SLOWDOWN].idxmin(), "all": ratios.max(axis=1).idxmin()}
    return {
        f"Tuned for {aim}": {"policy": common["policy"], **tried.loc[trial, list(RANGES)]}
        for aim, trial in best.items()
    }


def front(ratios):
    """The policies that no other matches on both columns and beats on one."""
    ranked = ratios.sort_values(list(ratios))
    costs = ranked.iloc[:, 1]
    return ranked[costs < costs.cummin().shift(fill_value=inf)]


def plot_front(ax, ratios, cost):
    ax.axhline(1, color="0.85", zorder=0)
    ax.axvline(1, color="0.85", zorder=0)
    best = front(ratios[[SLOWDOWN, cost]])
    ax.step(best[SLOWDOWN], best[cost], where="post", color="0.5", linewidth=1)
    for at, (name, row) in enumerate(ratios.iterrows()):
        look = {"color": f"C{at % len(HEURISTICS)}", "marker": "o^s"[at // len(HEURISTICS)]}
        ax.plot(row[SLOWDOWN], row[cost], linestyle="none", markersize=7, label=name, **look)
    ax.margins(0.08)


with Study(
    "Learnt schedulers, under metrics that do not flatter",
    "Heuristics, look-ahead, tuned scores and a trained agent, on jobs that none has seen.",
    logs="The logs, with commas between. Default: a workload of the Lublin-Feitelson model.",
    train="How many of each log's first jobs are for tuning. Default: 4,000.",
    test="How many of the next jobs are for the comparison. Default: 6,000.",
    trials="How many scores are tried on each log. Default: 40.",
    agent="A trained agent's file. Default: the one beside this script.",
) as study:
    page, args, quick = study.page, study.args, study.quick
    train = study.count("train", 100 if quick else 4000)
    test = study.count("test", 150 if quick else 6000)
    trials = study.count("trials", 2 if quick else 40)
    agent = Path(args.agent or HERE / "agent.json")
    recipe = {"kind": "lublin", "nodes": 256, "load": 0.8, "jobs": train + test}
    paths = map(Path, args.logs.split(",")) if args.logs else ()
    logs = {path.name.split(".")[0]: path for path in paths} or {"Lublin model": recipe}

    page.text(
        "Narrow jobs take up to 1/32 of the machine, and wide ones a quarter or more. A job "
        "with no request asks for its true run time. The agent's picks are binding, as in its "
        "training; it is also shown picking anew at each event, as all the others do."
    )
    fronts = {}
    for name, log in logs.items():
        jobs = read_workload(log).jobs
        if len(jobs) <= train:
            raise InputError(f"{name}: has only {len(jobs):,} jobs; give a lower --train.")
        cut, end = jobs[train].submit, jobs[: train + test][-1].submit + 1
        common = {"workload": log, "agents": [HERE / "wait_by_size.py"]}
        if any(job.walltime == inf for job in jobs):
            common["default_limit"] = "1x"
        share = (cut - 1 - jobs[0].submit) / (end - 1 - jobs[0].submit)
        tuned = tune(study, name, common | {"until": end}, share, trials)
        trained = {"Agent": {"policy": agent}, "Agent, anew": {"policy": agent, "binding": False}}
        cases = HEURISTICS | LOOK_AHEAD | tuned | trained
        held_out = common | {"since": cut, "until": end}
        results = study.run(held_out, cases=cases, split=(end - cut) / WINDOWS, name=name)

        figures = [key for key in METRICS if key in results or f"whole.{key}" in results]
        table = means(results, figures, by="case").pivot(index="case", columns="metric")["mean"]
        table = table.loc[list(cases), figures]
        fronts[name] = ratios = table / table.loc["EASY"]
        winners = ratios.index[(ratios.max(axis=1) <= 1) & (ratios.min(axis=1) < 1)]
        page.heading(name)
        page.text(f"Beats or equals EASY on every figure: {', '.join(winners) or 'none'}.")
        shown = table.rename_axis("policy").reset_index()
        page.table(f"{name}-policies", shown, columns=SIZES, mark_best=True)
        exponents = pd.DataFrame(tuned).T.drop(columns="policy").rename_axis("score").reset_index()
        caption = f"The exponents chosen among {trials}, on the first {train:,} jobs."
        page.table(f"{name}-exponents", exponents, caption, folded=True)
        differences = paired(results, [SLOWDOWN, RESPONSE], {"case": "EASY"})
        caption = "Differences from EASY, with 95% intervals over the windows of the replay."
        page.table(f"{name}-differences", differences, caption, folded=True)

    page.heading("The front")
    caption = (
        "Each figure is divided by EASY's, and towards the lower left is better. The line joins "
        "the policies that no other beats on both axes."
    )
    layout = {"size": (9, 5.4), "nrows": 2, "ncols": len(fronts), "squeeze": False, "sharex": "col"}
    with page.figure("front", caption, **layout) as axes:
        for column, (name, ratios) in zip(axes.T, fronts.items(), strict=True):
            column[0].set_title(name, parse_math=False)
            column[1].set_xlabel("Mean bounded slowdown,\nas a ratio to EASY")
            for ax, cost in zip(column, (RESPONSE, LONGEST), strict=True):
                plot_front(ax, ratios, cost)
        for ax, cost in zip(axes[:, 0], (RESPONSE, LONGEST), strict=True):
            ax.set_ylabel(f"{metric(cost).label},\nas a ratio to EASY")
        axes[0, 0].figure.legend(
            *axes[0, 0].get_legend_handles_labels(), loc="outside right center"
        )
