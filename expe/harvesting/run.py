"""Harvesting under feedback control: identify the simulated server, then test controllers."""

import tomllib
from pathlib import Path

from matplotlib.ticker import PercentFormatter

from noctule import Workload
from noctule.analysis import legend, load_results, time_axis
from noctule.campaign import Study
from noctule.metrics import Metric
from noctule.theory.control import Pid, Plant, fit_steady, pid_gains, respond

SERVER = {"nodes": 100, "pfs_bandwidth": "149MB/s", "io_trace": 0}
TOTALS = {**SERVER, "harvest_trace": 0}
IDLE = {**TOTALS, "workload": Workload([], name="no normal job")}
JOBS = tomllib.loads((Path(__file__).parents[2] / "workloads/harvest.toml").read_text("utf-8"))
PUBLISHED_GAIN = 0.179
LOOP = [f"server_load_{name}" for name in ("mean", "above", "overshoot", "precision")]
SHARES = [f"harvest_{kind}_share" for kind in ("useful", "killed", "idle")]


def identify(study):
    tasks = [10, 20, 30] if study.quick else [1, 10, 20, 30, 40, 50]
    sizes = [50e6, 100e6] if study.quick else [25e6, 50e6, 75e6, 100e6]
    end = "12m" if study.quick else "1h"
    common = {**IDLE, "harvest_until": end, "window": f"6m,{end}"}
    rows = study.run(common, grid={"harvest": tasks, "harvest_write": sizes}, name="identification")
    u, y, f = (
        rows[key].astype(float).tolist() for key in ("harvest", "server_load_mean", "harvest_write")
    )
    fit = fit_steady(u, y, f)
    plant = Plant(fit.gain)
    gains = pid_gains(plant)

    study.page.heading("Identification")
    study.page.facts(
        {
            "Steady load per task of 100 MB": f"{fit.gain:.4f} ± {fit.error:.4f}",
            "Published": PUBLISHED_GAIN,
            "R squared": round(fit.r_squared, 3),
            "Kp, Ki": f"{gains.kp:.3f}, {gains.ki:.3f}",
        }
    )
    caption = "The measured loads beside the fit, and the response that is predicted from no load."
    with study.page.figure("identification", caption, ncols=2) as (steady, response):
        for at, (size, own) in enumerate(rows.groupby("harvest_write")):
            look, ends = f"C{at}", [0, tasks[-1]]
            steady.plot(
                own["harvest"], own["server_load_mean"], f"{look}o", label=f"{size / 1e6:g} MB"
            )
            steady.plot(ends, [fit.load(count, size) for count in ends], look, linewidth=1)
        steady.set(xlabel="Tasks a period", ylabel="Load", ylim=(0, 1.1 * max(y)))
        for name, delay in ("Linear model", 0), ("With the delay", 1):
            loads = respond(Pid(gains), Plant(fit.gain, delay=delay)).loads
            response.plot(loads[:41], marker=".", label=name)
        response.axhline(3, color="black", linestyle="--", linewidth=1, label="Reference")
        response.set(xlabel="Period", ylabel="Load", xlim=(0, 40), ylim=(0, None))
        steady.legend()
        response.legend()
    study.page.table(
        "measures", rows[["harvest", "harvest_write", "server_load_mean"]], folded=True
    )
    return fit.gain


def controllers(gain, *names):
    """Cases that are tuned once, for 100 MB and 30 s, whatever the tasks then do."""
    tuned = {"harvest_plant": gain}
    known = {
        "P": {"harvest": "p", **tuned},
        "PI": {"harvest": "pi", **tuned},
        "PID": {"harvest": "pid", "harvest_pole": 0.3, **tuned},
        "Model-free": {"harvest": "model-free"},
        "Adaptive PI": {"harvest": "adaptive-pi", **tuned},
        "Tap": {"harvest": "tap"},
    }
    return {name: known[name] for name in names or known}


def step(study, gain):
    start, end, until = (600, 900, 1500) if study.quick else (1200, 2400, 3600)
    common = {**IDLE, "harvest_until": until, "harvest_outside": (5, start, end)}
    cases = controllers(gain, "PI", "Model-free", "Adaptive PI", "Tap")
    rows = study.run(common, cases=cases, name="step", keep="runs")

    study.page.heading("An outside load")
    caption = "Others keep 5 of the server's 8 threads busy in the shaded stretch."
    with study.page.figure("step", caption, size=(9, 4.8), nrows=2, sharex=True) as (load, tasks):
        for row in rows.itertuples():
            history = load_results(study.folder_of(row)).table("harvest")
            load.plot(history["time"], history["load"], linewidth=1, label=row.case)
            if row.case != "Tap":  # its batches of 100 would flatten the others
                tasks.plot(history["time"], history["submitted"], linewidth=1)
        load.axhline(3, color="black", linestyle="--", linewidth=1, label="Reference")
        for ax in load, tasks:
            ax.axvspan(start, end, color="#eef0f3", zorder=0)
        load.set(ylabel="Server load", ylim=(0, 8.2), xlim=(0, until))
        tasks.set(ylabel="Tasks submitted a period", ylim=(0, None))
        time_axis(tasks)
        legend(load)
    study.page.table("step", rows[["case", *LOOP, "harvest_tasks_done"]])


def against_idle_time(ax, rows, metric, labels, **style):
    """One line of a share against the idle one, whose points are named by a column."""
    for row in rows.to_dict("records"):
        offset = (16, -4) if row[labels] == "dynamic" else (4, 4)  # it lies close to 7
        place = row["harvest_idle_share"], row[metric]
        ax.annotate(row[labels], place, xytext=offset, textcoords="offset points")
    ax.plot(rows["harvest_idle_share"], rows[metric], marker="o", **style)
    ax.set_xlabel("Idle node time")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))


