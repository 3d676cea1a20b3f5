"""What frequency scaling, shutdown and a power cap save, and what they cost."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.ticker import PercentFormatter
from real_measures import counters, dvfs

from noctule import InputError, read_workload
from noctule.campaign import Study
from noctule.generators import PowerStates, platform_xml
from noctule.metrics import Metric
from noctule.theory.energy import compare_models, synthetic_measures

PUBLISHED = {  # Da Costa's RMSE of power, duration and energy, on his real measures
    "Naive rand": (67.04, 0.32, 91.58),
    "Naive all app": (65.74, 0.32, 103.48),
    "Per server rand": (43.90, 0.30, 57.98),
    "Per server all app": (41.24, 0.30, 82.18),
    "Per app": (28.96, 0.30, 91.56),
    "Fluid": (28.96, 0.05, 36.98),
}
SLEEP, LEAST = {"shutdown": True}, {"dvfs": "least-energy"}
LEVERS = {
    "None": {"": {}},
    "Fixed frequency": {x: {"dvfs": f"fixed:{x}"} for x in ("0.9", "0.8", "0.7")},
    "Least energy": {
        **{f"within {bound}": LEAST | {"max_slowdown": bound} for bound in ("5%", "15%")},
        "unbounded": LEAST,
    },
    "Power cap": {cap: {"power_cap": cap} for cap in ("95%", "90%", "80%")},
    "Shutdown": {
        "after 1 h": SLEEP | {"shutdown_after": "1h"},
        "at break-even": SLEEP,
        "at once": SLEEP | {"shutdown_after": 0},
    },
    "Shutdown and least energy": {
        "within 15%": SLEEP | LEAST | {"max_slowdown": "15%"},
        "unbounded": SLEEP | LEAST,
    },
    "Shutdown and least energy, learned model": {
        "unbounded": SLEEP | LEAST | {"dvfs_model": "learned"}
    },
    "Shutdown and least energy, classical model": {
        "unbounded": SLEEP | LEAST | {"dvfs_model": "classical"}
    },
}
MARGINS = (0, 0.005, 0.01, 0.02, 0.03, 0.05)
COLUMNS = {
    "saved": Metric("Energy saved", "share", "higher"),
    "slower": Metric("Rise in mean response", "share", "lower"),
    "power_margin": Metric("Margin", "share"),
    "share_above": Metric("Share of time above the cap", "share"),
}


def models(study):
    errors = compare_models(synthetic_measures(repeats=2 if study.quick else 10))
    rows = [(name, *errors[name], *PUBLISHED[name]) for name in errors]
    kinds = ("power", "duration", "energy")
    columns = ["model", *(f"{of}_{kind}" for of in ("synthetic", "published") for kind in kinds)]
    study.page.heading("Six models of DVFS, on synthetic measures")
    caption = (
        "RMSE in watts, in units of the time at full speed, and in joules per second of such work. "
        "Our measures are SYNTHETIC: they follow the fluid model with 2% of noise, so it wins by "
        "construction. The published errors come from real runs, which are not available."
    )
    study.page.table("models", pd.DataFrame(rows, columns=columns), caption)


def real(study):
    given, shared = study.args.measures, os.environ.get("NOCTULE_SHARED")
    if given and not any(any(Path(given).glob(f"{kind}_*.csv")) for kind in ("dvfs", "counters")):
        raise InputError(f"--measures {given}: holds no dvfs_*.csv and no counters_*.csv.")
    if folder := given or (shared and Path(shared, "data/power")):
        dvfs(study, Path(folder))
        counters(study, Path(folder))


def levers(study, common):
    points = [(lever, label, own) for lever, each in LEVERS.items() for label, own in each.items()]
    cases = {f"{lever} {label}".strip(): own for lever, label, own in points}
    table = study.run(common, name="levers", cases=cases).set_index("case").loc[list(cases)]
    table = table.assign(
        lever=[lever for lever, _, _ in points],
        setting=[label for _, label, _ in points],
        saved=1 - table["energy_joules"] / table["energy_joules"].iloc[0],
        slower=table["mean_response"] / table["mean_response"].iloc[0] - 1,
    )
    study.page.heading("Energy against response time")
    caption = (
        "Each lever from mild to strong, against EASY alone. Towards the upper left is better."
    )
    with study.page.figure("levers", caption, size=(9, 4)) as ax:
        for (lever, own), marker in zip(
            table.groupby("lever", sort=False), "*osv^D+x", strict=True
        ):
            ax.plot(own["slower"], own["saved"], marker=marker, ms=7, mfc="none", label=lever)
        ax.set(xlabel="Rise in mean response", ylabel="Energy saved")
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))  # `legend` would cut the long names
    shown = ["lever", "setting", "energy_joules", "saved", "mean_response", "slower", "peak_watts"]
    study.page.table("levers", table[[*shown, "rejected"]], columns=COLUMNS)


def margins(study, common):
    noisy = common | {"power_cap": "80%", "run_noise": 0.02}
    grid = {"power_margin": list(MARGINS), "seed": [0] if study.quick else [0, 1, 2]}
    runs = study.run(noisy, name="margins", grid=grid)
    runs["share_above"] = runs["seconds_above_cap"] / runs["makespan"]
    shown = ["cap_violations", "share_above", "joules_above_cap", "peak_watts", "mean_response"]
    table = runs.groupby("power_margin")[[*shown, "rejected"]].mean().reset_index()
    study.page.heading("Violations against the safety margin")
    caption = (
        "The cap is 80% of full power. The scheduler plans with exact models, and each job's time "
        "and power deviate by 2%. Dots are runs, and the line is their mean."
    )
    with study.page.figure("margins", caption, size=(9, 3), ncols=2) as axes:
        labels = {"cap_violations": "Violations", "share_above": "Time above the cap"}
        for ax, (key, label) in zip(axes, labels.items(), strict=True):
            ax.plot(table["power_margin"], table[key])
            ax.plot(runs["power_margin"], runs[key], "o", color="#333", markersize=3)
            ax.set(xlabel="Safety margin", ylabel=label)
            ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    study.page.table("margins", table, "Means over the seeds.", columns=COLUMNS)


with (
    Study(
        "Energy: frequencies, shutdown and power caps",
        "EASY backfilling on nodes with the watts of Batsim's example platform.",
        log="The log to replay. Default: a workload of the Lublin-Feitelson model.",
        measures="A folder of real measures. Default: data/power in NOCTULE_SHARED.",
        nodes="The size of the machine, if the log does not state it.",
    ) as study,
    TemporaryDirectory() as folder,
):
    recipe = {"kind": "lublin", "nodes": 64, "load": 0.6, "jobs": 200 if study.quick else 4000}
    workload = study.args.log or recipe
    nodes = str(study.args.nodes or read_workload(workload).nodes)
    if not nodes.isdecimal():
        raise InputError("give the size of the machine with --nodes N.")
    platform = Path(folder, "platform.xml")
    platform.write_text(platform_xml(int(nodes), power=PowerStates()), encoding="utf-8")
    study.page.facts(
        {
            "Workload": Path(study.args.log).name if study.args.log else "Lublin-Feitelson model",
            "Nodes": int(nodes),
            "Fluid shares": "drawn from the measured benchmarks, for each application or user",
        }
    )
    common = {"workload": workload, "platform": platform}
    models(study)
    real(study)
    levers(study, common)
    margins(study, common)
