"""PerSched's table: each pattern computed, checked and played, beside the online strategies."""

from math import ceil, inf

import pandas as pd

from noctule import Busy, Composed, JobSpec, Pfs, Workload
from noctule.analysis import plot_pattern
from noctule.theory.io import Application, persched

NODES, PFS, NODE = 640, 3e9, 1e7
APPLICATIONS = {"T1": (4480, 128.2e9, 512), "T2": (76.8, 235.8e9, 64), "AP": (15360, 423.4e9, 128)}
"""Seconds of work, bytes and nodes."""
MIXES = [
    ({"T2": 10}, 900, 0.0973, 1.896),
    ({"T2": 8, "AP": 1}, 16000, 0.290, 1.429),
    ({"T2": 6, "AP": 2}, 16000, 0.480, 1.087),
    ({"T2": 4, "AP": 3}, 16000, 0.647, 1.014),
    ({"T1": 1, "T2": 2}, 4544, 0.824, 1.007),
    ({"AP": 5}, 16000, 0.979, 1.000),
    ({"T1": 1, "AP": 1}, 16000, 0.986, 1.009),
]
"""With the shortest length tried, the system efficiency and the dilation of Aupy, Gainaru and
Le Fevre (2017)."""
ONLINE = "fair-share", "look-ahead-greedy-yield"


def applications(mix):
    return [
        Application(work, volume, min(size * NODE, PFS), size, f"{kind}-{copy + 1}")
        for kind, count in mix.items()
        for work, volume, size in [APPLICATIONS[kind]]
        for copy in range(count)
    ]


def as_job(app, seconds):
    """A job that repeats its instance for longer than `seconds`."""
    steps = Busy(app.work), Pfs(0, app.volume / app.size)
    return JobSpec(app.name, 0, app.size, inf, Composed(steps, ceil(seconds / app.iteration) + 1))


def patterns(study):
    rows, cases, found = [], {}, {}
    for mix, shortest, efficiency, dilation in MIXES[::6] if study.quick else MIXES:
        name = ", ".join(f"{count} {kind}" for kind, count in mix.items())
        found[name] = pattern = persched(applications(mix), PFS, shortest=shortest)
        pattern.check()
        seconds = pattern.length * (5 if study.quick else 20)
        jobs = Workload([as_job(app, seconds) for app in pattern.applications], NODES)
        for label, io in {"played": pattern, **{each: each for each in ONLINE}}.items():
            cases[f"{name}: {label}"] = {"workload": jobs, "io": io, "io_window": (0, seconds)}
        ours = pattern.system_efficiency(NODES), pattern.dilation
        within = abs(ours[0] - efficiency) <= 0.01 and abs(ours[1] / dilation - 1) <= 0.05
        rows.append(
            {
                "mix": name,
                "bound": pattern.efficiency_bound(NODES),
                "published efficiency": efficiency,
                "our efficiency": ours[0],
                "published dilation": dilation,
                "our dilation": ours[1],
                "within 0.01 and 5%": "yes" if within else "no",
            }
        )
    common = {"pfs_bandwidth": PFS, "node_bandwidth": NODE, "io_trace": 0}
    results = study.run(common, name="persched", cases=cases)

    page = study.page
    page.heading("PerSched")
    page.table("persched", pd.DataFrame(rows), "The patterns, as computed.")
    with page.figure("pattern", "The pattern of ten T2.", size=(9, 2.8)) as ax:
        plot_pattern(found["10 T2"], ax)
    caption = (
        "In the simulator, from a start at which all applications are in step. "
        "The wait for the first slot counts."
    )
    page.table("played", results[["case", "io_system_efficiency", "io_dilation"]], caption)
