"""The mathematics of failures and checkpoints. Times are in seconds."""

from noctule.theory.resilience.advice import advise_checkpoint, job_mtbf
from noctule.theory.resilience.cascades import cascade_test, failure_gaps, regimes
from noctule.theory.resilience.chains import Chain, optimal_pattern, plan_chain, simple_pattern
from noctule.theory.resilience.laws import Exponential, Gamma, LogNormal, Weibull, fit_laws
from noctule.theory.resilience.next_step import plan_next
from noctule.theory.resilience.periods import (
    Costs,
    exact_period,
    expected_time,
    refined_period,
    waste,
    wrong_mtbf_price,
    young_daly_period,
)
from noctule.theory.resilience.replay import replay_job
from noctule.theory.resilience.replication import (
    failures_to_interruption,
    replication,
    replication_threshold,
)
from noctule.theory.resilience.traces import draw_failures, with_cascades
from noctule.theory.resilience.workflows import Workflow, simulate_workflow

__all__ = [
    "Chain",
    "Costs",
    "Exponential",
    "Gamma",
    "LogNormal",
    "Weibull",
    "Workflow",
    "advise_checkpoint",
    "cascade_test",
    "draw_failures",
    "exact_period",
    "expected_time",
    "failure_gaps",
    "failures_to_interruption",
    "fit_laws",
    "job_mtbf",
    "optimal_pattern",
    "plan_chain",
    "plan_next",
    "refined_period",
    "regimes",
    "replay_job",
    "replication",
    "replication_threshold",
    "simple_pattern",
    "simulate_workflow",
    "waste",
    "with_cascades",
    "wrong_mtbf_price",
    "young_daly_period",
]
