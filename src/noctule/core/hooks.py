"""The hooks that a run's policy and agents really override, so that the others cost nothing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from noctule.core.agent import Agent
from noctule.core.policy import Policy

Calls: TypeAlias = tuple[Callable[..., Any], ...]


def _overrides(base: type, owners: Sequence[object], name: str) -> Calls:
    methods = (getattr(owner, name) for owner in owners)
    return tuple(m for m in methods if getattr(m, "__func__", None) is not getattr(base, name))


class Hooks:
    def __init__(self, policy: Policy, agents: Sequence[Agent]) -> None:
        self.submit = _overrides(Agent, agents, "on_submit")
        self.queued = _overrides(Policy, [policy], "on_submit")
        self.resize = _overrides(Agent, agents, "on_resize")
        self.prepare = _overrides(Agent, agents, "prepare")
        self.start = _overrides(Agent, agents, "on_start")
        self.end = _overrides(Agent, agents, "on_end") + _overrides(Policy, [policy], "on_end")
        self.finish = _overrides(Agent, agents, "on_finish")
        self.service = _overrides(Agent, agents, "on_service")
        self.early = _overrides(Agent, agents, "before_policy")
        self.late = _overrides(Agent, agents, "after_policy")
        self.only_policy = not (self.early or self.late or policy.predictor)
        self.launches = bool(self.prepare or self.start)

        watching = [agent for agent in agents if agent.sees_best_effort]
        self.task_prepare = _overrides(Agent, watching, "prepare")
        self.task_start = _overrides(Agent, watching, "on_start")
        self.task_end = _overrides(Agent, watching, "on_end")
