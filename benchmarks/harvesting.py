"""A week of harvesting on 100 nodes, with tasks of 30 s under the PI controller."""

from pathlib import Path
from random import Random

from common import Command, figure, noctule_run, race, scratch

from noctule.formats.batsim_workload import write_batsim_workload
from noctule.model.profiles import Composed, Delay, Pfs
from noctule.model.units import DAY, HOUR
from noctule.model.workload import JobSpec, Workload


def harvest(folder: Path, days: int, *flags: object) -> Command:
    """Normal jobs come every half hour, fill a third of the machine and write 50 MB a node."""
    rng, path = Random(1), folder / f"{days}.json"
    jobs = [
        JobSpec(
            str(submit),
            submit,
            2 ** rng.randint(2, 5),
            3 * HOUR,
            Composed((Delay(rng.randint(600, 7200)), Pfs(0.0, 50e6)), 1),
        )
        for submit in range(0, int(days * DAY), 1800)
    ]
    write_batsim_workload(Workload(jobs, 100), path)
    loop = "--harvest", "pi", "--pfs-bandwidth", "149MB/s", "--harvest-until", f"{days}d"
    return noctule_run(path, folder / "run", *loop, *flags)


with scratch() as folder:
    totals = "--harvest-trace", 0
    costs = race(
        {
            "a week": harvest(folder, 7),
            "a week, as totals": harvest(folder, 7, *totals),
            "a day, as totals": harvest(folder, 1, *totals),
        }
    )

figure("A week, in KTH runs", costs["a week"].seconds / costs["KTH run"].seconds, at_most=15)
figure(
    "Memory of a week over that of a day, as totals",
    costs["a week, as totals"].megabytes / costs["a day, as totals"].megabytes,
)
