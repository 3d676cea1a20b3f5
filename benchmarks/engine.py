"""The engine against Batsim, on jobs that compute, communicate and write to one PFS."""

from pathlib import Path
from random import Random

from common import Together, figure, noctule_run, on_path, race, scratch

from noctule.formats.batsim_workload import write_batsim_workload
from noctule.generators.platforms import platform_xml
from noctule.model.profiles import Composed, Homogeneous, Pfs
from noctule.model.workload import JobSpec, Workload

NODES, JOBS, AT_ONCE = 128, 2000, 2000


def workload(count: int) -> Workload:
    """Each job computes and exchanges, then writes, one to three times.

    The machine is about 70% full, and the PFS busy about half of the time.
    """
    rng, submit, jobs = Random(1), 0.0, []
    for number in range(count):
        size, seconds, rounds = 2 ** rng.randint(0, 5), rng.uniform(60, 600), rng.randint(1, 3)
        work = Homogeneous(round(seconds) * 1e9, rng.randint(1, 100) * 1e6)
        profile = Composed((work, Pfs(0.0, rng.randint(1, 20) * 1e9)), rounds)
        submit += rng.expovariate(1 / 100)
        jobs.append(
            JobSpec(str(number), round(submit), size, round(rounds * (seconds + 900)), profile)
        )
    return Workload(jobs, NODES)


def side_by_side(at_once: int) -> Workload:
    """Jobs that compute on one node each, of which about this many run at any time."""
    rng = Random(1)
    profiles = [Homogeneous(rng.uniform(1000, 3000) * 1e9, 0.0) for _ in range(3 * AT_ONCE)]
    jobs = [JobSpec(str(n), n * 2000 / at_once, 1, 4000, own) for n, own in enumerate(profiles)]
    return Workload(jobs, AT_ONCE)


def with_batsched(simulator: str, platform: Path, jobs: Path) -> Together:
    endpoint = f"ipc://{jobs.parent}/socket"
    quiet = "-q", "--disable-schedule-tracing", "--disable-machine-state-tracing"
    files = "-p", platform, "-w", jobs, "-e", jobs.parent / simulator
    scheduler = "batsched", "-v", "easy_bf_fast", "--verbosity", "silent"
    return Together([[simulator, *files, *quiet, "-s", endpoint], [*scheduler, "-s", endpoint]])


with scratch() as folder:
    platform, few, many = (folder / name for name in ("platform.xml", "few.json", "many.json"))
    platform.write_text(platform_xml(NODES, node_bandwidth=1e9, pfs_bandwidth=4e9))
    write_batsim_workload(workload(JOBS), few)
    write_batsim_workload(workload(10 * JOBS), many)
    cases = {
        "noctule run": noctule_run(few, folder / "run", "--platform", platform),
        "ten times the jobs": noctule_run(many, folder / "run", "--platform", platform),
    }
    if on_path("batsim", "batsched"):
        cases |= {name: with_batsched(name, platform, few) for name in ("batsim", "noctule-batsim")}
        (wide := folder / "wide.xml").write_text(platform_xml(2 * AT_ONCE))
        for count in 20, AT_ONCE:
            write_batsim_workload(side_by_side(count), jobs := folder / f"{count}.json")
            cases[f"noctule-batsim, {count} jobs at once"] = with_batsched(
                "noctule-batsim", wide, jobs
            )
    cpu = {name: cost.seconds for name, cost in race(cases, unit=False).items()}

figure(
    "Ten times the jobs, as a multiple", cpu["ten times the jobs"] / cpu["noctule run"], at_most=12
)
if "batsim" in cpu:
    figure(
        "noctule run over Batsim with batsched", cpu["noctule run"] / cpu["batsim"], at_most=1 / 3
    )
    figure("noctule-batsim over Batsim, both with batsched", cpu["noctule-batsim"] / cpu["batsim"])
    crowded, sparse = (cpu[f"noctule-batsim, {count} jobs at once"] for count in (AT_ONCE, 20))
    figure(f"noctule-batsim with {AT_ONCE:,} jobs at once, over 20 at once", crowded / sparse)
