"""Runs the manual's examples and the studies, each in a process of its own.

The libraries take seconds to import, so every process is a fork of one that has them. Noctule is
not among them: a missing import must still show.
"""

import logging
import multiprocessing
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import ModuleType

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["pytest", "evalys.jobset", "matplotlib.backends.backend_pdf"])


def play(blocks, folder):
    """`blocks` are (language, file, text). One that has a file is saved, and the others run."""
    _in_a_fork(folder, "_play", blocks)


def run_script(folder, script, *arguments):
    _in_a_fork(folder, "_run_script", str(script), *map(str, arguments))


def _in_a_fork(folder, function, *arguments):
    log = folder / "output.log"
    # By its path, since evalys installs a package called `tests` that hides this one.
    order = {"ORDER": (log, function, arguments)}
    process = _FORKS.Process(target=runpy.run_path, args=(__file__, order, "fork"))
    process.start()
    process.join(400)
    process.kill()
    assert process.exitcode == 0, log.read_text()[-3000:]


def _begin(log, function, arguments):
    os.chdir(log.parent)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    globals()[function](*arguments)


def _run_script(script, *arguments):
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).parent))
    runpy.run_path(script, run_name="__main__")


def _play(blocks):
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.path.insert(0, "")
    for language, file, text in blocks:
        lines = text.replace("\\\n", " ").splitlines()
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(compile(text, lines[0], "exec"), vars(main))
        elif all(re.fullmatch(r"noctule [^|<>$*;&#~`(){}]*", line) for line in lines):
            for line in lines:
                _run_command(line)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", text], check=True)


def _run_command(line):
    process = multiprocessing.get_context("fork").Process(target=_noctule, args=[line])
    process.start()
    process.join()
    assert process.exitcode == 0, line


def _noctule(line):
    from noctule.cli.main import main

    sys.argv = shlex.split(line)
    sys.path.remove("")
    main()


if __name__ == "fork":
    _begin(*globals()["ORDER"])
