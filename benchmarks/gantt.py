"""A Gantt chart of 100,000 jobs, beside evalys's own chart of 2,000.

Each process reads its jobs, draws them and saves a PNG. Give a folder to keep the two pictures.
"""

import sys
from pathlib import Path

from common import figure, python, race, scratch

from noctule import simulate

OURS, THEIRS = "Noctule, 100,000 jobs", "evalys alone, 2,000 jobs"
CHART = """
import matplotlib
matplotlib.use("Agg")
from matplotlib import pyplot
{draw}
pyplot.gcf().set_size_inches(9, 3.6)
pyplot.savefig({png!r}, dpi=170)
"""
NOCTULE = """
from noctule.analysis import plot_gantt
plot_gantt({jobs!r})
"""
EVALYS = """
from evalys.jobset import JobSet
from evalys.visu.gantt import plot_gantt
plot_gantt(JobSet.from_csv({jobs!r}, resource_bounds=(0, 127)))
"""

with scratch() as folder:
    pictures = Path(sys.argv[1]) if sys.argv[1:] else folder
    pictures.mkdir(parents=True, exist_ok=True)
    cases = {}
    for name, count, code in ((OURS, 100_000, NOCTULE), (THEIRS, 2000, EVALYS)):
        out = folder / str(count)
        simulate({"kind": "lublin", "jobs": count, "nodes": 128, "load": 0.7}, out=out)
        draw = code.format(jobs=str(out / "jobs.csv"))
        cases[name] = python(CHART.format(draw=draw, png=str(pictures / f"gantt-{count}.png")))
    costs = race(cases, unit=False)

ratio = costs[OURS].seconds / costs[THEIRS].seconds
figure("Gantt chart of 100,000 jobs, over evalys's of 2,000", ratio, at_most=1)