def trade_off(study, gain):
    references = [1, 4] if study.quick else [0.5, 1, 2, 3, 4, 5, 6, 7, "dynamic"]
    pi = controllers(gain, "PI")["PI"]
    cases = {
        "No task": {"harvest": 0},
        **{f"{r}": {**pi, "harvest_reference": r} for r in references},
    }
    common = {**TOTALS, "workload": {**JOBS, "jobs": 12 if study.quick else 300}}
    rows = study.run(common, cases=cases, name="trade-off")

    study.page.heading("Idle time against I/O overhead")
    caption = "The PI controller among normal jobs. Each point is labelled with its reference."
    with study.page.figure("trade-off", caption, size=(7, 3.4)) as ax:
        for _, own in rows.groupby(rows["case"] == "dynamic"):
            against_idle_time(ax, own, "io_overhead", "case", color="C0")
        ax.set_ylabel("I/O overhead of normal jobs")
    table = rows[["case", *SHARES, "io_overhead", "server_load_mean", "harvest_tasks_done"]]
    study.page.table("trade-off", table.rename(columns={"case": "reference"}))


def reuse(study, gain):
    bags = [(100, 30), (50, 30), (200, 30), (400, 30), (100, 10), (100, 60), (100, 120)]
    cases = {
        f"{name}; {mb} MB, {seconds} s": {**own, "harvest_write": mb * 1e6, "harvest_task": seconds}
        for mb, seconds in (bags[::3] if study.quick else bags)
        for name, own in controllers(gain, "PI", "Model-free", "Adaptive PI").items()
    }
    common = {**IDLE, "harvest_until": "10m" if study.quick else "2h"}
    rows = study.run(common, cases=cases, name="reuse", keep="runs")
    rows[["controller", "tasks"]] = rows["case"].str.split("; ", expand=True)
    histories = [load_results(study.folder_of(row)).table("harvest") for row in rows.itertuples()]
    rows["rise"] = [history["time"][history["load"] >= 0.95 * 3].min() for history in histories]

    study.page.heading("One tuning for other tasks")
    study.page.text(
        "The load of bursts never stays within 5% of its reference, so rapidity has no value on "
        "this plant. The rise is the time at which the load first comes within 5%."
    )
    caption = "The mean absolute error, with the gains for 100 MB and 30 s."
    with study.page.figure("reuse", caption, size=(9, 3)) as ax:
        errors = rows.pivot_table("server_load_precision", "tasks", "controller", sort=False)
        errors.plot.bar(ax=ax, rot=0, xlabel="", ylabel="Mean error of the load", legend=False)
        legend(ax)
    table = rows[["tasks", "controller", "rise", *LOOP]]
    study.page.table("reuse", table, columns={"rise": Metric("Rise", "s")})


def baseline(study, gain):
    cases = controllers(gain, *["Tap", "PI"] * study.quick)
    for k, band in (1, 0), (1, 1), (0.5, 1):
        own = {"harvest": "integral", "harvest_gains": k, "harvest_dead_band": band}
        cases[f"Integral, K = {k}{', dead band' * band}"] = own
    common = {**IDLE, "harvest_until": "10m" if study.quick else "1h"}
    seeds = {"seed": list(range(1 if study.quick else 5))}
    rows = study.run(common, grid=seeds, cases=cases, name="baseline")
    study.page.heading("Against the tap")
    caption = (
        "Means over the seeds. No normal job runs. Published, for the tap and for an integral "
        "controller: 80.49% and 25.93% of the time above the reference, and 63.7% and 17.4% of "
        "the nodes in use. They come from one short run, so they check an order and no value."
    )
    shown = [*LOOP, "harvest_useful_share", "harvest_tasks_done"]
    table = rows.groupby("case", sort=False)[shown].mean().reset_index()
    study.page.table("baseline", table, caption)


def horizon(study):
    horizons = [0, 240] if study.quick else [0, 30, 60, 120, 180, 240, 480]
    jobs = {**JOBS, "jobs": 50 if study.quick else 400, "load": 0.8, "profile": {"type": "delay"}}
    jobs["limits"] = {"rule": "exact"}
    common = {**TOTALS, "workload": jobs, "policy": "conservative"}
    common |= {"harvest_task": 120, "harvest_write": "10MB"}
    grid = {"harvest": ["fill", "fill-pi"], "harvest_horizon": horizons}
    rows = study.run(common, grid=grid, name="horizon")

    study.page.heading("Killed against idle time")
    caption = (
        "Tasks of 120 s among jobs whose limits are exact, under conservative backfilling. Each "
        "point is labelled with its horizon in seconds. No horizon foresees a job that starts as "
        "it arrives."
    )
    with study.page.figure("horizon", caption, size=(7, 3.4)) as ax:
        for name, own in rows.groupby("harvest"):
            against_idle_time(ax, own, "harvest_killed_share", "harvest_horizon", label=name)
        ax.set(ylabel="Killed node time", ylim=(0, None))
        legend(ax)
    study.page.table("horizon", rows[["harvest", "harvest_horizon", *SHARES, "harvest_tasks_done"]])


with Study(
    "Harvesting idle nodes under feedback control",
    "100 nodes and a server of 149 MB/s and 8 threads; tasks work for 30 s, then write 100 MB.",
) as study:
    gain = identify(study)
    for experiment in step, trade_off, reuse, baseline:
        experiment(study, gain)
    horizon(study)
