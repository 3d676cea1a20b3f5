"""The virtual clock of fair-share, against the general channel with the same strategy."""

from random import Random

import pytest

from noctule import JobSpec, Workload, simulate
from noctule.model.profiles import Composed, Delay, Pfs
from noctule.theory.io.strategies import fair_share


@pytest.mark.parametrize("seed", range(6))
def test_both_channels_give_one_run(seed):
    draw, jobs = Random(seed), []
    for n in range(40):
        steps = Delay(draw.randint(1, 9)), Pfs(draw.choice([0, 1e7]), draw.randint(1, 9) * 1e7)
        limit = draw.choice([15.5, 1e4])  # some are cut in a transfer
        jobs.append(JobSpec(str(n), n // 3 * 8, draw.randint(1, 8), limit, Composed(steps, 3)))
    settings = {"pfs_bandwidth": 2e8, "node_bandwidth": 4e7, "io_window": (20, 90)}
    fast, general = (
        simulate(Workload(jobs, 32), io=strategy, io_trace=50, **settings)
        for strategy in ("fair-share", lambda *arguments: fair_share(*arguments))
    )
    for column in "finish_time", "io_delay", "yield":
        assert list(fast.jobs[column]) == pytest.approx(list(general.jobs[column]), abs=2e-6)
    for key in "io_bytes_written", "io_min_yield", "io_efficiency", "timed_out":
        assert fast.summary[key] == pytest.approx(general.summary[key])
