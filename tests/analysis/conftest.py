import pytest

from noctule import Busy, JobSpec, Workload, simulate


@pytest.fixture(scope="session")
def schedule():
    """Simulate rows of (submission, nodes, run time), whose ids count from 1."""

    def run(nodes, rows, **settings):
        jobs = [
            JobSpec(str(at), r, q, p, Busy(p), user=f"user{at % 2}")
            for at, (r, q, p) in enumerate(rows, 1)
        ]
        return simulate(Workload(jobs, nodes), **settings)

    return run


@pytest.fixture(scope="session")
def runs(schedule):
    """FCFS starts these jobs at 0, 10, 20, 30 and 30; EASY at 0, 10, 28, 3 and 10."""
    rows = [(0, 3, 10), (1, 2, 10), (2, 4, 10), (3, 1, 25), (4, 1, 5)]
    return {name: schedule(4, rows, policy=name) for name in ("fcfs", "easy")}
