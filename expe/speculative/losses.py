"""The parts of the study that need no scheduler: what learning from a few runs costs."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from scipy import stats

from noctule.theory.reservations import (
    CLOUD,
    SLANT,
    Chain,
    Law,
    fit_law,
    learned_sequence,
    makespan_loss,
    neuro,
    optimal_sequence,
)

LOW_VARIANCE = "Normal, low variance"
HINDSIGHT = "better of the two, in hindsight"
PUBLISHED = {
    "discrete": {10: 0.103, 60: 0.029, 110: 0.017, 510: 0.006},
    HINDSIGHT: {10: 0.086, 60: 0.010, 110: 0.007, 510: 0.001},
}
"""Gainaru and Pallez (2019), for LOW_VARIANCE. Their "continuous" fit chooses with hindsight."""


def cut(upper, *parts):
    """An even mixture of laws, given that it lies in [0, upper], in 1,000 equal steps."""
    edges = np.linspace(0, upper, 1001)
    return Law(edges[1:], np.diff(sum(part.cdf(edges) for part in parts)))


def true_laws():
    """Name -> the law, in hours, and the family that a semi-clairvoyant user knows it to have."""
    return {
        LOW_VARIANCE: (cut(20, stats.norm(8, 2)), "normal"),
        "Normal, high variance": (cut(20, stats.norm(8, 5)), "normal"),
        "Exponential": (cut(16, stats.expon(scale=2)), "exponential"),
        "Sum of two normals": (cut(20, stats.norm(4, 1), stats.norm(12, 2)), None),
    }


def losses(laws, counts, trials, rng):
    """The mean expected makespan loss of each fit, at cloud prices. All fits see the same runs."""
    rows = []
    for name, (truth, family) in laws.items():
        best = optimal_sequence(truth, CLOUD).expected_cost(truth, CLOUD)
        fits = {fit: fit for fit in ("discrete", "polynomial", "distribution")}
        fits |= {"semi-clairvoyant": family} if family else {}
        for count in counts:
            samples = rng.choice(truth.values, (trials, count), p=truth.probabilities)
            found = {
                label: np.array([loss(runs, fit, truth, best) for runs in samples])
                for label, fit in fits.items()
            }
            found[HINDSIGHT] = np.minimum(found["polynomial"], found["distribution"])
            for label, each in found.items():
                published = PUBLISHED.get(label, {}).get(count) if name == LOW_VARIANCE else None
                rows.append((name, label, count, each.mean(), stats.sem(each), published))
    return pd.DataFrame(rows, columns=["law", "fit", "runs", "loss", "standard_error", "published"])


def loss(runs, fit, truth, best):
    law = fit_law(runs, fit, upper=truth.longest).law
    return makespan_loss(optimal_sequence(law, CLOUD), truth, CLOUD, best)


def plot_losses(axes, table):
    """A panel for each law, and the legend in the last one."""
    colors = {fit: f"C{at}" for at, fit in enumerate(table["fit"].unique())}
    for ax, (name, rows) in zip(axes.flat, table.groupby("law", sort=False), strict=False):
        for fit, own in rows.groupby("fit", sort=False):
            line = ":" if fit == HINDSIGHT else "-"
            ax.plot(own["runs"], own["loss"], line, marker=".", color=colors[fit], label=fit)
            ax.plot(own["runs"], own["published"], "x", color=colors[fit], markersize=7)
        ax.set(title=name, xscale="log", yscale="log", xlabel="Past runs")
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    for ax in axes[:, 0]:
        ax.set(ylabel="Expected makespan loss")
    for ax in axes.flat[table["law"].nunique() :]:
        ax.set_axis_off()
    lines, fits = axes.flat[0].get_legend_handles_labels()
    cross = Line2D([], [], color="0.3", marker="x", markersize=7, linestyle="none")
    axes.flat[-1].legend([*lines, cross], [*fits, "published, in the fit's colour"], loc="center")


def slant_costs(counts, trials, rng):
    """The time booked for a SLANT job over the time that it needs, by strategy and past runs."""
    truth = Law(SLANT.sample(20_000, rng).sum(axis=1))
    at_peak, by_memory = SLANT.checkpoint_costs(None), SLANT.checkpoint_costs()
    rows = []
    for count in counts:
        for _ in range(trials):
            past = SLANT.sample(count, rng)
            chain, totals = Chain.from_runs(past, [SLANT.peaks]), past.sum(axis=1)
            law = chain.law()
            aware = learned_sequence(law, count, CLOUD, "memory", chain.checkpoint_costs())
            sequences = {
                "NEURO": neuro(totals, at_peak),
                "NEURO-AVG": neuro(totals, at_peak, average=True),
                "No checkpoint": learned_sequence(law, count, CLOUD),
                "ALL-CKPT": learned_sequence(law, count, CLOUD, "all", at_peak),
                # Planned with the learned memory, and paid for with the true one.
                "MEM-ALL-CKPT": replace(aware, costs=by_memory),
            }
            for name, sequence in sequences.items():
                rows.append((name, count, sequence.expected_cost(truth, CLOUD) / truth.mean))
    table = pd.DataFrame(rows, columns=["strategy", "runs", "booked_over_needed"])
    return table.groupby(["strategy", "runs"], sort=False, as_index=False).mean()
