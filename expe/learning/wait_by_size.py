"""Adds to a run's summary the mean wait of its narrow, middling and wide jobs."""

from collections import defaultdict
from statistics import fmean

from noctule import Agent


class WaitBySize(Agent):
    def on_close(self, cluster):
        waits = defaultdict(list)
        for job in cluster.record.jobs:
            if job.attempts:
                share = job.size / cluster.size
                kind = "narrow" if share <= 1 / 32 else "wide" if share >= 1 / 4 else "middling"
                waits[f"{kind}_wait"].append(job.attempts[-1].start - job.submit)
        cluster.record.figures |= {name: fmean(each) for name, each in waits.items()}
