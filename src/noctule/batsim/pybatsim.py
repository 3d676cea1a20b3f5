"""An unmodified pybatsim scheduler, on the embedded engine or on a Batsim that we start.

pybatsim's own `Batsim` class still turns messages into calls, so the scheduler cannot tell the
difference. Only its socket is replaced.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import batsim.batsim as pybatsim

from noctule.batsim.batsim_command import PREFIX
from noctule.batsim.dropin.catalogue import Catalogue
from noctule.batsim.dropin.server import Server
from noctule.batsim.launch import Batsim
from noctule.batsim.protocol.batsim4_server import Options
from noctule.formats.batsim_outputs import Outputs, read_outputs, write_outputs
from noctule.formats.batsim_workload import read_document
from noctule.formats.external_events import read_external_events
from noctule.model.errors import InputError
from noctule.model.platform import Platform

Files = dict[str, bytes]
"""Batsim's result files, under the names that they have in a run's folder."""


@dataclass
class Experiment:
    """`progress` is told the number of jobs that have ended."""

    make_scheduler: Callable[[], Any]
    workloads: Sequence[Path]
    events: Sequence[Path]
    options: Options
    progress: Callable[[int], object] | None = None


def run_embedded(experiment: Experiment, platform: Platform) -> tuple[Outputs, Files]:
    catalogue = Catalogue()
    for path in experiment.workloads:
        catalogue.add_workload(read_document(path), str(path))
    events = read_external_events(experiment.events, platform.size + len(platform.stores))
    cure = "give a --platform whose hosts and stores all have a wattage_per_state"
    server = Server(
        platform, catalogue, experiment.options, events if experiment.events else None, cure
    )
    dialogue = server.dialogue()
    with _hosted(experiment) as scheduler:
        reply = scheduler.reply(next(dialogue))
        while not scheduler.record:
            reply = scheduler.reply(dialogue.send(reply))
    outputs = server.tracer.outputs()
    with TemporaryDirectory(prefix="noctule-") as folder:
        write_outputs(outputs, f"{folder}/{PREFIX}", complete=True)
        return outputs, {f"batsim/{f.name}": f.read_bytes() for f in Path(folder).iterdir()}


def run_on_batsim(experiment: Experiment, batsim: Batsim) -> tuple[Outputs, Files]:
    flags = experiment.options.switches()
    for flag, paths in ("-w", experiment.workloads), ("--events", experiment.events):
        flags += [word for path in paths for word in (flag, str(path.resolve()))]
    with batsim.workspace() as workspace, _hosted(experiment) as scheduler:
        if workspace.version != 4:
            raise InputError(f"{batsim.program}: pybatsim 3 speaks only to Batsim 4; use that.")
        workspace.run(scheduler, scheduler.state, flags)
        files = workspace.outputs()
    return read_outputs(files, f"batsim/{PREFIX}"), files


class _Hosted:
    """Gives pybatsim one request at a time. To pybatsim, it is the network."""

    def __init__(self, experiment: Experiment) -> None:
        self.record: bool | None = None
        """True once the last request has been answered."""
        self._scheduler, self._progress = experiment.make_scheduler(), experiment.progress
        self._batsim: Any = None
        self._frame = b""

    def reply(self, frame: bytes) -> bytes:
        self._frame = frame
        if self._batsim is None:
            # Its constructor would bind the network that it has just set, so setting does nothing.
            network = property(lambda _: self, lambda _, unbound: unbound.context.term())
            unplugged = type("Batsim", (pybatsim.Batsim,), {"network": network})
            self._batsim = unplugged(self._scheduler, None, None)
        else:
            self._batsim.do_next_event()
        if self._progress:
            self._progress(self._batsim.nb_jobs_completed + self._batsim.nb_jobs_rejected)
        return self._frame

    def state(self) -> str:
        if (told := self._batsim) is None:
            return "before the simulation began"
        waiting = told.nb_jobs_submitted - told.nb_jobs_scheduled - told.nb_jobs_rejected
        return f"at {told.time():g} s, with {waiting} of the jobs neither started nor rejected"

    def bind(self) -> None:
        pass

    def recv(self, blocking: bool) -> Any:
        return json.loads(self._frame)

    def send(self, message: Any) -> None:
        self._frame = json.dumps(message).encode()

    def close(self) -> None:
        self.record = True


@contextmanager
def _hosted(experiment: Experiment) -> Iterator[_Hosted]:
    """What the scheduler prints must not mix with the summary. pybatsim sets a recursion limit."""
    limit = sys.getrecursionlimit()
    try:
        with redirect_stdout(sys.stderr):
            yield _Hosted(experiment)
    finally:
        sys.setrecursionlimit(limit)
