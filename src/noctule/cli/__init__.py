"""A scheduler toolkit for the Batsim HPC simulator. Start with: noctule demo"""

COMMANDS = (
    *("demo", "run", "serve", "report", "view", "explain", "rerun", "campaign", "pack", "tune"),
    *("workload", "platform", "slurm", "advise", "list"),
)
"""Each is a module with a function `command`, or with `COMMANDS` of its own: see `parser`."""
