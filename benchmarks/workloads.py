"""What feedback adds to a run, and how reading and generating grow up to a million jobs."""

from common import cost, figure, kth, noctule_run, python, race, scratch

RECIPE = {
    "nodes": 1024,
    "load": 0.8,
    "users": 500,
    "size": {"law": "loguniform", "a": 0.5, "b": 512},
    "runtime": {"law": "lognorm", "s": 1.4, "scale": "20m", "max": "1d"},
    "arrivals": {"daily": 3, "weekly": 2},
}
FILES = {"SWF": "swf", "sacct": "sacct", "CSV": "csv", "Batsim JSON": "json"}
FEW, SOME, MANY = 100, 250_000, 1_000_000


def reading(source):
    return python(f"import noctule; noctule.read_workload({source!r})")


def feedback(folder):
    costs = race(
        {
            "KTH, rigid": noctule_run(kth(), folder / "run"),
            "KTH, --feedback 60m": noctule_run(kth(), folder / "run", "--feedback", "60m"),
        },
        unit=False,
    )
    ratio = costs["KTH, --feedback 60m"].seconds / costs["KTH, rigid"].seconds
    figure("Feedback at 60 minutes over a rigid run, on KTH", ratio, at_most=2)


def growth(name, sources):
    """The smallest case measures the start-up, which would make any growth look linear."""
    costs = race({f"{name}, {n:,} jobs": reading(s) for n, s in sources.items()}, unit=False)
    few, some, many = costs.values()
    ratio = (many.seconds - few.seconds) / (some.seconds - few.seconds) * SOME / MANY
    figure(f"{name}: time per job at {MANY:,} over that at {SOME:,}", ratio, at_most=1.5)
    figure(f"{name}: MB at {MANY:,} jobs", many.megabytes, at_most=1000)


def main():
    with scratch() as folder:
        feedback(folder)
        counts = (FEW, SOME, MANY)
        growth("Generating", {n: RECIPE | {"jobs": n} for n in counts})
        growth("Lublin", {n: {"kind": "lublin", "jobs": n, "load": 0.8} for n in counts})
        for n in counts:
            paths = [str(folder / f"{n}.{suffix}") for suffix in FILES.values()]
            cost(
                python(
                    f"import noctule\nworkload = noctule.read_workload({RECIPE | {'jobs': n}})\n"
                    "for job in workload.jobs: job.recorded_wait = float(len(job.id))\n"
                    f"for path in {paths}: noctule.write_workload(workload, path)"
                )
            )
        for name, suffix in FILES.items():
            growth(f"Reading {name}", {n: str(folder / f"{n}.{suffix}") for n in counts})


if __name__ == "__main__":
    main()
