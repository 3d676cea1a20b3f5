"""EASY at scale: a million jobs, a large machine, and a queue that never drains."""

from common import cost, data, figure, noctule_run, python, race, scratch

MILLION = """
from noctule import read_workload
from noctule.formats.workload_writers import write_workload
from pathlib import Path
recipe = {{"kind": "lublin", "jobs": 1_000_000, "nodes": 128, "load": 0.7}}
write_workload(read_workload(recipe, seed=1), Path({path!r}))
"""
# Jobs of up to 4,096 nodes arrive over twenty times as fast as 16,384 nodes can run them.
OVERLOAD = """
from random import Random
draw = Random(1)
with open({path!r}, "w") as file:
    print("; MaxProcs: 16384", file=file)
    for job in range(1, {jobs} + 1):
        size, run = draw.randint(1, 4096), draw.randint(60, 7200)
        limit = run * draw.randint(1, 4)
        print(job, 20 * job, 0, run, size, -1, -1, size, limit, *[-1] * 9, file=file)
"""

with scratch() as folder:
    out, million = folder / "out", str(folder / "million.swf")
    cost(python(MILLION.format(path=million)))
    cases = {
        "a million jobs": noctule_run(million, out),
        "CEA-Curie": noctule_run(data("swf/CEA-Curie-2011-2.1-cln.swf.gz"), out),
    }
    for jobs in (10, 5_500, 55_000):
        cost(python(OVERLOAD.format(path=str(folder / f"{jobs}.swf"), jobs=jobs)))
        cases[f"overload, {jobs:,} jobs"] = noctule_run(folder / f"{jobs}.swf", out)
    best = race(cases)

unit = best["KTH run"].seconds
figure("A million jobs, in KTH runs", best["a million jobs"].seconds / unit, at_most=15)
figure("A million jobs, MB", best["a million jobs"].megabytes, at_most=600)
figure("CEA-Curie, in KTH runs", best["CEA-Curie"].seconds / unit, at_most=5.5)
start_up, few, many = (best[f"overload, {jobs:,} jobs"].seconds for jobs in (10, 5_500, 55_000))
figure("Overload, ten times the jobs", many / few, at_most=15)
figure("The same, less the start-up", (many - start_up) / (few - start_up))
