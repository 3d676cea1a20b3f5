"""The KTH log under EASY and conservative backfilling, beside the bare loop and beside Batsim.

Batsim is timed at its best: delay jobs, no latency, no tracing, and a local socket.
Batsim 5, as `batsim5` on PATH, needs no socket: it loads its scheduler. BATSIM5_EASY names the
library built from its own `test/edc-lib/easy.cpp`, and that one process is what counts.
"""

import os

from common import Together, cost, figure, kth, noctule_run, on_path, race, scratch

with scratch() as folder:
    workload, platform, out = folder / "kth.json", folder / "100.xml", folder / "out"
    workload5, socket = folder / "kth5.json", f"ipc://{folder}/socket"
    cost(["noctule", "workload", "convert", kth(), "--out", workload])
    cost(["noctule", "platform", "generate", "--nodes", 100, "--out", platform])
    batsim = [
        *("batsim", "-p", platform, "-w", workload, "-e", folder / "batsim", "-s", socket, "-q"),
        *("--disable-schedule-tracing", "--disable-machine-state-tracing"),
    ]
    batsched = ["batsched", "-s", socket, "--verbosity", "silent", "-v"]

    cases = {
        "EASY, from SWF": noctule_run(kth(), out),
        "EASY, from Batsim's files": noctule_run(workload, out, "--platform", platform),
        "conservative": noctule_run(kth(), out, "--policy", "conservative"),
    }
    rivals = dict(zip(cases, ["easy_bf_fast", "easy_bf_fast", "conservative_bf"], strict=True))
    if with_batsim := on_path("batsim", "batsched"):
        cases |= {rival: Together([batsim, [*batsched, rival]]) for rival in rivals.values()}
    if with_batsim5 := on_path("batsim5") and (library := os.environ.get("BATSIM5_EASY")):
        cost(["noctule", "workload", "convert", kth(), "--to", "batsim5", "--out", workload5])
        files = "-p", platform, "-w", workload5, "-e", f"{folder}/batsim5/"
        cases["Batsim 5"] = ["batsim5", *files, "-q", "-l", library, "{}"]
    best = race(cases)

for name, rival in rivals.items():
    seconds, is_easy = best[name].seconds, name != "conservative"
    figure(f"{name}, in bare loops", seconds / best["bare loop"].seconds)
    figure(f"{name}, MB", best[name].megabytes, at_most=150)
    if with_batsim:
        times = best[rival].seconds / seconds
        figure(f"{name}, times less CPU than Batsim", times, at_least=25 if is_easy else 10)
    if with_batsim5 and is_easy:
        figure(f"{name}, times less CPU than Batsim 5", best["Batsim 5"].seconds / seconds)
