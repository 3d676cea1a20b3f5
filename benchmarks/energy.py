"""What the account of energy and its levers add to a run of the KTH log."""

from common import cost, figure, kth, noctule_run, race, scratch

LEVERS = ("--shutdown", "--dvfs", "least-energy", "--power-cap", "80%")


def main():
    with scratch() as folder:
        platform = folder / "energy.xml"
        cost(["noctule", "platform", "generate", "--nodes", 100, "--energy", "--out", platform])
        plain = noctule_run(kth(), folder / "run")
        metered = [*plain, "--platform", platform]
        costs = race(
            {
                "KTH, plain": plain,
                "KTH, energy accounted": metered,
                "KTH, shutdown, DVFS and a cap": [*metered, *LEVERS],
            }
        )
    unit, levers = costs["KTH run"].seconds, costs["KTH, shutdown, DVFS and a cap"].seconds
    figure("The account alone, in KTH runs", costs["KTH, energy accounted"].seconds / unit)
    figure("Shutdown, DVFS and a cap, in KTH runs", levers / unit, at_most=4)
    figure("The same, over our own plain run", levers / costs["KTH, plain"].seconds)


if __name__ == "__main__":
    main()
