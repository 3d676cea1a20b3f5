"""Small policies that have tripped other schedulers. The tests run them on every backend."""

from noctule import Policy


class Greedy(Policy):
    def decide(self, cluster):
        for job in cluster.waiting:
            if cluster.fits(job):
                cluster.start(job)


class KillsFirst(Greedy):
    def __init__(self, at: float, again: bool = False):
        self.at, self.again = at, again

    def on_submit(self, cluster, job):
        if job.id == "1" and not job.attempts:
            cluster.call_at(self.at, lambda: cluster.kill(job, resubmit=self.again))


class Ticks(Greedy):
    def decide(self, cluster):
        super().decide(cluster)
        if cluster.now % 3 == 0:
            cluster.wake_at(cluster.now + 3)


class Idle(Policy):
    def decide(self, cluster):
        pass
