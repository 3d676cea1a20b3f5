"""Speculative requests: what they cost to learn, and what they do to a batch scheduler."""

from pathlib import Path

import numpy as np
import pandas as pd
from held_dates import CASES as AUTHORS
from held_dates import utilizations
from losses import losses, plot_losses, slant_costs, true_laws

from noctule import read_run_times
from noctule.analysis import legend
from noctule.campaign import Study, means, paired
from noctule.metrics import Metric
from noctule.theory.reservations import Law

RECIPES = Path(__file__).parents[2] / "workloads"
BASELINE = "NEURO, 10 runs"
SPECULATIVE = {"requests": "speculative", "past_runs": 100}
BACKFILLING = {"speculative_backfilling": True}
SAVING = {"request_checkpoints": "optional", "request_checkpoint_cost": "5m"}
CASES = {
    "Own limit": {"requests": "limit"},
    "Longest, 10 runs": {"requests": "longest", "past_runs": 10},
    BASELINE: {"requests": "neuro", "past_runs": 10},
    "Speculative, 10 runs": SPECULATIVE | {"past_runs": 10},
    "Speculative, 100 runs": SPECULATIVE,
    "The same, backfilled": SPECULATIVE | BACKFILLING,
    "The same, with checkpoints": SPECULATIVE | BACKFILLING | SAVING,
    "Own limit, backfilled": {"past_runs": 100} | BACKFILLING,
}
SLANT_CASES = {
    "NEURO": {"requests": "neuro", "request_checkpoints": "all"},
    "No checkpoint": {"requests": "speculative"},
    "ALL-CKPT": {"requests": "speculative", "request_checkpoints": "all"},
    "MEM-ALL-CKPT": {"requests": "speculative", "request_checkpoints": "memory"},
}
METRICS = ["useful_utilization", "mean_stretch", "mean_response", "utilization"]
COLUMNS = {
    "loss": Metric("Loss", "share"),
    "standard_error": Metric("Standard error", "share"),
    "published": Metric("Published", "share"),
    "relative": Metric("Change", "share"),
    "workload.load": Metric("Load"),
}


def learning(study, rng):
    page, laws = study.page, true_laws()
    if study.args.runs:
        path = Path(study.args.runs)
        runs = read_run_times(path, study.args.user)
        laws["Measured run times"] = Law(runs).coarsened(2000), None
        page.text(
            f"The measured run times are the {len(runs):,} of {path.name}. "
            "noctule advise walltime tells which of its rows are left out."
        )
    counts, trials = ((10, 110), 4) if study.quick else ((10, 30, 60, 110, 510), 110)
    table = losses(laws, counts, trials, rng)
    page.heading("Loss against the number of past runs")
    caption = (
        f"How much more a learned sequence costs than the optimal one, at cloud prices: means over "
        f"{trials} trials. Crosses are the published means."
    )
    with page.figure("loss", caption, size=(9, 5.4), nrows=2, ncols=3, sharey=True) as axes:
        plot_losses(axes, table)
    page.table("published", table.dropna(), "Ours beside the published means.", columns=COLUMNS)
    page.table("losses", table, "Every law and fit.", columns=COLUMNS, folded=True)


