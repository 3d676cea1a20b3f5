"""The three ways in which a run goes wrong. The command line prints each without a traceback."""


class NoctuleError(Exception):
    """Base of every error that Noctule raises on purpose."""


class InputError(NoctuleError, ValueError):
    """A file or a setting is wrong. The message names the file, the place and the cure."""


class DecisionError(NoctuleError):
    """A scheduler asked for something impossible. Raised in the scheduler's own line."""


class SimulationError(NoctuleError):
    """The run could not reach its end: jobs were left behind, or the simulator died."""
