"""A run on a Batsim that we start ourselves, in a private folder and on a private socket."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import zmq

from noctule.batsim.batsim_command import PREFIX, batsim_command, batsim_version
from noctule.batsim.conversation import Conversation
from noctule.batsim.driver import Driver
from noctule.batsim.orders import Stores
from noctule.batsim.process import find_program, started
from noctule.batsim.protocol.codec import key_of
from noctule.batsim.session import Replier, listen
from noctule.core.dispatcher import Dispatcher
from noctule.formats.batsim_workload import read_document, write_batsim_workload
from noctule.model.errors import SimulationError
from noctule.model.events import Began
from noctule.model.platform import Platform
from noctule.model.profiles import Composed
from noctule.model.record import Record
from noctule.model.workload import JobSpec, Workload

R = TypeVar("R")
_SECONDS_TO_EXIT = 120


@dataclass
class Batsim:
    """One use of Batsim.

    Attributes:
        xml: The platform's file, or its text.
        flags: Spelt as for Batsim 4.
        timeout: Seconds of silence after which to give up. None waits as long as it computes.
    """

    program: str
    xml: Path | str
    flags: list[str] = field(default_factory=list)
    timeout: float | None = None

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        program = find_program(self.program)
        with TemporaryDirectory(prefix="noctule-") as name:
            yield Workspace(replace(self, program=program), Path(name))


class Workspace:
    def __init__(self, batsim: Batsim, folder: Path) -> None:
        self.version = batsim_version(batsim.program, folder)
        self._batsim, self._folder = batsim, folder
        self._workloads: list[Path] = []

    def add_workload(self, jobs: list[JobSpec], nodes: int) -> Path:
        """Write the file that Batsim will call w0, then w1, and so on."""
        path = self._folder / f"workload-{len(self._workloads)}.json"
        write_batsim_workload(Workload(jobs, nodes), path, self.version)
        self._workloads.append(path)
        return path

    def run(self, replier: Replier[R], state: Callable[[], str], flags: Sequence[str] = ()) -> R:
        batsim, folder, platform = self._batsim, self._folder, self._batsim.xml
        if isinstance(platform, str):
            (folder / "platform.xml").write_text(platform, encoding="utf-8")
            platform = folder / "platform.xml"
        socket = str(folder / "socket")
        fits = len(socket.encode()) < zmq.IPC_PATH_MAX_LEN
        with listen(f"ipc://{socket}" if fits else "tcp://127.0.0.1:*") as session:
            command = batsim_command(
                *(batsim.program, self.version, session.endpoint, platform.resolve()),
                *(self._workloads, [*batsim.flags, *(f for f in flags if f not in batsim.flags)]),
            )
            with started(command, folder / "batsim.log") as process:
                result = session.converse(
                    replier, lambda silence, _: process.check(silence, state(), batsim.timeout)
                )
                process.finish(_SECONDS_TO_EXIT)
        return result

    def outputs(self) -> dict[str, bytes]:
        """Batsim's own result files, under the names that they have in a run's folder."""
        paths = sorted(self._folder.glob(f"{PREFIX}_*"))
        return {f"batsim/{path.name}": path.read_bytes() for path in paths}


def as_numbered_by(program: str, platform: Platform) -> Platform:
    """The platform with this Batsim's ids. Version 5 puts `n2` before `n10`, unlike 4."""
    names = platform.names()
    order = sorted(names[: platform.size], key=_numbers_by_value) + names[platform.size :]
    if order == names:
        return platform
    with TemporaryDirectory(prefix="noctule-") as folder:
        version = batsim_version(find_program(program), Path(folder))
    return platform.renumbered(order) if version == 5 else platform


def _numbers_by_value(name: str) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def run_on_batsim(
    dispatcher: Dispatcher,
    jobs: Sequence[JobSpec],
    submissions: Sequence[JobSpec],
    stores: Stores,
    batsim: Batsim,
) -> Record:
    """Have Batsim submit `submissions`. Agents submit the rest of `jobs`."""
    # Batsim 4 runs a composed profile only from a file, and drops those that no job there names.
    submitted = set(map(id, submissions))
    carriers = [j for j in jobs if isinstance(j.profile, Composed) and id(j) not in submitted]
    carriers = [replace(j, submit=0.0) for j in {id(j.profile): j for j in carriers}.values()]
    listed = [*carriers, *submissions]
    names = {name: f"w{i}" for i, name in enumerate(sorted({job.workload for job in listed}))}
    static = {key_of(names[job.workload], job.id): job for job in listed}
    withheld = frozenset(key_of(names[job.workload], job.id) for job in carriers)
    platform, size = dispatcher.cluster.platform, dispatcher.cluster.size

    with batsim.workspace() as workspace:
        composed: dict[int, tuple[str, str]] = {}
        for name, alias in names.items():
            part = [job for job in listed if job.workload == name]
            path = workspace.add_workload(part, size)
            if any(isinstance(job.profile, Composed) for job in part):
                written = zip(part, read_document(path).jobs, strict=True)
                composed |= {id(job.profile): (alias, entry["profile"]) for job, entry in written}

        def begin(began: Began) -> Driver:
            if began.platform.size != size:
                raise SimulationError(
                    f"Batsim finds {began.platform.size} compute hosts in the platform, and "
                    f"Noctule {size}."
                )
            # A machine that is not described in XML goes to Batsim as equal hosts of other names.
            known = set(platform.names()[:size]).issubset(began.platform.names())
            for told, ours in zip(began.platform.names(), platform.names(), strict=False):
                if known and told and told != ours:
                    raise SimulationError(
                        f"Batsim gives host {told!r} the id that version {workspace.version} gives "
                        f"to {ours!r}; use `noctule serve`, which takes any ids."
                    )
            driver = Driver(dispatcher, began, stores, static, withheld)
            driver.orders.composed = composed
            return driver

        conversation = Conversation(begin)
        flags = ["--enable-dynamic-jobs", *["--enable-profile-reuse"] * bool(composed)]
        record = workspace.run(conversation, conversation.state, flags)
        record.files |= workspace.outputs()
    return record
