"""Telling a pybatsim scheduler from a policy. pybatsim is imported only if the user's code does."""

import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.formats.user_code import find_class
from noctule.model.choices import choose
from noctule.model.errors import InputError

BUNDLED = "pybatsim:"
"""Before the name of a scheduler that comes with pybatsim."""


class ForeignScheduler(Policy):
    """Stands in a request for a pybatsim scheduler, which talks to the simulator itself."""

    source: Any

    def make(self, options: dict[str, Any]) -> Any:
        """A `BatsimScheduler`, by the rules of pybatsim's launcher."""
        source, base = type(self).source, sys.modules["batsim.batsim"].BatsimScheduler
        if isinstance(source, base):
            if options:
                raise InputError("pass the options to the scheduler's constructor yourself.")
            return source
        if isinstance(source, FunctionType):
            source = import_module("batsim.sched").as_scheduler()(source)
        scheduler = source(options)
        return scheduler if isinstance(scheduler, base) else scheduler()

    def decide(self, cluster: Cluster) -> None:
        raise InputError(
            f"{type(self).__name__} is a pybatsim scheduler; give it to `noctule run`, or serve it "
            "with the pybatsim command."
        )


def foreign_class(policy: object) -> type[ForeignScheduler] | None:
    """The stand-in for a `pybatsim:NAME`, or for a module, a class or an instance, if it is one."""
    if isinstance(policy, str) and policy.startswith(BUNDLED):
        from pkgutil import iter_modules  # a plain run does without it

        names = {
            found.name.lower(): found.name
            for found in iter_modules(import_module("schedulers").__path__)
        }
        name = choose("pybatsim scheduler", policy.removeprefix(BUNDLED), names)
        policy = import_module(f"schedulers.{name}")
    if "batsim.batsim" not in sys.modules:
        return None
    bases = [sys.modules["batsim.batsim"].BatsimScheduler]
    if "batsim.sched" in sys.modules:  # its second interface
        bases.append(sys.modules["batsim.sched"].Scheduler)
    if isinstance(policy, ModuleType):
        stem = Path(str(policy.__file__)).stem
        named = getattr(policy, stem[0].upper() + stem[1:], None)
        own = (find_class(policy, base) for base in bases)
        policy = named if callable(named) else next(filter(None, own), None)
        if isinstance(policy, FunctionType):
            return type(policy.__name__, (ForeignScheduler,), {"source": policy})
    kind = policy if isinstance(policy, type) else type(policy)
    if not issubclass(kind, tuple(bases)):
        return None
    return type(kind.__name__, (ForeignScheduler,), {"source": policy})
