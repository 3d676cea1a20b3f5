"""The models of DVFS and of power from counters, on other people's real measures."""

from importlib.util import find_spec

import numpy as np
import pandas as pd

from noctule.metrics import Metric
from noctule.theory.energy import Measure, advise_frequency, fit_dvfs, power_errors


def dvfs_errors(applications):
    """Mean relative errors over all runs. Each application has its own fit, with exponent 2."""
    rows = []
    for runs in applications:
        fit, top = fit_dvfs(runs), max(runs).frequency
        fastest = np.mean([run.seconds for run in runs if run.frequency == top])
        for frequency, seconds, watts in runs:
            x = frequency / top
            fluid, classical, power = (
                fit.time(x) / seconds,
                fastest / x / seconds,
                fit.power(x) / watts,
            )
            rows.append((fluid, classical, power, fluid * power, classical * power))
    names = ["Time, fluid", "Time, classical", "Power", "Energy, fluid", "Energy, classical"]
    return dict(zip(names, np.abs(np.array(rows) - 1).mean(axis=0), strict=True))


def dvfs(study, folder):
    errors, advice = {}, []
    for path in sorted(folder.glob("dvfs_*.csv")):
        table = pd.read_csv(path)
        table["frequency"] = table["frequency"].astype(str).str.rstrip("GMHz").astype(float)
        runs = {
            name: [Measure(*row) for row in own[["frequency", "time", "power"]].to_numpy().tolist()]
            for name, own in table.groupby("application")
        }
        errors[path.stem] = dvfs_errors(runs.values())
        for name, own in runs.items():
            found = advise_frequency(own)
            best, measured = found["best"] or {}, found["best_measured"]
            fitted = found["fluid_share"], found["exponent"], best.get("frequency")
            advice.append((path.stem, name, *fitted, measured["frequency"], measured["saving"]))
    if not errors:
        return
    page, table = study.page, pd.DataFrame(errors).T
    page.heading("The fluid model on real measures")
    shares = {name: Metric(name, "share") for name in table}
    page.table(
        "real_dvfs", table.reset_index(names="data"), "Mean relative errors.", columns=shares
    )
    columns = ["data", "application", "fluid_share", "exponent", "best", "best_measured", "saving"]
    caption = "The advice for each application. `best` is empty where the measures contradict it."
    saving = {"saving": Metric("Saving, measured", "share")}
    page.table(
        "real_advice", pd.DataFrame(advice, columns=columns), caption, columns=saving, folded=True
    )


def counters(study, folder):
    paths = sorted(folder.glob("counters_*.csv"))
    if paths and not find_spec("sklearn"):
        study.page.warning("Power from counters is left out: it needs the extra `learn`.")
        return
    rows = []
    for path in paths:
        table = pd.read_csv(path)
        inputs = table.drop(columns=["workload", "copies", "watts"], errors="ignore")
        at_random = np.random.default_rng(0).permutation(len(table)) % 10
        for model in ["mean", "ridge"] + ["network"] * (not study.quick):
            splits = at_random, table["workload"]
            errors = (power_errors(inputs, table["watts"], by, model).mean() for by in splits)
            rows.append((path.stem, model, *errors))
    if rows:
        names = ["Random rows", "Unseen workloads"]
        study.page.heading("Power from counters")
        study.page.table(
            "counters",
            pd.DataFrame(rows, columns=["data", "model", *names]),
            "Mean relative errors over ten folds.",
            columns={name: Metric(name, "share") for name in names},
        )
