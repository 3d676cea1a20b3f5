"""Checkpoints that compete for the file system, under failures and a cap, with users who react."""

from pathlib import Path

from noctule.campaign import Study, means, paired, plot_means

HERE = Path(__file__).parent
COMMON = {
    "workload": HERE.parents[1] / "workloads" / "users.toml",
    "platform": HERE / "platform.xml",  # 64 nodes of 1 GB/s, on a file system of 2 GB/s
    "failures": "exponential:platform=4h",
    "downtime": "10m",
    "checkpoint_volume": "32GB",
    "io": "fair-share",
    "io_limit_factor": 10,  # no job should die because others slowed its checkpoints
    "io_trace": 0,
}
REACTING, CAPPED = {"feedback": "60m"}, {"power_cap": "80%", "fluid_share": "random"}
BUSY = {"io_pressure": 0.4}
CASES = {
    "Failures alone": {},
    "And other I/O": BUSY,
    "And a power cap": BUSY | CAPPED,
    "And users who react": BUSY | CAPPED | REACTING,
}
PERIODS = {"15m": "15m", "30m": "30m", "1h": "1h", "2h": "2h", "4h": "4h", "Y/D": "young-daly"}
METRICS = ["area_weighted_response", "checkpoint_share", "failure_loss_share", "makespan"]
METRICS += ["mean_response", "energy_joules"]

with Study(
    "Checkpoints in a busy machine",
    "What a checkpoint period costs as the simulation takes in I/O, a power cap and its users.",
) as study:
    periods = {name: PERIODS[name] for name in ("15m", "Y/D")} if study.quick else PERIODS
    grid = {"checkpoint": periods, "seed": range(2 if study.quick else 10)}
    weeks = {"workload.duration": "2d" if study.quick else "3w"}
    results = study.run(COMMON | weeks, grid=grid, cases=CASES)

    page = study.page
    page.text(
        "Each case adds one thing to the one before. Y/D is the period of Young and Daly, which "
        "depends on the job's size. Bars are 95% intervals over the seeds."
    )
    caption = "The same periods, in four models of one machine."
    with page.figure("combined", caption, size=(9, 6), nrows=2, ncols=2) as axes:
        for ax, metric in zip(axes.flat, METRICS, strict=False):
            plot_means(results, "checkpoint", metric, ax, by="case")
        for ax in axes.flat[[0, 2, 3]]:
            ax.get_legend().remove()
    page.table("means", means(results, METRICS, by=["case", "checkpoint"]), folded=True)
    against = paired(results, METRICS[0], {"checkpoint": "Y/D"}, by=["case"])
    page.table("against-young-daly", against, "Each period less Young and Daly's, seed by seed.")
