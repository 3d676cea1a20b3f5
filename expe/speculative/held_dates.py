"""The authors' own experiment: jobs of the whole machine, all submitted at the start."""

import pandas as pd
from scipy.stats import truncnorm

from noctule import Busy, JobSpec, Workload, simulate

HOUR = 3600
LAW = truncnorm(-4, 6, 8 * HOUR, 2 * HOUR)
"""Normal(8 h, 2 h), cut to [0, 20 h]."""
CASES = {  # the settings, and the utilization that the authors' code gives
    "Own limit": ({"requests": "limit"}, 0.404),
    "NEURO, 10 runs": ({"requests": "neuro", "past_runs": 10}, 0.641),
    "Speculative": ({"requests": "speculative", "past_runs": 100, "request_cost": "cloud"}, 0.673),
}


def utilizations(policy, draws):
    """The work of 100 jobs over their makespan, as the authors count it: a mean for each case."""
    rows = []
    for seed in range(draws):
        lengths = LAW.rvs(200, random_state=seed).tolist()
        own = {"application": "normal", "extra": {"past_runs": lengths[100:]}}
        jobs = [JobSpec(str(at), 0, 1, 20 * HOUR, Busy(lengths[at]), **own) for at in range(100)]
        runs = {
            name: simulate(Workload(jobs, 1), policy=policy, **settings)
            for name, (settings, _) in CASES.items()
        }
        rows.append({n: sum(lengths[:100]) / run.summary["makespan"] for n, run in runs.items()})
    return pd.DataFrame(rows).mean()
