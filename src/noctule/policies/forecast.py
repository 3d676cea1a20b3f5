"""`cluster.forecast`: which policy plays the future."""

from copy import copy
from typing import Any

from noctule.core.cluster import Cluster
from noctule.core.lookahead import expected_starts
from noctule.core.policy import Policy
from noctule.model.choices import choose
from noctule.model.errors import DecisionError
from noctule.model.job import Job
from noctule.policies import POLICIES, Easy


class _LooksAhead(Exception):
    """The policy that plays a forecast has asked for one, which would never end."""


def forecast(cluster: Cluster, policy: Any) -> dict[Job, float]:
    """A policy that itself looks ahead is played by the built-in one that it derives from."""
    if isinstance(policy, str):
        policy = choose("policy", policy, POLICIES)
    if isinstance(policy, type):
        policy = policy()
    if not isinstance(policy := policy or cluster.policy, Policy):
        raise DecisionError(f"cannot forecast with {policy!r}: it is no policy, nor a name of one.")
    try:
        return expected_starts(cluster, policy, _refuse)
    except _LooksAhead:
        return expected_starts(cluster, _built_in(policy), _refuse)


def _built_in(policy: Policy) -> Policy:
    """With the same order and placement. EASY stands for a policy that derives from none."""
    for kind in POLICIES.values():
        if isinstance(policy, kind):
            plain = copy(policy)
            plain.__class__ = kind
            return plain
    return Easy()


def _refuse(cluster: Cluster, policy: object) -> dict[Job, float]:
    raise _LooksAhead
