"""A second simulator, as plain as can be, to hold the engine against.

At every event it solves all rates from nothing, over every pair's route, and adds up each host's
power as exact fractions. Of Noctule it uses only the platform reader.
"""

from collections import defaultdict
from fractions import Fraction
from math import inf
from types import SimpleNamespace

INSTANT = 1e-9


def flatten(profiles, name):
    """The steps, then the return code of each sequence as a step that takes no time."""
    profile = profiles[name]
    if profile["type"] != "composed":
        return [profile]
    steps = [step for inner in profile["seq"] for step in flatten(profiles, inner)]
    return [*steps * profile.get("repeat", 1), {"type": "end", "ret": profile.get("ret", 0)}]


def demands(step, hosts, stores):
    """(host, flops) and (source, target, bytes)."""
    n, kind = len(hosts), step["type"]
    if kind == "end":
        return [], []
    if kind == "data_staging":
        return [], [(stores[step["from"]], stores[step["to"]], step["nb_bytes"])]
    if kind == "parallel_homogeneous_pfs":
        store = stores[step.get("storage", "pfs")]
        reads = [(store, host, step["bytes_to_read"]) for host in hosts]
        return [], reads + [(host, store, step["bytes_to_write"]) for host in hosts]
    cpu, com = step["cpu"], step["com"]
    if kind != "parallel":
        parts = n if kind.endswith("total") else 1
        cpu, com = [cpu / parts] * n, [com / parts * (i != j) for i in range(n) for j in range(n)]
    transfers = [(hosts[i], hosts[j], com[i * n + j]) for i in range(n) for j in range(n)]
    return list(zip(hosts, cpu, strict=True)), transfers * (n > 1)


def solve(tasks, capacity):
    """Sets each task's `rate` from its `bound` and its `entries`, which are (resource, weight)."""
    users = defaultdict(list)
    for task in tasks:
        task.rate = 0
        for resource, weight in task.entries:
            users[resource].append((task, weight))
    left, rising = {resource: capacity(resource) for resource in users}, list(tasks)
    while rising:
        claims = {r: sum(any(t is x for x in rising) for t, _ in users[r]) for r in left}
        fat = {r for r in left if getattr(r, "fatpipe", False)}
        share = {r: left[r] / (1 if r in fat else k) for r, k in claims.items() if k}
        for task in rising:
            task.step = min(task.bound - task.rate, *(share[r] / w for r, w in task.entries))
            task.rate += task.step
        rising = [task for task in rising if task.rate != task.bound]
        for resource in share:
            taken = [weight * task.step for task, weight in users[resource]]
            for amount in [min(share[resource], *taken)] if resource in fat else taken:
                left[resource] -= amount
            if left[resource] < 1e-5:
                rising = [t for t in rising if all(t is not user for user, _ in users[resource])]


