"""Emissions against waiting, for each rule of deferral, on an endless machine and a real one."""

import os
from itertools import accumulate
from math import cos, pi, sin
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.ticker import PercentFormatter

from noctule import InputError, read_workload
from noctule.analysis import legend
from noctule.campaign import Study
from noctule.generators import PowerStates, platform_xml
from noctule.metrics import Metric

RULES = ("lowest-slot", "lowest-window", "carbon-time", "interruptible", "threshold", "planned")
COUNTRIES = {"Germany": "de_2020", "Great Britain": "gb_2020", "France": "fr_2020"}
COLUMNS = {
    "saved": Metric("Saved on the work", "share", "higher"),
    "machine_saved": Metric("Saved on the machine", "share", "higher"),
}


def series_files(study, scratch):
    default = Path(os.environ.get("NOCTULE_SHARED", "shared"), "data", "carbon")
    folder = Path(study.args.series or default)
    found = {name: next(folder.glob(f"{stem}.csv*"), None) for name, stem in COUNTRIES.items()}
    if study.args.series and not all(found.values()):
        raise InputError(f"{folder}: give a folder with {'.csv, '.join(COUNTRIES.values())}.csv.")
    if all(found.values()) and (study.args.series or not study.quick):
        return found
    study.page.warning("The series is invented: a daily wave on a slower one.")
    waves = (200 - 60 * cos(2 * pi * h / 24) + 50 * sin(2 * pi * h / 120) for h in range(120))
    rows = "".join(f"{hour}h,{value:.1f}\n" for hour, value in enumerate(waves))
    (path := scratch / "invented.csv").write_text("time,carbon\n" + rows, encoding="utf-8")
    return {"Invented": path}


def endless_size(jobs, slack):
    """As many nodes as all the jobs could want at once."""
    changes = [(job.submit, job.size) for job in jobs]
    changes += [(job.submit + slack + job.runtime, -job.size) for job in jobs]
    return max(accumulate(size for _, size in sorted(changes)))


def compare(study, common, name, slacks):
    cases = {"none": {}} | {
        f"{rule} {hours}h": {"defer": rule, "slack": f"{hours}h"}
        for rule in RULES
        for hours in slacks
    }
    runs = study.run(common, name=name, cases=cases).set_index("case").loc[list(cases)]
    base = runs.iloc[0]
    return runs.reset_index().assign(
        rule=[own.get("defer", "none") for own in cases.values()],
        saved=1 - runs["work_carbon_intensity"].to_numpy() / base["work_carbon_intensity"],
        machine_saved=1 - runs["carbon_grams"].to_numpy() / base["carbon_grams"],
    )


def draw(page, table):
    panels = table.groupby(["machine", "country"], sort=False)
    grid = {"nrows": 2, "ncols": table["country"].nunique(), "squeeze": False, "sharey": "row"}
    caption = "Each rule with growing slack and an exact forecast. The upper left is better."
    with page.figure("carbon", caption, size=(9, 5.5), **grid) as axes:
        for ax, ((machine, country), runs) in zip(axes.flat, panels, strict=True):
            for rule, marker in zip(RULES, "osv^D*", strict=True):
                own = runs[runs["rule"].isin(["none", rule])]
                ax.plot(own["mean_wait"] / 3600, own["saved"], marker=marker, lw=1, label=rule)
            ax.set(title=f"{country}, {machine}", xlabel="Mean wait (h)")
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
        for ax in axes[:, 0]:
            ax.set_ylabel("Saved on the work")
        legend(axes[0, -1])


with (
    Study(
        "Carbon: emissions against waiting",
        "Every job is non-urgent, under EASY backfilling.",
        log="The log to replay. Default: a workload of the Lublin-Feitelson model.",
        series="The folder of the countries' series. Default: data/carbon in NOCTULE_SHARED.",
        slacks="Hours of slack, with commas between. Default: 6,24,168.",
    ) as study,
    TemporaryDirectory() as folder,
):
    recipe = {"kind": "lublin", "nodes": 32, "load": 0.6, "jobs": 40 if study.quick else 2000}
    workload = study.args.log or recipe
    hours = (study.args.slacks or ("24" if study.quick else "6,24,168")).split(",")
    if not all(map(str.isdecimal, hours)):
        raise InputError("--slacks: give whole hours, as in 6,24.")
    slacks, log = sorted(set(map(int, hours))), read_workload(workload)
    if not log.nodes or any(job.runtime is None for job in log.jobs):
        raise InputError("--log: give a log of run times that states its machine's size.")
    sizes = {"endless": endless_size(log.jobs, 3600 * slacks[-1]), f"{log.nodes} nodes": log.nodes}
    files, tables = series_files(study, Path(folder)), []
    for machine, nodes in sizes.items():
        platform = Path(folder, f"{nodes}.xml")
        platform.write_text(platform_xml(nodes, power=PowerStates()), encoding="utf-8")
        for country, path in files.items():
            common = {"workload": workload, "platform": platform, "carbon": path}
            common |= {"start_date": "2020-01-01", "repeat_series": True, "forecast": "exact"}
            runs = compare(study, common, f"{machine} {country}".replace(" ", "-"), slacks)
            tables.append(runs.assign(machine=machine, country=country))
    table = pd.concat(tables)
    table.loc[table["machine"] == "endless", "machine_saved"] = None
    draw(study.page, table)
    shown = ["machine", "country", "case", "work_carbon_intensity", *COLUMNS, "mean_wait"]
    study.page.table("rules", table[[*shown, "missed_deadlines"]], columns=COLUMNS)
