"""The runner of programs, on the sixty applications of the three-class workload."""

from common import figure, kth, noctule_run, race, scratch

LIMITS = {
    "fair-share": None,
    "greedy-com": 2,
    "greedy-yield": 2,
    "periodic-greedy-yield": None,
    "look-ahead-greedy-yield": 5,
    "set-10": None,
}
"""In KTH runs."""
LONGER, PRESSED = "greedy-yield, four times the phases", "look-ahead at a pressure of 1.1"

with scratch() as folder:

    def instance(strategy: str, horizon: float = 2e6, pressure: float = 0.8) -> list[object]:
        recipe = folder / f"{horizon:.0f}-{pressure}.toml"
        recipe.write_text(f'kind = "three-classes"\nhorizon = {horizon}\npressure = {pressure}\n')
        flags = "--io", strategy, "--pfs-bandwidth", "1GB/s", "--io-window", "steady"
        return [*noctule_run(recipe, folder / "run", *flags)]

    log_flags = "--io", "fcfs", "--io-pressure", 0.3, "--pfs-bandwidth", "1GB/s"
    costs = race(
        {
            **{strategy: instance(strategy) for strategy in LIMITS},
            PRESSED: instance("look-ahead-greedy-yield", pressure=1.1),
            LONGER: instance("greedy-yield", horizon=8e6),
            "KTH, no programs": noctule_run(kth(), folder / "run"),
            "KTH, with I/O added": noctule_run(kth(), folder / "run", *log_flags),
        }
    )

unit = costs["KTH run"].seconds
others = {PRESSED: 5, "KTH, no programs": 1, "KTH, with I/O added": None}
for name, limit in (LIMITS | others).items():
    figure(f"{name}, in KTH runs", costs[name].seconds / unit, at_most=limit)
usual, longer = costs["greedy-yield"], costs[LONGER]
figure("Four times the phases, time as a multiple", longer.seconds / usual.seconds, at_most=4.4)
figure("The same, memory as a multiple", longer.megabytes / usual.megabytes, at_most=1.05)
