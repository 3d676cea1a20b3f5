"""`noctule`: finds the command, and turns errors into one message and an exit status."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from noctule.model.errors import DecisionError, InputError, NoctuleError


def main() -> None:
    run_guarded("noctule", lambda: _dispatch(sys.argv[1:]))


def _dispatch(arguments: Sequence[str]) -> None:
    """Loading Typer takes as long as scheduling 10,000 jobs, so a plain `run` goes without."""
    if arguments and arguments[0] == "run":
        gc.disable()  # outside the run itself there is no garbage worth a collection
        from noctule.cli.running import plain_run

        if action := plain_run(arguments[1:]):
            return action()
        gc.enable()
    from noctule.cli.app import build_app

    build_app(arguments)(prog_name="noctule")


def run_guarded(program: str, action: Callable[[], object]) -> None:
    """Bad input exits 2, a failed run 1. A kill unwinds as Ctrl-C does, so that we clean up."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        try:
            action()
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail again
        if error.errno == errno.EPIPE:  # as under `| head`
            sys.exit(128 + signal.SIGPIPE)
        _fail(program, f"{error.filename or 'the output'}: {error.strerror}; make room.", 2)
    except KeyboardInterrupt:
        from noctule.cli.output import interrupted

        sys.exit(interrupted())
    except MemoryError:
        _fail(program, "out of memory; use a smaller input, or a machine with more.", 1)
    except DecisionError as error:
        _fail(program, f"{_users_line(error)}{error}", 1)
    except NoctuleError as error:
        _fail(program, str(error), 2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # the process is about to end: freeing a run's objects would only cost time


def _users_line(error: DecisionError) -> str:
    """Where in the user's scheduler the decision was made."""
    from traceback import extract_tb

    package = str(Path(__file__).parent.parent)
    frames = extract_tb(error.__traceback__)
    outside = [i for i, frame in enumerate(frames) if not frame.filename.startswith(package)]
    if not outside or not any("dispatcher" in f.filename for f in frames[: outside[-1]]):
        return ""
    return f"{frames[outside[-1]].filename}, line {frames[outside[-1]].lineno}: "


def _fail(program: str, message: str, status: int) -> NoReturn:
    from noctule.cli.output import printable

    print(f"{program}: {printable(message)}", file=sys.stderr)
    sys.exit(status)
