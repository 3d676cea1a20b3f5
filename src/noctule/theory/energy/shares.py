"""Fluid shares measured by Georges Da Costa on 18 Grid'5000 clusters, from his talk on DVFS.

The processors date from 2012 to 2021. The applications are eight NAS parallel benchmarks and
`rand`, a loop of random draws, each run ten times at every frequency. The figures were read from a
scan that had lost most decimal points, which we put back.
"""

from statistics import fmean

APPLICATIONS = ("bt", "cg", "ep", "ft", "is", "lu", "mg", "rand", "sp")

# fmt: off
_ROWS = {
    "chetemi":     (0.73, 0.26, 1.02, 0.68, 0.64, 0.75, 0.28, 1.05, 0.25),
    "chifflet":    (0.59, 0.28, 1.00, 0.52, 0.58, 0.56, 0.15, 1.00, 0.14),
    "chifflot":    (0.75, 0.22, 1.00, 0.65, 0.44, 0.83, 0.42, 0.97, 0.49),
    "dahu":        (0.81, 0.28, 0.99, 0.66, 0.40, 0.81, 0.12, 1.00, 0.36),
    "graffiti":    (0.73, 0.22, 0.90, 0.63, 0.41, 0.82, 0.28, 1.01, 0.30),
    "graoully":    (0.66, 0.18, 1.02, 0.62, 0.50, 0.77, 0.09, 1.11, 0.11),
    "graphique":   (0.65, 0.34, 0.99, 0.58, 0.55, 0.67, 0.18, 1.00, 0.10),
    "graphite":    (0.83, 0.67, 0.98, 0.79, 0.75, 0.89, 0.62, 0.96, 0.47),
    "grappe":      (0.74, 0.31, 0.94, 0.51, 0.26, 0.69, 0.12, 1.00, 0.19),
    "grele":       (0.76, 0.32, 0.99, 0.66, 0.68, 0.71, 0.34, 1.04, 0.36),
    "grimani":     (0.67, 0.29, 1.02, 0.61, 0.44, 0.72, 0.20, 1.00, 0.13),
    "grimoire":    (0.66, 0.18, 0.99, 0.62, 0.50, 0.76, 0.09, 0.95, 0.11),
    "grisou":      (0.67, 0.20, 0.91, 0.64, 0.50, 0.76, 0.09, 0.96, 0.10),
    "grvingt":     (0.81, 0.27, 1.00, 0.65, 0.40, 0.81, 0.13, 1.00, 0.36),
    "montcalm":    (0.67, 0.24, 1.13, 0.43, 0.24, 0.59, 0.03, 1.00, 0.16),
    "orion":       (0.81, 0.61, 1.04, 0.77, 0.76, 0.84, 0.65, 1.01, 0.47),
    "petitprince": (0.77, 0.59, 0.96, 0.81, 0.76, 0.77, 0.70, 0.93, 0.45),
    "taurus":      (0.80, 0.61, 1.01, 0.77, 0.75, 0.84, 0.65, 0.97, 0.48),
}
# fmt: on

FLUID_SHARES = {name: dict(zip(APPLICATIONS, row, strict=True)) for name, row in _ROWS.items()}
"""Cluster -> application -> fluid share."""

DOUBTFUL = {
    ("graffiti", "ep"): "A digit is lost: the share lies from 0.90 to 0.99.",
    ("petitprince", "lu"): "The last digit is unclear.",
}
"""The cells that the scan does not settle."""


def measured_share(application: str, cluster: str | None = None) -> float | None:
    """On one cluster, or the mean of all. None for an application that was not measured.

    >>> measured_share("CG.C.64", "dahu"), measured_share("gromacs")
    (0.28, None)
    """
    name = application.strip().lower().partition(".")[0]  # NAS binaries are named like cg.C.64
    if name not in APPLICATIONS:
        return None
    return fmean(FLUID_SHARES[each][name] for each in ([cluster] if cluster else FLUID_SHARES))
