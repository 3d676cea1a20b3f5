"""Rigid replay against replay with feedback, as the policy and the machine change."""

from pathlib import Path

import numpy as np

from noctule import InputError, read_workload
from noctule.analysis import legend, load_results, plot_submissions, time_axis
from noctule.campaign import Study
from noctule.metrics import metric

RECIPE = Path(__file__).parents[2] / "workloads" / "users.toml"
REPLAYS = {"rigid": "off", "a0": 0, "a60": "60m"}
FIGURES = ["makespan", "mean_wait", "mean_lateness", "relative_lateness", "additional_lateness"]


def cases(nodes):
    return {
        "EASY": {},
        "FCFS": {"policy": "fcfs"},
        "Half speed": {"speed": 0.5},
        "Double speed": {"speed": 2},
        "Twice the nodes": {"nodes": 2 * nodes},
    }


def plot_bars(ax, results, metric):
    """A group for each case, with a bar for each replay."""
    table = results.pivot_table(metric, "case", "feedback", sort=False, dropna=False)
    at = np.arange(len(table))
    for number, replay in enumerate(REPLAYS):
        ax.bar(at + (number - 1) * 0.27, table[replay], 0.27, label=replay, color=f"C{number}")
    ax.set_xticks(at, table.index)
    ax.grid(visible=False, axis="x")


def main(study):
    source = study.args.log or RECIPE
    common = {"workload": source} | ({"until": "10d"} if study.quick else {})
    log = read_workload(source)
    if log.nodes is None:
        raise InputError(
            f"{source}: does not give the size of the machine; "
            "write one that does with noctule workload convert --nodes N."
        )
    results = study.run(common, grid={"feedback": REPLAYS}, cases=cases(log.nodes), keep="runs")
    rigid = results["feedback"] == "rigid"
    results.loc[rigid, FIGURES[2:]] = 0, 1, 0

    page = study.page
    page.text(
        f"The workload is {log.name}, on {log.nodes:,} nodes. a0 makes each job a session, and "
        "a60 ends a session after 60 minutes without a submission. All cases but FCFS use EASY."
    )
    for warning in load_results(study.folder_of(results[~rigid].iloc[0])).warnings:
        page.warning(warning)
    page.heading("Waits and lateness")
    caption = "Where rigid replay builds a queue, users who react fall behind instead."
    with page.figure("feedback", caption, size=(9, 4.6), nrows=2, sharex=True) as (top, bottom):
        plot_bars(top, results.assign(hours=results["mean_wait"] / 3600), "hours")
        top.set(yscale="log", ylabel="Mean wait (hours)")
        legend(top)
        plot_bars(bottom, results, "mean_lateness")
        bottom.axhline(0, color="0.3", linewidth=0.8)
        time_axis(bottom, metric("mean_lateness").label, "y")
    page.table("lateness", results[["case", "feedback", *FIGURES]])

    page.heading("Submissions per day")
    replays = results[results["feedback"] == "a60"]
    caption = "The record, and each replay with sessions of 60 minutes."
    shape = {"size": (9, 9), "nrows": len(replays), "sharex": True, "sharey": True}
    with page.figure("submissions", caption, **shape) as axes:
        for ax, (_, row) in zip(axes, replays.iterrows(), strict=True):
            jobs = load_results(study.folder_of(row)).jobs
            recorded = {"Recorded": jobs["recorded_submission_time"]}
            plot_submissions(ax, recorded, {row["case"]: jobs["submission_time"]})
            ax.label_outer()


with Study(
    "Replay with feedback",
    "What rigid replay predicts, and what users who wait for their results would do.",
    log="A log with users and recorded waits. Default: the recipe workloads/users.toml.",
) as study:
    main(study)
