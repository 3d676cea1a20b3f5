"""A long queue as columns, which numpy scores and sorts at each pass in a fifth of the time."""

from array import array
from bisect import bisect_left
from operator import itemgetter

import numpy as np

from noctule.core.cluster import Cluster
from noctule.core.queueing import queue_place
from noctule.model.job import Job
from noctule.policies.multifactor import Multifactor


class MultifactorColumns:
    """Watches the cluster's queue. After `ranked`, it has a row for each job, in the same order."""

    def __init__(self, order: Multifactor, cluster: Cluster) -> None:
        self._order = order
        self._new = dict.fromkeys(cluster.queue)
        self._places: list[tuple[int, int]] = []
        self._submits, self._size_terms, self._users = array("d"), array("d"), array("q")
        self._user_numbers: dict[str | None, int] = {}
        cluster.queue_watchers.append(self)

    def entered(self, job: Job) -> None:
        self._new[job] = None

    def left(self, job: Job) -> None:
        if job in self._new:
            del self._new[job]
        else:
            at = bisect_left(self._places, queue_place(job))
            del self._places[at], self._submits[at], self._size_terms[at], self._users[at]

    def ranked(self, cluster: Cluster) -> list[Job]:
        """The queue by `Multifactor.scores`, whose sums are made here in the same order."""
        order, numbers = self._order, self._user_numbers
        for job in self._new:
            self._places.insert(at := bisect_left(self._places, queue_place(job)), queue_place(job))
            self._submits.insert(at, job.submit)
            self._size_terms.insert(at, order.size * cluster.width(job) / cluster.full_width)
            self._users.insert(at, numbers.setdefault(job.user, len(numbers)))
        self._new.clear()
        usage_terms = np.array(order.usage_terms(numbers, cluster))
        ages = np.minimum((cluster.now - np.frombuffer(self._submits)) / order.max_age, 1.0)
        priorities = order.age * ages + np.frombuffer(self._size_terms)
        priorities += usage_terms[np.frombuffer(self._users, np.int64)]
        return list(itemgetter(*(-priorities).argsort(kind="stable").tolist())(cluster.queue))
