"""What the account of carbon and the rule `planned` add to an energy run of the KTH log."""

from common import cost, data, figure, kth, noctule_run, race, scratch

PLANNED = ("--defer", "planned", "--slack", "7d", "--forecast", "exact")


def main():
    series = ("--carbon", data("carbon/gb_2020.csv.gz"), "--start-date", "2020-01-01")
    with scratch() as folder:
        platform = folder / "energy.xml"
        cost(["noctule", "platform", "generate", "--nodes", 100, "--energy", "--out", platform])
        metered = noctule_run(kth(), folder / "run", "--platform", platform)
        costs = race(
            {
                "KTH, energy": metered,
                "KTH, carbon": [*metered, *series],
                "KTH, planned": [*metered, *series, *PLANNED],
            }
        )
    seconds = {name: each.seconds for name, each in costs.items()}
    added = seconds["KTH, carbon"] / seconds["KTH, energy"] - 1
    figure("What carbon adds to an energy run", added, at_most=1 / 3)
    planned = seconds["KTH, planned"] / seconds["KTH run"]
    figure("Planned with a week of slack, in KTH runs", planned, at_most=15)


if __name__ == "__main__":
    main()
