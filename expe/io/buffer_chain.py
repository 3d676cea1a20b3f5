"""The two Markov chains of a burst buffer, against the simulation of the same applications."""

from math import inf
from random import Random

from noctule import Busy, Composed, JobSpec, Pfs, Workload
from noctule.analysis import legend
from noctule.theory.io import idle_fraction, load_law, overflow_idle

SENDERS, RATE, SHARE, PFS = 10, 40, 0.2, 100
"""A write lasts one second, which is the chain's step."""


def senders(seconds):
    """At each step, an application writes or works, by chance. Their steps are not aligned."""
    rng, write, work = Random(1), Pfs(0, RATE), Busy(1)
    jobs = []
    for number in range(SENDERS):
        steps = [write if rng.random() < SHARE else work for _ in range(seconds)]
        jobs.append(JobSpec(str(number), 0, 1, inf, Composed((Busy(rng.random()), *steps))))
    return Workload(jobs, SENDERS)


def buffer_chain(study):
    common = {"workload": senders(300 if study.quick else 5000), "io": "fair-share"}
    common |= {"pfs_bandwidth": PFS, "node_bandwidth": RATE, "io_window": "steady", "io_trace": 0}
    sizes = [0, 100] if study.quick else [0, 50, 100, 200, 400]
    grid = {"burst_buffer": sizes, "buffer_lazy": [0, 0.2]}
    results = study.run(common, name="buffer", grid=grid)
    law = load_law([(RATE, SHARE)] * SENDERS)
    table = results[[*grid]].set_axis(["size", "lazy"], axis=1)
    points = list(table.itertuples(False))
    for name, model in ("published", idle_fraction), ("closer", overflow_idle):
        table[name] = [model(law, size, PFS, lazy) for size, lazy in points]
    table["simulation"] = 1 - results["io_efficiency"]

    page = study.page
    page.heading("The burst buffer")
    page.text(
        f"{SENDERS} applications each write at {RATE} for {SHARE:.0%} of their time, to a file "
        f"system of {PFS}. A size of {PFS} is what it moves during one write."
    )
    with page.figure("buffer", "The share of time lost.", size=(7, 3)) as ax:
        for lazy, rows in table.groupby("lazy"):
            for model in "published", "closer", "simulation":
                label = f"{model}, {'lazy' if lazy else 'eager'}"
                ax.plot(rows["size"], rows[model], marker="o", label=label)
        ax.set(xlabel="Size of the buffer", ylabel="Idle time")
        legend(ax)
    page.table("buffer", table, "The same values.", folded=True)
