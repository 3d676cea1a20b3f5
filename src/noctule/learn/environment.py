"""A Gymnasium environment in which each step picks a waiting job."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from operator import index
from typing import Any, SupportsIndex

import numpy as np
from gymnasium import Env, Space
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from noctule.core.cluster import Cluster
from noctule.learn.observation import COLUMNS, MAX_SLOTS, Observe, action_mask, observe
from noctule.learn.policies import Act, AgentPolicy, ScorePolicy, masked
from noctule.learn.rewards import DenseReward, MetricReward, Reward
from noctule.learn.rules import Rules
from noctule.model.errors import DecisionError, InputError, as_input_error
from noctule.model.job import Job
from noctule.plugin import basics
from noctule.plugin.settings import count, natural, switch
from noctule.simulation.preparation import Excerpt, read_inputs
from noctule.simulation.request import make_request
from noctule.simulation.run import Run
from noctule.simulation.simulation import Simulation
from noctule.simulation.workloads import Source


class SchedulingEnv(Env[Any, SupportsIndex]):
    """Action i picks the i-th oldest waiting job, and action `slots` waits for the next event.

    Args:
        workload: What `simulate` takes. It is read, selected and scaled once.
        episode_jobs: The consecutive jobs of an episode, which begins on an empty machine. None,
            or more than there are, takes them all.
        slots: How many of the oldest waiting jobs are shown.
        binding: Whether a pick stands until its job starts, as in RLScheduler.
        backfill: Whether other jobs may overtake a pick that does not fit.
        reward: A metric of the summary, or a function of the cluster and the summary.
        dense: Whether the metric is paid as jobs wait, and not all at the end.
        observation: A function of the cluster and the jobs in the slots.
        observation_space: The space of what that function gives.
        strict: Whether a masked action raises, in place of picking the oldest job.
        settings: Those of a run. Without `seed`, each episode draws its own.

    Attributes:
        jobs: The jobs in the slots.
        log: The whole workload, after selection and scaling.
        run: The `Run` of the episode, once it is over.
    """

    def __init__(
        self,
        workload: Source | Sequence[Source],
        *,
        episode_jobs: int | None = 256,
        slots: int = 128,
        binding: bool = False,
        backfill: bool = True,
        reward: str | Reward = "mean_bounded_slowdown",
        dense: bool = False,
        observation: Observe | None = None,
        observation_space: Space[Any] | None = None,
        strict: bool = False,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        for name in ("policy", "order", "backfill_order", "starvation"):
            if settings.get(name) is not None:
                raise InputError(f"{name} has no effect, since the agent picks; leave it out.")
        if (observation is None) != (observation_space is None):
            raise InputError("give observation and observation_space together, or neither.")
        if dense and not isinstance(reward, str):
            raise InputError("dense=True has no effect on a reward of your own; leave it out.")
        with as_input_error("slots"):
            self.slots = count(slots)
        if self.slots > MAX_SLOTS:
            raise InputError(f"slots: {self.slots:,} is past the limit of {MAX_SLOTS:,}.")
        with as_input_error("binding and backfill"):
            self.binding, self.backfill = switch(binding), switch(backfill)
        self.observation, self.strict = observation, strict
        self.action_space: Space[Any] = Discrete(self.slots + 1)
        self.observation_space = (
            Box(0.0, 1.0, (self.slots, len(COLUMNS)), np.float32)
            if observation_space is None
            else observation_space
        )
        rules = {"policy": ScorePolicy, "binding": self.binding, "backfill": self.backfill}
        self._settings: dict[str, Any] = settings | rules
        request = make_request({"workload": workload, **self._settings})
        self._parts = request.policy.predictor, request.policy.placement
        self.log, self._machine = read_inputs(request, [])
        if not (total := len(self.log.jobs)):
            raise InputError(f"{self.log.name}: has no job to learn from.")
        with as_input_error("episode_jobs"):
            self.episode_jobs = total if episode_jobs is None else min(count(episode_jobs), total)
        if isinstance(reward, str):
            tau = request.settings[basics.TAU]
            reward = DenseReward(reward, self.episode_jobs, tau) if dense else MetricReward(reward)
        self._fresh_reward = self._reward = reward
        self.jobs: list[Job] = []
        self.run: Run | None = None
        self._simulation: Simulation | None = None
        self._is_over = True
        self._may_wait = True

    @property
    def cluster(self) -> Cluster:
        """The present state, as a policy sees it."""
        if self._simulation is None:
            raise ResetNeeded("call reset() first.")
        return self._simulation.cluster

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options={"first_job": i}` begins at the log's job i, from 0, and not at a random one."""
        super().reset(seed=seed)
        first, settings = self._first_job(options or {}), dict(self._settings)
        if settings.get("seed") is None:
            settings["seed"] = int(self.np_random.integers(2**31))
        if agents := settings.get("agents"):  # an object would remember the last episode
            settings["agents"] = deepcopy(agents)
        self.close()
        jobs = replace(self.log, jobs=self.log.jobs[first : first + self.episode_jobs])
        excerpt: Any = Excerpt(jobs, self._machine)
        self._simulation = simulation = Simulation(excerpt, **settings)
        policy = simulation.cluster.policy
        assert isinstance(policy, ScorePolicy)
        self._policy, self.run, self._is_over = policy, None, False
        if isinstance(self._fresh_reward, DenseReward):
            self._reward = deepcopy(self._fresh_reward)
        self._go_on(simulation, None)
        return self._observe(simulation.cluster), {"first_job": first, "seed": settings["seed"]}

    def step(self, action: SupportsIndex) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if (simulation := self._simulation) is None or self._is_over:
            raise ResetNeeded("no episode is under way; call reset().")
        cluster, jobs, slot = simulation.cluster, self.jobs, index(action)
        if not 0 <= slot <= self.slots:
            raise DecisionError(f"there is no action {slot}; they go from 0 to {self.slots}.")
        is_masked = not (slot < len(jobs) or (slot == self.slots and self._may_wait))
        if is_masked:
            if self.strict:
                raise DecisionError(masked(slot, len(jobs), self.slots))
            slot = 0
        if jobs:  # there is none if every job of the episode was rejected
            rules = self._policy.rules
            rules.pick(cluster, jobs[slot] if slot < self.slots else None)
            self._go_on(simulation, rules)
        info: dict[str, Any] = {"masked_action": is_masked}
        if self.run:
            self._is_over, info["summary"] = True, self.run.summary
        reward = float(self._reward(cluster, info.get("summary")))
        return self._observe(cluster), reward, self._is_over, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are allowed, as sb3-contrib asks for it."""
        return action_mask(len(self.jobs), self.slots, self._may_wait)

    def as_policy(self, act: Act) -> AgentPolicy:
        """A policy that asks `act(observation, mask)`, under this environment's rules.

        It has the environment's predictor and placement too.
        """
        policy = AgentPolicy(
            act,
            slots=self.slots,
            binding=self.binding,
            backfill=self.backfill,
            observation=self.observation,
        )
        policy.predictor, policy.placement = deepcopy(self._parts)
        return policy

    def close(self) -> None:
        self._is_over = True
        if self._simulation:
            self._simulation.close()

    def _first_job(self, options: dict[str, Any]) -> int:
        if unknown := set(options) - {"first_job"}:
            raise InputError(f"reset has no option {min(unknown)!r}; its only one is 'first_job'.")
        last = len(self.log.jobs) - self.episode_jobs
        if options.get("first_job") is None:
            return int(self.np_random.integers(last + 1))
        with as_input_error("first_job"):
            first = natural(options["first_job"])
        if first > last:
            raise InputError(
                f"first_job: an episode of {self.episode_jobs:,} jobs from {first:,} would pass "
                f"the end of the log; give at most {last:,}."
            )
        return first

    def _go_on(self, simulation: Simulation, rules: Rules | None) -> None:
        """Play to the next pick, or to the end. `rules` is None before the first pass."""
        cluster = simulation.cluster
        while not (rules and (jobs := rules.offer(cluster))):
            if not simulation.next_decision():
                self.jobs, self._may_wait, self.run = [], True, simulation.finish()
                return
            rules = self._policy.rules  # on Batsim, the policy begins only now
            rules.open(cluster)
        self.jobs, self._may_wait = jobs[: self.slots], rules.may_wait(cluster)

    def _observe(self, cluster: Cluster) -> Any:
        if self.observation:
            return self.observation(cluster, self.jobs)
        return observe(cluster, self.jobs, self.slots)
