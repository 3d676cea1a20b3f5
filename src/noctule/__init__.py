"""Noctule: a scheduler toolkit for the Batsim HPC simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from noctule.model.version import VERSION as __version__

if TYPE_CHECKING:
    from noctule.advice.capacity import find_capacity
    from noctule.advice.controller import advise_controller
    from noctule.advice.sessions import save_sessions
    from noctule.cli.pybatsim import as_pybatsim
    from noctule.core.agent import Agent
    from noctule.core.cluster import Cluster
    from noctule.core.plan import Plan
    from noctule.core.policy import Policy, Predictor
    from noctule.formats.workload_writers import write_workload
    from noctule.model.errors import DecisionError, InputError, NoctuleError, SimulationError
    from noctule.model.job import Attempt, Job, State
    from noctule.model.nodeset import NodeSet
    from noctule.model.profiles import Busy
    from noctule.model.workload import JobSpec, Workload
    from noctule.simulation.explain import explain
    from noctule.simulation.run import Run
    from noctule.simulation.serve import serve
    from noctule.simulation.simulation import Simulation, simulate
    from noctule.simulation.workloads import read_workload

_HOMES = {
    "cli.pybatsim": "as_pybatsim",
    "core.agent": "Agent",
    "core.cluster": "Cluster",
    "core.plan": "Plan",
    "core.policy": "Policy Predictor",
    "formats.workload_writers": "write_workload",
    "model.errors": "DecisionError InputError NoctuleError SimulationError",
    "model.job": "Attempt Job State",
    "model.nodeset": "NodeSet",
    "model.profiles": "Busy",
    "model.workload": "JobSpec Workload",
    "advice.capacity": "find_capacity",
    "simulation.explain": "explain",
    "advice.controller": "advise_controller",
    "simulation.run": "Run",
    "simulation.serve": "serve",
    "advice.sessions": "save_sessions",
    "simulation.simulation": "Simulation simulate",
    "simulation.workloads": "read_workload",
}

__all__ = [
    "Agent",
    "Attempt",
    "Busy",
    "Cluster",
    "DecisionError",
    "InputError",
    "Job",
    "JobSpec",
    "NoctuleError",
    "NodeSet",
    "Plan",
    "Policy",
    "Predictor",
    "Run",
    "Simulation",
    "SimulationError",
    "State",
    "Workload",
    "__version__",
    "advise_controller",
    "as_pybatsim",
    "explain",
    "find_capacity",
    "read_workload",
    "save_sessions",
    "serve",
    "simulate",
    "write_workload",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import noctule.theory` loads no simulator."""
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"noctule.{module}"), name)
    raise AttributeError(f"module 'noctule' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
