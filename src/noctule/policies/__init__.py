"""Who starts where: queues, orders, predictors and placement."""

from noctule.core.policy import Policy
from noctule.policies.conservative import Conservative
from noctule.policies.easy import Easy
from noctule.policies.fcfs import Fcfs
from noctule.policies.multifactor import Multifactor

POLICIES: dict[str, type[Policy]] = {"fcfs": Fcfs, "easy": Easy, "conservative": Conservative}

__all__ = ["Conservative", "Easy", "Fcfs", "Multifactor"]
