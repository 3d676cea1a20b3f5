"""`Simulation`, a run that steps and forks, and `simulate`, which plays one to its end."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Protocol, Self

from noctule.batsim.foreign import ForeignScheduler
from noctule.core.agent import Agent
from noctule.core.cluster import Cluster
from noctule.execution.delays import DelayBackend
from noctule.formats.run_folder import check_run_folder
from noctule.formats.writing import spare_inputs
from noctule.model.errors import InputError, SimulationError, as_input_error
from noctule.model.record import Record
from noctule.model.units import format_duration, parse_duration
from noctule.simulation.garbage import rare_collections
from noctule.simulation.machine import Machine
from noctule.simulation.manifest import make_manifest
from noctule.simulation.preparation import (
    Progress,
    batsim_for,
    conclude,
    make_dispatcher,
    prepare,
)
from noctule.simulation.request import Request, change_policy, make_request
from noctule.simulation.run import Run
from noctule.simulation.workloads import Source


class _Backend(Protocol):
    def run(self) -> Record | None:
        """Play until the dispatcher pauses or its `until` comes. Gives the record at the end."""


class Simulation:
    """A run that has been set up, and goes on when it is told to. It takes what `simulate` takes.

    Use it in a `with` block if a run on real Batsim may be left before its end.
    """

    def __init__(
        self,
        workload: Source | Sequence[Source],
        *,
        agents: Sequence[Agent | type[Agent] | str | Path] = (),
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        self._given = {"workload": workload, "agents": agents or None, **settings}
        self._request = request = make_request(self._given)
        with rare_collections():
            self._assembly, machine, storage = prepare(request)
            self.manifest = make_manifest(request, self._assembly)
            self._dispatcher = make_dispatcher(self._assembly, progress)
            self._backend = self._make_backend(request, machine, storage, progress)
        self._run: Run | None = None
        self._is_broken = False

    @property
    def cluster(self) -> Cluster:
        return self._dispatcher.cluster

    @property
    def now(self) -> float:
        return self.cluster.now

    def next_decision(self) -> Cluster | None:
        """Play on to where `decide` would run, and give the cluster; None once the run is over.

        The caller decides in the policy's place, until the next call.
        """
        self._refuse_foreign("be stepped")
        self.manifest["steered"] = True
        self._play(inf, by_caller=True)
        return None if self._run else self.cluster

    def run_until(self, time: float | str) -> None:
        """Let the policy decide up to and at this time, from any decision that is open."""
        self._refuse_foreign("be stepped")
        with as_input_error("run_until"):
            until = parse_duration(time)
        if until < self.now:
            raise InputError(f"run_until: it is already {format_duration(self.now)}, past {time}.")
        with rare_collections(len(self._assembly.workload.jobs)):
            self._play(until)

    def finish(self) -> Run:
        """Let the policy decide to the end, from any decision that is open."""
        with rare_collections(len(self._assembly.workload.jobs)):
            self._play(inf)
        assert self._run
        return self._run

    def fork(self, **settings: Any) -> Self:
        """An independent copy, with the same true future. The policy's settings may change."""
        from noctule.core.copying import copy_state  # a plain run needs no pickle

        self._refuse_foreign("be forked")
        if self._assembly.backend != "embedded":
            raise InputError("a run with --backend batsim cannot be forked; use the embedded one.")
        if self._run or self._is_broken:
            raise SimulationError("cannot fork a run that is over.")
        assembly, dispatcher, twin = self._assembly, self._dispatcher, copy(self)
        lists = [assembly.workload.jobs, assembly.submissions, assembly.unprogrammed]
        lists += assembly.workload.detailed, assembly.recorded.detailed
        twin._assembly, twin._dispatcher, twin._backend, twin.manifest = copy_state(
            (assembly, dispatcher, self._backend, self.manifest),
            self.cluster,
            shared=(*lists, assembly.settings, dispatcher.progress),
        )
        if settings:
            twin._change_policy(settings)
        return twin

    def close(self) -> None:
        """Give up the run, and stop the Batsim that it started."""
        self._is_broken = True
        if close := getattr(self._backend, "close", None):
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _play(self, until: float, *, by_caller: bool = False) -> None:
        if self._run:
            return
        if self._is_broken:
            raise SimulationError("this run was closed, or stopped on an error; make another.")
        self._dispatcher.until, self._dispatcher.by_caller = until, by_caller
        self._is_broken = True  # an instant that is left in its middle cannot go on
        if (record := self._backend.run()) is not None:
            self._run = conclude(self._assembly, record, self.manifest)
        self._is_broken = False

    def _change_policy(self, changes: dict[str, Any]) -> None:
        self._given, request = change_policy(self._given, self._request, changes)
        policy, former = request.policy, self.cluster.policy
        if type(policy.predictor) is type(former.predictor) and "predictor" not in changes:
            policy.predictor = former.predictor  # with what it has learnt
        self._request, self._assembly.policy = request, policy
        self.manifest = self.manifest | {
            "settings": request.as_json(),
            "policy": type(policy).__name__,
            "predictor": type(policy.predictor).__name__ if policy.predictor else None,
            "steered": True,
        }
        self._dispatcher.change_policy(policy)

    def _refuse_foreign(self, what: str) -> None:
        if isinstance(self._request.policy, ForeignScheduler):
            raise InputError(f"a run of a pybatsim scheduler cannot {what}; use a noctule.Policy.")

    def _make_backend(
        self,
        request: Request,
        machine: Machine,
        storage: dict[str, int],
        progress: Progress | None,
    ) -> _Backend:
        """Each backend but the first is imported late, so that a plain run starts fast."""
        assembly, dispatcher = self._assembly, self._dispatcher
        specs, is_foreign = assembly.submissions, isinstance(request.policy, ForeignScheduler)
        if assembly.backend == "embedded" and not is_foreign:
            machine.platform.require_modelled()
            if not assembly.computing():
                return DelayBackend(dispatcher, specs)
            from noctule.execution.physical import PhysicalBackend

            return PhysicalBackend(dispatcher, specs, storage)
        from noctule.batsim.launch import run_on_batsim
        from noctule.batsim.suspended import SuspendedBackend

        batsim = batsim_for(assembly, machine) if assembly.backend == "batsim" else None
        if is_foreign:
            from noctule.simulation.foreign_run import run_foreign

            play = partial(run_foreign, assembly, batsim, progress)
        else:
            assert batsim
            jobs = assembly.workload.jobs
            play = partial(run_on_batsim, dispatcher, jobs, specs, lambda _: storage, batsim)
        return SuspendedBackend(dispatcher, play)


def simulate(
    workload: Source | Sequence[Source],
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    agents: Sequence[Agent | type[Agent] | str | Path] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Schedule a workload, and return the run.

    Args:
        workload: A log, a Batsim workload or a recipe; a `Workload`; or several of these.
        out: A folder to write the run to.
        overwrite: Whether `out` may replace another run's folder.
        agents: Your own agents, as objects, classes or files, which act after the built-in ones.
        progress: Called now and then with the number of jobs that have ended, and of all jobs.
        settings: Any flag of `noctule run`, such as `policy="fcfs"` or `nodes=128`, and the
            arguments of the policy's constructor. `policy` also takes a class or an instance.

    Raises:
        InputError: A file or a setting is wrong.
        DecisionError: The policy asked for something impossible.
        SimulationError: Jobs were left waiting for ever, or Batsim died.
    """
    check_run_folder(out, (), overwrite)
    with rare_collections():
        simulation = Simulation(workload, agents=agents, progress=progress, **settings)
        if out is not None:
            spare_inputs(simulation.manifest["inputs"], Path(out))
        run = simulation.finish()
        if out is not None:
            run.save(out, overwrite=overwrite)
    return run
