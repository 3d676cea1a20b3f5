"""`serve`: be the scheduler of a Batsim that the user starts."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from os.path import isabs, isfile
from pathlib import Path
from typing import Any

from noctule.batsim.conversation import Conversation
from noctule.batsim.driver import Driver
from noctule.batsim.protocol.codec import key_of
from noctule.batsim.session import listen
from noctule.core.agent import Agent
from noctule.formats.batsim_workload import read_document, workload_from_document
from noctule.formats.run_folder import check_run_folder
from noctule.formats.simgrid import read_platform
from noctule.model.errors import InputError, SimulationError
from noctule.model.events import Began
from noctule.model.platform import Platform
from noctule.model.workload import JobSpec, Workload
from noctule.plugin import basics
from noctule.plugin.assembly import Assembly
from noctule.simulation.catalogue import all_settings
from noctule.simulation.garbage import rare_collections
from noctule.simulation.machine import map_stores
from noctule.simulation.manifest import make_manifest
from noctule.simulation.preparation import (
    Progress,
    assemble,
    conclude,
    make_dispatcher,
)
from noctule.simulation.request import Request, make_request
from noctule.simulation.run import Run

ENDPOINT = "tcp://127.0.0.1:28000"
_FIRST_REMINDER = 5.0
"""Seconds. Each later one comes after twice as long."""


def serve(
    endpoint: str = ENDPOINT,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    agents: Sequence[Agent] = (),
    progress: Progress | None = None,
    tell: Callable[[str], object] | None = None,
    **settings: Any,
) -> Run:
    """Wait for Batsim at a ZeroMQ endpoint, schedule its jobs, and return the run.

    Args:
        tell: Called with a sentence when the endpoint is bound, and while Batsim is silent.

    The other arguments are those of `simulate`, without the settings that make the workload or
    start the simulator.
    """
    request = make_request({"agents": agents or None, **settings})
    check_run_folder(out, request.settings.files(), overwrite)
    service = Service(request, progress, tell or (lambda _: None))
    with rare_collections(), listen(endpoint) as session:
        service.announce(session.endpoint)
        record = session.converse(service.conversation, service.watch)
    run = conclude(service.assembly, record, service.manifest)
    if out is not None:
        run.save(out, overwrite=overwrite)
    return run


class Service:
    """A run whose jobs and hosts are known only once Batsim has spoken."""

    assembly: Assembly
    manifest: dict[str, Any]

    def __init__(
        self,
        request: Request,
        progress: Progress | None,
        tell: Callable[[str], object],
    ) -> None:
        self.conversation = Conversation(self._begin)
        self._request, self._progress, self._tell = request, progress, tell
        self._endpoint = ""
        self._flags: dict[str, str] = {}
        self._silence, self._reminder = 0.0, _FIRST_REMINDER
        settings = request.settings
        for setting in all_settings().values():
            if not setting.serve and settings.given(setting):
                flag = setting.flag
                raise InputError(f"{flag} does not apply when you start Batsim; leave it out.")
        settings.refuse_without(basics.PLATFORM, basics.MASTER, basics.ROLES)
        self._platform: Platform | None = settings[basics.PLATFORM]
        if isinstance(path := settings[basics.PLATFORM], str | Path):
            self._platform = read_platform(path, settings[basics.MASTER], settings[basics.ROLES])

    def announce(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._tell(
            f"Waiting for Batsim at {endpoint}. Start it with (for Batsim 5, add '' at the end): "
            f"batsim -p PLATFORM.xml -w WORKLOAD.json -s {shlex.quote(endpoint)}"
        )

    def watch(self, silence: float, gone: bool) -> None:
        state, timeout = self.conversation.state(), self._request.settings[basics.TIMEOUT]
        if gone:
            needed = "".join(f" {user} needs its {flag}." for flag, user in self._flags.items())
            raise SimulationError(
                f"Batsim has gone {state}: it aborted or deadlocked, and its own output says why."
                + needed
            )
        if self.conversation.begun:
            waiting = f"Batsim has been silent for {silence:.0f} s {state}"
        else:
            waiting = f"no Batsim has connected to {self._endpoint} in {silence:.0f} s"
        if timeout is not None and silence > timeout:
            raise SimulationError(f"{waiting}; giving up, as --timeout asks.")
        if silence < self._silence:
            self._reminder = _FIRST_REMINDER
        self._silence = silence
        if silence >= self._reminder:
            self._reminder *= 2
            self._tell(f"Still waiting: {waiting}. Ctrl-C stops.")

    def _begin(self, began: Began) -> Driver:
        # Knowing the jobs that are still due lets an instant wait for all of them.
        paths = {name: Path(path) for name, path in began.workloads.items()}
        readable = all(isabs(path) and isfile(path) for path in paths.values())
        workload, key = _read(paths if readable else {})
        workload.name = "+".join(path.stem for path in paths.values()) or workload.name
        platform, settings = self._matching(began.platform), self._request.settings
        inputs = list(paths.values()) if readable else []

        self.assembly = assembly = assemble(self._request, workload, platform, "serve", inputs)
        self.manifest = make_manifest(self._request, assembly)
        if inputs:  # so that the run can be replayed without Batsim
            self.manifest["settings"]["workload"] = [str(paths[name]) for name in sorted(paths)]
            self.manifest["settings"]["nodes"] = None if self._platform else platform.size
        self._flags = dict(assembly.batsim_flags)
        if (user := self._flags.pop("--enable-dynamic-jobs", None)) and not began.dynamic_jobs:
            raise InputError(f"for {user}, Batsim needs --enable-dynamic-jobs; start it with that.")
        static = {key(job): job for job in assembly.workload.jobs}
        submitted = set(map(key, assembly.submissions))
        return Driver(
            make_dispatcher(assembly, self._progress),
            began,
            lambda labels: map_stores(settings, platform, labels),
            static if readable else None,
            frozenset(static.keys() - submitted),
        )

    def _matching(self, told: Platform) -> Platform:
        """The user's own copy of the platform, which also has speeds and routes."""
        if (platform := self._platform) is None:
            return told
        names, stores = told.names(), len(platform.stores)
        if platform.names() != names:  # Batsim's --mmax, or the order of version 5
            platform = platform.renumbered(names)
        if platform.names() != names or len(told.stores) != stores:
            raise InputError(
                f"{platform.name}: its hosts are not those that Batsim simulates; give --platform "
                "the file that Batsim has."
            )
        return platform


def _read(paths: dict[str, Path]) -> tuple[Workload, Callable[[JobSpec], str]]:
    """The jobs of Batsim's files, and a function that gives Batsim's name for each."""
    documents = {name: read_document(paths[name]) for name in sorted(paths)}
    parts = [workload_from_document(read, paths[name], name) for name, read in documents.items()]
    jobs = sorted((job for part in parts for job in part.jobs), key=lambda job: job.submit)
    written = {
        f"{name}!{str(entry['id']).removeprefix(name + '!')}"
        for name, read in documents.items()
        for entry in read.jobs
    }

    def key(job: JobSpec) -> str:
        """Only the files that we wrote respell the ids on which Batsim might abort."""
        plain = f"{job.workload}!{job.id}"
        return plain if plain in written else key_of(job.workload, job.id)

    return replace(parts[0], jobs=jobs) if parts else Workload([]), key