class Reference:
    """After `run`: `ends` has each job's end, and `joules` the energy up to each event's time."""

    def __init__(self, platform, workload):
        self.hosts, self.network = [*platform.hosts, *platform.stores], platform.network
        self.described = {f"w0!{job['id']}": job for job in workload["jobs"]}
        self.profiles, self.default_store = workload["profiles"], {"pfs": platform.size}
        self.pstates = [host.pstate for host in self.hosts]
        self.now, self.jobs, self.switches = 0.0, {}, {}
        self.ends, self.joules = {}, {0.0: Fraction()}

    def run(self, decisions, told):
        """A task that times out goes on until the time at which `told` reports its job's end."""
        decisions = list(decisions)
        ends = (event for event in told if event["type"] == "JOB_COMPLETED")
        self.heard = {event["data"]["job_id"]: event["timestamp"] for event in ends}
        while decisions or self.jobs or self.switches:
            working = [job for job in self.jobs.values() if job.until is None]
            for job in working:
                job.bound = min([job.window, *(self.speed(h) / flops for h, flops in job.flops)])
            solve(working, self.capacity)
            time = min(
                *(self.now + job.left / job.rate for job in working),
                *(min(job.until or inf, job.deadline) for job in self.jobs.values()),
                *(end for end, _ in self.switches.values()),
                max(decisions[0]["timestamp"], self.now) if decisions else inf,
                inf,
            )
            watts = sum(self.watts(host, working) for host in self.hosts)
            self.joules[time] = self.joules[self.now] + watts * Fraction(time - self.now)
            for job in working:
                job.left -= job.rate * (time - self.now)
            self.now = time
            self.move_on()
            while decisions and decisions[0]["timestamp"] <= time:
                self.obey(**decisions.pop(0))
        return self

    def joules_at(self, time):
        before = max(t for t in self.joules if t <= time)
        after = min((t for t in self.joules if t > time), default=inf)
        if after == inf:
            return float(self.joules[before])
        rise = self.joules[after] - self.joules[before]
        return float(self.joules[before] + rise * Fraction((time - before) / (after - before)))

    def speed(self, host):
        return self.hosts[host].speeds[self.pstates[host]]

    def capacity(self, resource):
        if isinstance(resource, int):
            return self.speed(resource) * self.hosts[resource].cores
        return resource.bandwidth

    def watts(self, host, working):
        figures = host.properties["wattage_per_state"].split(",")[self.pstates[host.id]].split(":")
        idle, least, full = (Fraction(figures[i].strip()) for i in (0, -2, -1))
        if not self.speed(host.id):
            return full
        used = sum(job.rate * flops for job in working for h, flops in job.flops if h == host.id)
        used += self.speed(host.id) * (host.id in self.switches)
        return least + (full - least) * Fraction(used / self.capacity(host.id)) if used else idle

    def obey(self, type, data, timestamp):
        if type == "EXECUTE_JOB":
            hosts, job = ids(data["alloc"]), self.described[data["job_id"]]
            if mapping := data.get("mapping"):
                hosts = [hosts[int(mapping[str(i)])] for i in range(len(mapping))]
            limit = job.get("walltime", -1)
            self.jobs[data["job_id"]] = job = SimpleNamespace(
                steps=flatten(self.profiles, job["profile"]),
                hosts=hosts,
                stores=data.get("storage_mapping", self.default_store),
                deadline=self.now + limit if limit > 0 else inf,
            )
            self.begin_step(job)
            self.move_on()
        elif type == "KILL_JOB":
            self.ends |= {key: self.now for key in data["job_ids"] if self.jobs.pop(key, None)}
        elif type == "SET_RESOURCE_STATE":
            for host in ids(data["resources"]):
                self.set_pstate(host, int(data["state"]))

    def set_pstate(self, host, target):
        states = self.hosts[host].properties.get("sleep_pstates", "-1:-1:-1")
        sleep, off, on = map(int, states.split(":"))
        self.pstates[host] = (
            off if target == sleep else on if self.pstates[host] == sleep else target
        )
        if self.pstates[host] != target:
            self.switches[host] = self.now + 1 / self.speed(host), target

    def begin_step(self, job):
        step = job.steps[0]
        if step["type"] == "delay":
            job.until, job.entries = self.now + step["delay"], []
            return
        flops, transfers = demands(step, job.hosts, job.stores)
        links, latency, in_flight = defaultdict(int), 0, 0
        for source, target, volume in transfers:
            if volume:
                route = self.network.route(self.hosts[source].name, self.hosts[target].name)
                delay = sum(link.latency for link in route)
                latency, in_flight = max(latency, delay), max(in_flight, delay * volume)
                for link in route:
                    links[link] = max(links[link], volume) if link.fatpipe else links[link] + volume
        job.flops = [(host, amount) for host, amount in flops if amount]
        job.entries, job.left = [*job.flops, *links.items()], 1.0
        job.until, job.window = self.now + latency, 2**21 / in_flight if in_flight else inf

    def move_on(self):
        soon = self.now + INSTANT
        for host, (end, target) in list(self.switches.items()):
            if end <= soon:
                self.pstates[host] = target
                del self.switches[host]
        for key, job in list(self.jobs.items()):
            while job.steps and (
                job.left <= job.rate * INSTANT if job.until is None else job.until <= soon
            ):
                if job.until is not None and job.entries:
                    job.until, job.rate = None, 0
                elif job.steps.pop(0).get("ret"):
                    job.steps = []
                elif job.steps:
                    self.begin_step(job)
            if not job.steps or job.deadline <= soon:
                self.ends.setdefault(key, self.now)
                if job.steps and job.until is None and self.heard[key] > soon:
                    job.steps, job.deadline = job.steps[:1], self.heard[key]
                else:
                    del self.jobs[key]


def ids(text):
    ranges = (part.split("-") for part in text.split())
    return [host for ends in ranges for host in range(int(ends[0]), int(ends[-1]) + 1)]
