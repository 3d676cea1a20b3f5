"""Learning a policy: a Gymnasium environment, and the way from an agent back to a policy."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from noctule.lazy import lazy_exports

if TYPE_CHECKING:
    from noctule.learn.environment import SchedulingEnv
    from noctule.learn.policies import AgentPolicy, ScorePolicy
    from noctule.learn.trained import load_agent, save_agent, slot_policy
    from noctule.learn.tuning import Tuning

__all__ = [
    "AgentPolicy",
    "SchedulingEnv",
    "ScorePolicy",
    "Tuning",
    "load_agent",
    "save_agent",
    "slot_policy",
]

__getattr__, __dir__ = lazy_exports(__name__)

if find_spec("gymnasium"):  # a trained agent runs without it
    from gymnasium import register

    register("noctule/Scheduling-v0", entry_point=f"{__name__}.environment:SchedulingEnv")
