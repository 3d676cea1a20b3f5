"""EASY with a score of three exponents, a family that holds FCFS, SPF, SAF and nearly WFP3."""

from math import log1p

from noctule.policies import Easy


class Score(Easy):
    """The lowest e^length q^width / w^age goes first, for estimate e, size q and wait w."""

    def __init__(self, length: float = 0.0, width: float = 0.0, age: float = 1.0) -> None:
        def score(job, cluster):
            waited = cluster.now - job.submit
            return length * log1p(job.estimate) + width * log1p(job.size) - age * log1p(waited)

        super().__init__(order=score)
