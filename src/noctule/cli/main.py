"""`noctule`: runs a command, and turns errors into one message and an exit status."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from noctule.model.errors import DecisionError, InputError, NoctuleError


def main() -> NoReturn:
    for name in ("SIGTERM", "SIGHUP"):  # a kill unwinds as Ctrl-C does, so that we clean up
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if sys.argv[1:2] == ["run"]:
        gc.disable()  # outside the run itself there is no garbage worth a collection
    status = exit_status("noctule", _execute)
    gc.freeze()  # the process is about to end: freeing a run's objects would only cost time
    sys.exit(status)


def _execute() -> int:
    from noctule.cli.parser import execute  # here, so that Ctrl-C during the imports is answered

    return execute(sys.argv[1:])


def exit_status(program: str, action: Callable[[], int | None]) -> int:
    """Bad input gives 2 and a failed run 1, each with one message."""
    try:
        try:
            return action() or 0
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail again
        if error.errno == errno.EPIPE:  # as under `| head`
            return 128 + signal.SIGPIPE
        return _fail(program, f"{error.filename or 'the output'}: {error.strerror}; make room.", 2)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except MemoryError:
        return _fail(program, "out of memory; use a smaller input, or a machine with more.", 1)
    except DecisionError as error:
        return _fail(program, f"{_users_line(error)}{error}", 1)
    except NoctuleError as error:
        return _fail(program, str(error), 2 if isinstance(error, InputError) else 1)


def _users_line(error: DecisionError) -> str:
    """Where in the user's scheduler the decision was made."""
    from traceback import extract_tb

    package = str(Path(__file__).parent.parent)
    frames = extract_tb(error.__traceback__)
    outside = [i for i, frame in enumerate(frames) if not frame.filename.startswith(package)]
    if not outside or not any("dispatcher" in f.filename for f in frames[: outside[-1]]):
        return ""
    return f"{frames[outside[-1]].filename}, line {frames[outside[-1]].lineno}: "


def _fail(program: str, message: str, status: int) -> int:
    from noctule.cli.output import printable

    print(f"{program}: {printable(message)}", file=sys.stderr)
    return status
