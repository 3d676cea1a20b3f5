"""`--policy slurm`: when Slurm's schedulers run, and what the cluster is told."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import floor, inf
from random import Random

from noctule.core.cluster import Cluster
from noctule.core.policy import Policy
from noctule.core.timers import Timer
from noctule.features.slurm.backfill import Cycle
from noctule.features.slurm.controller import Controller
from noctule.features.slurm.request import NO_LIMIT, STARTED, Request
from noctule.features.slurm.site import Site
from noctule.model.errors import InputError
from noctule.model.job import Attempt, Job, spec_of
from noctule.model.masks import Mask, mask_of, nodes_of


class _Pass:
    """A periodic pass, which is skipped while nothing has changed since the last."""

    def __init__(self, interval: float, phase: float) -> None:
        self._interval, self._phase = interval, phase
        self.due, self.last = inf, -inf

    def ask(self, now: float, lateness: float) -> None:
        if self.due == inf and self._interval < inf:
            ticks = (now - self._phase) / self._interval
            tick = ticks if ticks % 1 == 0 and now > self.last else floor(ticks) + 1
            self.due = max(self._phase + tick * self._interval, now) + lateness

    def take(self, now: float) -> bool:
        if is_due := self.due <= now:
            self.due, self.last = inf, now
        return is_due


class Slurm(Policy):
    """Slurm's main and backfill schedulers, with a site's own priorities and limits.

    Attributes:
        rejected: A limit -> the jobs that it refused.
        exempted: A limit -> the jobs that exceed it, and that ran all the same in the log.
    """

    site: Site | None = None
    jitter, jitter_seed = 0.0, 0

    def on_begin(self, cluster: Cluster) -> None:
        if (site := self.site) is None:
            raise InputError("the policy slurm cannot take over a run; give it from the start.")
        self._cluster, self._random = cluster, Random(self.jitter_seed)
        given, period = site.parameters, site.weights.period if site.weights else 0.0
        self._main = _Pass(given.sched_interval, self._phase(given.sched_interval))
        interval = given.bf_interval if site.backfills else inf
        self._backfill = _Pass(interval, self._phase(interval))
        self.controller = Controller(site, cluster.now - self._phase(period))
        self._quick, self._last_quick = inf, -inf
        self._timer: Timer | None = None
        self._new: dict[Job, None] = dict.fromkeys(cluster.queue)
        self._counted: dict[Job, Request] = {}
        self.rejected: dict[str, list[str]] = defaultdict(list)
        self.exempted: dict[str, list[str]] = defaultdict(list)
        cluster.queue_watchers.append(self)

    def entered(self, job: Job) -> None:
        self._new[job] = None

    def left(self, job: Job) -> None:
        self._new.pop(job, None)
        self.controller.withdraw(job)
        if request := self._counted.pop(job, None):
            self.controller.limits.count_submitted(request, -1)

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        if attempt.job in self.controller.running:  # unless an agent started it
            self.controller.end(attempt.job, cluster.now)
        self._quick = min(self._quick, cluster.now + self._lateness())
        self._changed()

    def decide(self, cluster: Cluster) -> None:
        controller, now, given = self.controller, cluster.now, self.controller.site.parameters
        is_edge, was_up = any(now in each[:2] for each in controller.reservations), controller.up
        has_new_order = controller.advance(now)
        controller.up = controller.site.up_at(now) & ~mask_of(cluster.nodes.down)
        is_called = self._timer is None or self._timer.time != now
        if controller.up & ~was_up:
            self._quick = min(self._quick, now + self._lateness())
        if has_new_order or is_called or is_edge or was_up != controller.up:
            self._changed()
        if self._new:
            for job in list(self._new):
                self._admit(job)
            due = max(now, self._last_quick + given.batch_sched_delay) + self._lateness()
            self._quick = min(self._quick, due)
            self._changed()
        if (is_full := self._main.take(now)) or self._quick <= now:
            self._quick, self._last_quick = inf, now
            controller.main_pass(self, None if is_full else int(given.default_queue_depth) or None)
        if self._backfill.take(now):
            Cycle(controller, self).run()
        self._set_timer(cluster)

    def ranking(self, cluster: Cluster) -> Sequence[Job]:
        return list(dict.fromkeys([*(each.job for each in self.controller.queue), *self._new]))

    def promises(self, cluster: Cluster) -> Mapping[Job, float]:
        """None: the main scheduler does not heed the backfill scheduler's plans."""
        return {}

    # What the controller's passes call

    def open_to(self, request: Request) -> Mask:
        cluster, job = self._cluster, request.job
        return mask_of(cluster.nodes.fitting(job)) if cluster.has_room(job) else 0

    def launch(self, request: Request, nodes: Mask, backfilled: bool) -> None:
        cluster, controller, job = self._cluster, self.controller, request.job
        if job.size == request.size:
            attempts = [cluster.start(job, nodes_of(nodes), backfilled=backfilled)]
        else:  # it stands for the parts of a heterogeneous job, which the cluster places
            before = len(cluster.releases)
            cluster.start(job, backfilled=backfilled)
            attempts = cluster.running[before:]
        for attempt in attempts:
            own = request if attempt.job is job else controller.requests_of(attempt.job)[0]
            end = min(attempt.expected_end, cluster.now + NO_LIMIT)
            controller.begin(own, mask_of(attempt.nodes), end)
        self._changed()

    def explain(self, request: Request, reason: str) -> None:
        self._cluster.explain(request.job, reason)

    # Inner steps

    def _admit(self, job: Job) -> None:
        if job not in self._new:
            return
        del self._new[job]
        controller, site = self.controller, self.controller.site
        requests = controller.requests_of(job)
        if STARTED in job.extra and not job.attempts:
            for nodes in site.recorded_nodes(spec_of(job)), requests[0].allowed:
                if controller.try_start(requests[0], nodes, self, False):
                    return
        refusals = [self._refusal(request) for request in requests]
        if accepted := [r for r, refusal in zip(requests, refusals, strict=True) if not refusal]:
            controller.enqueue(accepted)
            controller.limits.count_submitted(self._counted.setdefault(job, accepted[0]), 1)
        else:
            self.rejected[refusals[0]].append(job.id)
            self._cluster.reject(job)

    def _refusal(self, request: Request) -> str:
        """The log shows that its own site let the job in, so only a changed limit refuses it."""
        if request.allowed.bit_count() < request.size:
            return "the size of its partition"
        site = self.controller.site
        for limit in dict.fromkeys(self.controller.limits.refusals(request)):
            if not site.node_ids or limit.lower() in site.tried:
                return limit
            if "Submit" not in limit:  # how many wait at once is the replay's own doing
                self.exempted[limit].append(request.job.id)
        return ""

    def _changed(self) -> None:
        for each in self._main, self._backfill:
            if each.due == inf:
                each.ask(self._cluster.now, self._lateness())

    def _set_timer(self, cluster: Cluster) -> None:
        controller, now = self.controller, cluster.now
        if not controller.queue:
            self._quick = self._main.due = self._backfill.due = inf
        times = [self._quick, self._main.due, self._backfill.due]
        if controller.queue:
            times += [r.start if r.start > now else r.end for r in controller.reservations]
            if controller.priorities and (cluster.releases or controller.reservations):
                times.append(controller.priorities.usage.time + controller.priorities.usage.period)
        if self._timer and self._timer.time == min(times) > now:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = cluster.wake_at(min(times)) if now < min(times) < inf else None
        if min(times) <= now:
            cluster.request_pass()

    def _phase(self, interval: float) -> float:
        return self._random.random() * interval if self.jitter and interval < inf else 0.0

    def _lateness(self) -> float:
        return self._random.random() * self.jitter if self.jitter else 0.0
