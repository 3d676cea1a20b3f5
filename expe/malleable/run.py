"""Posner, Hupfeld and Finnerty's malleable jobs, against a correct EASY."""

from pathlib import Path

import pandas as pd

from noctule.analysis import legend
from noctule.campaign import Study

FIRST_FIT = {"policy": str(Path(__file__).parents[2] / "schedulers" / "first_fit.py")}
EASY = {"policy": "easy", "predictor": "perfect"}
BASELINE = "Rigid, EASY"
SHARES = 0.2, 0.5, 1.0
FIGURES = ["makespan", "mean_wait", "mean_run", "utilization"]
PUBLISHED = {
    "Rigid, first fit": (2_683_337, 43_610, 3_353.69, 0.9655),
    BASELINE: (3_011_532, 205_125, 3_353.69, 0.8602),
    "min 20%, first fit": (2_679_629, 42_151, 4_109, 0.9595),
    "min 50%, first fit": (2_633_824, 17_946, 5_200, 0.9671),
    "min 100%, first fit": (2_606_664, 6_071, 7_316, 0.9655),
    "average 100%, first fit": (2_606_566, 6_076, 7_343, 0.9655),
    "pref 100%, first fit": (2_605_344, 5_585, 7_429, 0.9634),
}


def cases(duration):
    def case(policy, share, rule="off"):
        recipe = {"kind": "malleable", "duration": duration, "share": share}
        return policy | {"workload": recipe, "elastic": rule}

    found = {"Rigid, first fit": case(FIRST_FIT, 0), BASELINE: case(EASY, 0)}
    for name, policy in ("first fit", FIRST_FIT), ("EASY", EASY):
        found |= {f"min {share:.0%}, {name}": case(policy, share, "min") for share in SHARES}
        for rule in "average", "pref", "moldable":
            found[f"{rule} 100%, {name}"] = case(policy, 1.0, rule)
    return found


def main(study):
    every = cases("1d" if study.quick else "30d")
    seeds = range(study.count("seeds", 1 if study.quick else 10))
    results = study.run(grid={"seed": list(seeds)}, cases=every)
    results["mean_run"] = results["mean_response"] - results["mean_wait"]
    ours = results.groupby("case")[[*FIGURES, "mean_response"]].mean().loc[list(every)]
    for name in "makespan", "mean_response":
        ours[f"{name}_over_easy"] = ours[name] / ours.loc[BASELINE, name]
    published = pd.DataFrame.from_dict(PUBLISHED, orient="index", columns=FIGURES)

    page = study.page
    page.text(
        f"Means over {len(seeds)} workloads. A share is that of the malleable jobs. The authors' "
        "EASY estimates a run in flops, so their rows under it are far from those of a correct one."
    )
    caption = "Malleable jobs run for longer, on fewer nodes, and wait much less."
    with page.figure("response", caption, size=(9, 5)) as ax:
        hours = ours[::-1] / 3600
        ax.barh(hours.index, hours["mean_wait"], label="Wait")
        ax.barh(hours.index, hours["mean_run"], left=hours["mean_wait"], label="Run")
        theirs = (published["mean_wait"] + published["mean_run"]).drop(BASELINE) / 3600
        ax.plot(theirs, theirs.index, "kd", label="Published")
        ax.set_xlabel("Mean response (hours)")
        ax.grid(visible=False, axis="y")
        legend(ax)
    page.table("rows", ours.join(published.add_prefix("published_")).reset_index())


with Study(
    "Malleable jobs",
    "What is gained when the scheduler may change the size of running jobs.",
    seeds="How many workloads to draw. Default: 10.",
) as study:
    main(study)
