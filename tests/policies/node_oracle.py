"""The three policies on shared nodes with a pool, by brute force over whole seconds.

It shares no code with Noctule. A job is a dict of `size`, `run`, `limit`, `submit`, `need` (cores,
memory and GPUs on each node, or None for whole nodes), `nodes` (those that it may use) and `pool`.
"""

from fractions import Fraction


class Machine:
    def __init__(self, capacities, pool, jobs):
        self.capacities, self.pool, self.jobs = capacities, pool, jobs
        self.bookings = {}  # job -> start, end, nodes
        self.started = {}

    def takes(self, job, node):
        return [Fraction(x) for x in self.jobs[job]["need"] or self.capacities[node]]

    def places(self, job, start):
        """The lowest nodes on which the job can run from then on, beside all other bookings."""
        facts = self.jobs[job]
        others = [(j, *booking) for j, booking in self.bookings.items() if j != job]
        good = set(facts["nodes"])
        for time in {start, *(s for _, s, _, _ in others if start < s < start + facts["limit"])}:
            there = [(j, nodes) for j, s, e, nodes in others if s <= time < e]
            if facts["pool"] + sum(self.jobs[j]["pool"] for j, _ in there) > self.pool:
                return None
            for node in list(good):
                uses = [
                    self.takes(j, node) for j, nodes in [*there, (job, [node])] if node in nodes
                ]
                if any(sum(u[r] for u in uses) > self.capacities[node][r] for r in range(3)):
                    good.remove(node)
        return sorted(good)[: facts["size"]] if len(good) >= facts["size"] else None

    def reserve(self, job, now):
        start = now
        while not (nodes := self.places(job, start)):
            start += 1
        self.bookings[job] = start, start + self.jobs[job]["limit"], nodes
        return start

    def start(self, job, now):
        if nodes := self.places(job, now):
            self.bookings[job] = now, now + self.jobs[job]["limit"], nodes
            self.started[job] = now, nodes
        return bool(nodes)


def fcfs(machine, queue, now, ended):
    while queue and machine.start(queue[0], now):
        del queue[0]


def easy(machine, queue, now, ended):
    fcfs(machine, queue, now, ended)
    if queue:
        machine.reserve(queue[0], now)
        queue[1:] = [job for job in queue[1:] if not machine.start(job, now)]
        del machine.bookings[queue[0]]


def conservative(machine, queue, now, ended):
    for job in queue if ended else ():
        if job in machine.bookings:
            machine.reserve(job, now)
    for job in list(queue):
        start = machine.bookings[job][0] if job in machine.bookings else machine.reserve(job, now)
        if start == now and machine.start(job, now):
            queue.remove(job)


def schedule(policy, capacities, pool, jobs):
    """The start and the nodes of each job."""
    machine, queue, now = Machine(capacities, pool, jobs), [], 0
    while len(machine.started) < len(jobs):
        ended = [
            job
            for job, (start, _) in machine.started.items()
            if start + min(jobs[job]["run"], jobs[job]["limit"]) == now
        ]
        for job in ended:
            del machine.bookings[job]
        queue += (arrived := [job for job, facts in enumerate(jobs) if facts["submit"] == now])
        due = any(machine.bookings.get(job, [None])[0] == now for job in queue)
        if ended or arrived or due:
            policy(machine, queue, now, ended)
        now += 1
    return [machine.started[job] for job in range(len(jobs))]
