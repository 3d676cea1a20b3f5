"""The twin of Slurm on a busy week of a real cluster, under its own `slurm.conf`."""

from common import data, figure, noctule_run, race, scratch


def main() -> None:
    flags = "--policy", "slurm", "--platform", data("clusters/ub_slurm.conf")
    with scratch() as folder:
        best = race(
            {"UB week": noctule_run(data("clusters/ub_week.csv.gz"), folder / "out", *flags)}
        )
    figure("UB week, in KTH runs", best["UB week"].seconds / best["KTH run"].seconds, at_most=60)


if __name__ == "__main__":
    main()
