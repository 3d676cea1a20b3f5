"""How every benchmark measures: whole-process CPU, interleaved, the least of several rounds.

A benchmark is a script. It lists its cases, calls `race`, and gives its figures to `figure`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("NOCTULE_SHARED", HERE.parent.parent / "shared")) / "data"
ROUNDS = int(os.environ.get("ROUNDS", 7))
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads spin, and count as CPU

Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    """User and system time of the processes and of the children that they waited for."""
    megabytes: float
    """The largest resident size of any one of them."""


class Together(tuple):
    """Commands that run at the same time, such as a simulator and its scheduler."""


def data(name: str) -> Path:
    """A public file, or the end of this benchmark."""
    if not (DATA / name).is_file():
        skip(f"no {name}; set NOCTULE_SHARED to the folder that holds data/")
    return DATA / name


def kth() -> Path:
    return data("swf/KTH-SP2-1996-2006-edition.swf.gz")


def on_path(*programs: str) -> bool:
    return all(map(shutil.which, programs))


def skip(reason: str) -> None:
    print(f"{Path(sys.argv[0]).stem}: skipped: {reason}")
    sys.exit(0)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="noctule-bench-") as folder:
        yield Path(folder)


def python(code: str) -> Command:
    return [sys.executable, "-c", code]


def noctule_run(workload: object, out: Path, *flags: object) -> Command:
    return ["noctule", "run", workload, "--out", out, "--overwrite", *flags]


def cost(case: Command) -> Cost:
    """Run one case once."""
    with tempfile.TemporaryFile() as log:
        processes = [
            subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
            for command in (case if isinstance(case, Together) else [case])
        ]
        seconds = kilobytes = 0.0
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                for other in processes:
                    other.kill()
                log.seek(0)
                sys.exit(f"{process.args} failed:\n{log.read()[-2000:].decode(errors='replace')}")
            seconds += usage.ru_utime + usage.ru_stime
            kilobytes = max(kilobytes, usage.ru_maxrss)
    return Cost(seconds, kilobytes / 1024)


def race(cases: Mapping[str, Command], *, unit: bool = True) -> dict[str, Cost]:
    """The least cost of each case over `ROUNDS` interleaved rounds.

    With `unit`, the bare loop runs too, as "bare loop"; "KTH run" is three times its cost.
    """
    if unit:
        cases = {"bare loop": [sys.executable, HERE / "_bare_loop.py", kth()], **cases}
    rounds = [{name: cost(case) for name, case in cases.items()} for _ in range(ROUNDS)]
    best = {name: min(costs[name] for costs in rounds) for name in cases}
    for name, (seconds, megabytes) in best.items():
        print(f"  {name:<58} {seconds:8.2f} s {megabytes:6.0f} MB", flush=True)
    if unit:
        best["KTH run"] = best["bare loop"]._replace(seconds=3 * best["bare loop"].seconds)
    return best


def figure(
    name: str, value: float, *, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print one figure, beside its target if it has one."""
    verdict = ""
    if at_most is not None:
        verdict = f"  (at most {at_most:g}: {'met' if value <= at_most else 'MISSED'})"
    if at_least is not None:
        verdict = f"  (at least {at_least:g}: {'met' if value >= at_least else 'MISSED'})"
    print(f"{name}: {float(f'{value:.3g}'):g}{verdict}", flush=True)
