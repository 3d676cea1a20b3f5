"""First fit: start every job that fits, in the order of arrival, and reserve for none."""

from noctule import Policy


class FirstFit(Policy):
    def decide(self, cluster):
        for job in cluster.waiting:
            if not cluster.free_count:
                break
            if cluster.fits(job):
                cluster.start(job)
