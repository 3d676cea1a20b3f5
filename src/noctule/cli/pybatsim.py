"""A Noctule policy under the `pybatsim` launcher, which owns the socket and the command line."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from batsim.batsim import BatsimScheduler

from noctule.cli.output import printable, say, tell
from noctule.formats.run_folder import check_run_folder
from noctule.model.errors import InputError, NoctuleError, SimulationError
from noctule.model.job import State
from noctule.model.record import Record
from noctule.simulation.preparation import conclude
from noctule.simulation.request import make_request
from noctule.simulation.serve import Service


def as_pybatsim(policy: object = "easy", **settings: Any) -> type:
    """The class that the `pybatsim` command looks for: in `fooBar.py`, name it `FooBar`.

    `settings` are those of `serve`, with `out` and `overwrite`. The launcher's `-o` and `-O` give
    the same ones, and win.
    """
    return type("Noctule", (_Launched,), {"defaults": {"policy": policy, **settings}})


class _Launched(BatsimScheduler):  # type: ignore[misc]
    """Answers Batsim as `serve` does. pybatsim's own bookkeeping knows nothing of attempts, so it
    is shown only the first and the last event, and is given its counts at the end.
    """

    defaults: ClassVar[dict[str, Any]]

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._reply: Any = None
        with _one_message():
            if not isinstance(options, dict):
                raise InputError('the options must be a JSON object, such as {"policy": "fcfs"}.')
            settings = self.defaults | {k.replace("-", "_"): v for k, v in options.items()}
            self._out, self._overwrite = settings.pop("out", None), settings.pop("overwrite", False)
            request = make_request(settings)
            check_run_folder(self._out, request.settings.files(), self._overwrite)
            self._service = Service(request, None, tell)

    def onSimulationBegins(self) -> None:
        told, network = self.bs, self.bs.network
        self._receive, self._send = network.recv, network.send
        network.recv, network.send = self._next_request, lambda _: self._send(self._reply)
        begins = {
            "compute_resources": told.machines["compute"],
            "storage_resources": told.machines["storage"],
            "config": told.batconf,
            "workloads": told.workloads,
            "profiles": told.profiles,
        }
        event = {"timestamp": told.time(), "type": "SIMULATION_BEGINS", "data": begins}
        self._answer({"now": told.time(), "events": [event]})

    def onDeadlock(self) -> None:
        with _one_message():
            raise SimulationError(
                f"Batsim has been silent {self._service.conversation.state()}. Its own output says "
                "whether it has stopped; if it is only slow, give pybatsim a longer -t."
            )

    def _next_request(self, blocking: bool) -> Any:
        if (request := self._receive(blocking=blocking)) is None:
            return None
        self._answer(request)
        last = [event for event in request["events"] if event["type"] == "SIMULATION_ENDS"]
        return {"now": request["now"], "events": last}

    def _answer(self, request: Any) -> None:
        conversation = self._service.conversation
        with _one_message():
            try:
                self._reply = json.loads(conversation.reply(json.dumps(request).encode()))
                if conversation.record:
                    self._conclude(conversation.record)
            except BaseException:  # no valid reply, so that Batsim stops and does not wait for ever
                self._send("The scheduler has failed; see its own output.")
                raise

    def _conclude(self, record: Record) -> None:
        run = conclude(self._service.assembly, record, self._service.manifest)
        if self._out is not None:
            run.save(self._out, overwrite=self._overwrite)
        say(run.summary)
        states, told = [job.state for job in record.jobs], self.bs
        told.nb_jobs_submitted, told.nb_jobs_rejected = len(states), states.count(State.REJECTED)
        told.nb_jobs_scheduled = told.nb_jobs_completed = len(states) - told.nb_jobs_rejected
        told.nb_jobs_successful = states.count(State.SUCCEEDED)
        told.nb_jobs_killed = states.count(State.KILLED)
        told.nb_jobs_timeout = states.count(State.TIMED_OUT)


@contextmanager
def _one_message() -> Iterator[None]:
    """The launcher would answer any error with a traceback."""
    try:
        yield
    except NoctuleError as error:
        print(f"noctule: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