def scheduling(study):
    page, days = study.page, "2d" if study.quick else "14d"
    common = {"workload": RECIPES / "stochastic.toml", "workload.duration": days}
    grid = {"workload.load": [0.6, 1.0], "seed": list(range(1 if study.quick else 10))}
    results = study.run(common | {"window": f"0,{days}"}, grid=grid, cases=CASES, name="six")
    page.heading("Six applications under EASY")
    page.text(
        f"Jobs arrive for {days} on 64 nodes. Utilization covers that time, and every job is "
        "followed to its end. Below saturation all work gets done, so only the load of 1 can tell "
        "strategies apart by useful utilization. Published, on traces that we do not have: stretch "
        "better by 25% from 10 past runs, and utilization by 25% from 100."
    )
    by = ["workload.load", "case"]
    summary = means(results, METRICS[:2], by)
    caption = "Means over the seeds, with 95% intervals."
    with page.figure("strategies", caption, size=(9, 5), nrows=2, ncols=2, sharey=True) as axes:
        panels = summary.groupby(["workload.load", "metric"], sort=False)
        for ax, ((load, metric), rows) in zip(axes.flat, panels, strict=True):
            ax.barh(rows["case"], rows["mean"], 0.7, xerr=(rows["high"] - rows["mean"]).fillna(0))
            ax.set(title=f"{metric.replace('_', ' ').capitalize()}, load {load}")
            ax.grid(visible=False, axis="y")
        axes[0, 0].invert_yaxis()
    page.table("strategies", results.groupby(by, sort=False)[METRICS].mean().reset_index())
    changes = paired(results, METRICS[:3], {"case": BASELINE}, by[0])
    caption = f"Each strategy less {BASELINE}, seed by seed, with 95% intervals."
    page.table("against_neuro", changes, caption, columns=COLUMNS, folded=True)


def held_dates(study):
    page, draws = study.page, 1 if study.quick else 10
    table = pd.DataFrame({policy: utilizations(policy, draws) for policy in ("easy", "batches")})
    table["authors_code"] = [published for _, published in AUTHORS.values()]
    page.heading("Under the authors' scheduler")
    caption = (
        "Useful utilization of 100 jobs of the whole machine. The authors' scheduler holds its "
        "dates, so a long request wastes nodes. Under EASY it is free."
    )
    page.table("regimes", table.reset_index(names="case"), caption)

    days = "1d" if study.quick else "14d"
    common = {"workload": RECIPES / "stochastic.toml", "workload.duration": days}
    common |= {"window": f"0,{days}", "policy": "batches"}
    cloud = {"request_cost": "cloud"}
    cases = {name: CASES[name] for name in ("Own limit", BASELINE)} | {
        name: CASES[name] | cloud
        for name in ("Speculative, 10 runs", "Speculative, 100 runs", "The same, backfilled")
    }
    grid = {"workload.load": [1.0] if study.quick else [0.6, 1.0]}
    grid["seed"] = list(range(1 if study.quick else 3))
    results = study.run(common, grid=grid, cases=cases, name="six-batches")
    table = results.groupby(["workload.load", "case"], sort=False)[METRICS].mean().reset_index()
    page.table("six_batches", table, "The six applications, at cloud prices.", columns=COLUMNS)


def slant(study, rng):
    page = study.page
    counts, trials = ((5, 50), 4) if study.quick else ((5, 10, 20, 50), 200)
    table = slant_costs(counts, trials, rng)
    page.heading("SLANT with checkpoints, against NEURO")
    caption = (
        f"The time that a job books over the time that it needs: means over {trials} trials. "
        "Published: with checkpoints, 5 past runs do about as well as 50."
    )
    with page.figure("slant", caption, size=(9, 3)) as ax:
        for name, rows in table.groupby("strategy", sort=False):
            ax.plot(rows["runs"], rows["booked_over_needed"], marker="o", label=name)
        ax.set(xlabel="Past runs", ylabel="Booked over needed", xticks=counts, ylim=(1, None))
        legend(ax)
    page.table("slant", table, "The same as a table.", folded=True)
    common = {"workload": RECIPES / "slant.toml", "past_runs": 10}
    common |= {"workload.duration": "1d"} if study.quick else {}
    seeds = {"seed": list(range(1 if study.quick else 10))}
    results = study.run(common, grid=seeds, cases=SLANT_CASES, name="slant")
    table = results.groupby("case", sort=False)[METRICS].mean().reset_index()
    page.table("slant_scheduled", table, "SLANT jobs under EASY, from 10 past runs.")


with Study(
    "Speculative requests",
    "What it costs to learn a law of run times, and what the requests do to a batch scheduler.",
    runs="A file of real run times, in any form that noctule advise walltime reads.",
    user="Keep this user's rows of that file.",
) as study:
    learning(study, np.random.default_rng(0))
    scheduling(study)
    held_dates(study)
    slant(study, np.random.default_rng(1))
