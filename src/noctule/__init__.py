"""Noctule: a scheduler toolkit for the Batsim HPC simulator."""

from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports
from noctule.model.version import VERSION as __version__

if TYPE_CHECKING:  # and on first use, so that `import noctule.theory` loads no simulator
    from noctule.advice.capacity import find_capacity
    from noctule.advice.controller import advise_controller
    from noctule.advice.sessions import save_sessions
    from noctule.advice.twin import check_slurm, compare_waits
    from noctule.cli.pybatsim import as_pybatsim
    from noctule.core.agent import Agent
    from noctule.core.cluster import Cluster
    from noctule.core.plan import Plan
    from noctule.core.policy import Policy, Predictor
    from noctule.features.io.apex import steady_windows
    from noctule.features.requests.runtimes import read_run_times
    from noctule.features.resilience.failure_logs import read_failure_log
    from noctule.features.resilience.task_files import read_chain
    from noctule.features.resilience.workflow_shapes import fork_join, layered
    from noctule.formats.machine_files import read_machine
    from noctule.formats.named_nodes import Node, make_platform
    from noctule.formats.wfformat import read_workflow
    from noctule.formats.workload_writers import write_workload
    from noctule.model.errors import DecisionError, InputError, NoctuleError, SimulationError
    from noctule.model.job import Attempt, Job, State
    from noctule.model.needs import Needs
    from noctule.model.nodeset import NodeSet
    from noctule.model.profiles import Busy, Composed, Pfs
    from noctule.model.workload import JobSpec, Ties, Workload
    from noctule.simulation.catalogue import list_choices
    from noctule.simulation.explain import explain
    from noctule.simulation.run import Run
    from noctule.simulation.serve import serve
    from noctule.simulation.simulation import Simulation, simulate
    from noctule.simulation.workloads import read_workload

__all__ = [
    "Agent",
    "Attempt",
    "Busy",
    "Cluster",
    "Composed",
    "DecisionError",
    "InputError",
    "Job",
    "JobSpec",
    "Needs",
    "NoctuleError",
    "Node",
    "NodeSet",
    "Pfs",
    "Plan",
    "Policy",
    "Predictor",
    "Run",
    "Simulation",
    "SimulationError",
    "State",
    "Ties",
    "Workload",
    "__version__",
    "advise_controller",
    "as_pybatsim",
    "check_slurm",
    "compare_waits",
    "explain",
    "find_capacity",
    "fork_join",
    "layered",
    "list_choices",
    "make_platform",
    "read_chain",
    "read_failure_log",
    "read_machine",
    "read_run_times",
    "read_workflow",
    "read_workload",
    "save_sessions",
    "serve",
    "simulate",
    "steady_windows",
    "write_workload",
]

__getattr__, __dir__ = lazy_exports(__name__)
