"""Gives each attempt its frequency, its power and awake nodes, under any policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nextafter

from noctule.core.agent import Agent, Launch
from noctule.core.cluster import Cluster
from noctule.core.plan import Plan
from noctule.core.resources import Pool
from noctule.core.timers import Timer
from noctule.core.timing import Length, Timing
from noctule.execution.programs import own_program
from noctule.features.energy.account import Account, Use
from noctule.features.energy.budget import Budget, Option
from noctule.features.energy.frequency import FIXED, POLICY, Rule
from noctule.features.energy.frugal import Frugal
from noctule.features.energy.modes import Frequencies
from noctule.features.energy.shares import Belief, Truth
from noctule.model.job import Attempt, Job, State
from noctule.model.masks import Mask, highest, mask_of, nodes_of, without
from noctule.model.profiles import Delay
from noctule.theory.energy import stretch


@dataclass(slots=True)
class Pace:
    """How a job reacts to frequency, and how its attempt runs.

    Attributes:
        fluid: Its true share, and `noise` the true factor on its time.
        planned: The share by which limits and plans stretch. It is the larger of the true one and
            the believed one, so that a wrong model kills no job.
        chosen: The frequency that the policy has fixed for it.
        lead: The seconds of work that the attempt gained by running faster before it was slowed.
    """

    fluid: float
    noise: float
    power_noise: float
    planned: float = 1.0
    frequency: float = 1.0
    timers: Sequence[Timer] = ()
    chosen: Rule | None = None
    lead: float = 0.0


class Launcher(Timing):
    """A job that a policy starts without the power for it keeps its nodes, and waits for power.

    Args:
        budget: None without a cap.
        frugal: None unless there is a cap, and the nodes differ.
        programs: Whether run times become programs, whose frequency can change as they run.

    Attributes:
        held: Those launches, oldest first.
    """

    def __init__(
        self,
        account: Account,
        rule: Rule,
        truth: Truth,
        belief: Belief,
        budget: Budget | None,
        frugal: Frugal | None,
        *,
        sleeps: bool,
        programs: bool = False,
    ) -> None:
        self._account, self._nodes, self._hardware = account, account.nodes, account.nodes.hardware
        self._rule, self._truth, self._belief, self._budget = rule, truth, belief, budget
        self._frugal, self._sleeps, self._programs = frugal, sleeps, programs
        self._options: dict[tuple[float, float, int, bool, Rule | None], list[Option]] = {}
        self.paces: dict[Job, Pace] = {}
        self.held: dict[Job, Launch] = {}
        self._delayed: dict[Job, Launch] = {}  # they have their power, and wait for switches
        self._ever_held = 0
        account.on_void, account.on_over = self._call_off, self._discharge

    def on_begin(self, cluster: Cluster) -> None:
        hardware = self._hardware
        switches = (hardware.fall_seconds, hardware.rise_seconds) if self._sleeps else ()
        self._cluster = cluster
        self.modes = Frequencies(cluster, self._budget, self._frugal, *switches)
        cluster.tasks.lender = self
        cluster.chooser = self._frugal
        if self._rule.name == POLICY:
            cluster.tuner = self._tune

    def _tune(self, job: Job, share: float) -> None:
        shares = self._hardware.shares
        chosen = Rule(FIXED, min(range(len(shares)), key=lambda at: abs(shares[at] - share)))
        if chosen != self.paces[job].chosen:
            self.paces[job].chosen = chosen
            self.offer(job)
            plan = self._cluster.plan
            plan.fitted = None
            if job in plan.reservations:  # it was made for another length
                plan.release(job)

    @property
    def power(self) -> Pool:
        assert self.modes.power, "there is no cap"
        return self.modes.power

    def on_submit(self, cluster: Cluster, job: Job) -> None:
        if job not in self.paces:
            time, power = self._truth.factors(job)
            self.paces[job] = Pace(self._truth.share(job), time, power)
        self.offer(job)

    def on_resize(self, cluster: Cluster, job: Job, former: int) -> None:
        if job in self.paces:
            self.offer(job)

    def add_to(self, length: Length, job: Job) -> None:
        if pace := self.paces.get(job):
            length.stretch = pace.noise

    def at_full_speed(self, attempt: Attempt, seconds: float) -> float:
        pace = self.paces[attempt.job]
        return seconds / stretch(pace.frequency, pace.planned) + pace.lead

    def options(self, job: Job) -> Sequence[Option]:
        return self.modes.options[job.number]

    def prepare(self, cluster: Cluster, launch: Launch) -> None:
        job = launch.job
        self._account.uses[job] = Use(mask_of(launch.nodes), 0, self.paces[job].power_noise)
        if self._programs and launch.program is None and isinstance(launch.profile, Delay):
            launch.program = own_program(cluster, launch)
        cluster.plan.release(job)
        if not self._admit(launch, keep_promises=True):
            launch.delay, self.held[job] = inf, launch
            self._ever_held += 1
            if self._is_misplaced(launch):
                cluster.request_pass()

    def release_held(self, cluster: Cluster) -> None:
        """Begin those that now have their power."""
        for job, launch in list(self.held.items()) if self.held else ():
            if self._admit(launch):
                del self.held[job]
                cluster.launches.revise(job.attempts[-1], launch)
                cluster.request_pass()
            elif self._frugal and self._is_misplaced(launch):
                self._frugal.set_aside(cluster, job)
        if self._frugal and self._frugal.aside:
            self._frugal.bring_back(cluster)

    def _is_misplaced(self, launch: Launch) -> bool:
        """A malleable job is not, since it shrinks."""
        job, frugal = launch.job, self._frugal
        beyond = frugal and frugal.is_beyond(job, mask_of(launch.nodes))
        return bool(beyond) and not self._cluster.carrying.spare(job)

    def put_off(self, until: float) -> None:
        """No attempt begins before then, and no further node begins to wake for one."""
        for job, launch in self._delayed.items():
            attempt, pace = job.attempts[-1], self.paces[job]
            if attempt.start < until or any(begin.callback for begin in pace.timers[::2]):
                _cancel_waking(pace)
                self._delay(launch, self._account.uses[job].mask, until)
                self._cluster.launches.revise(attempt, launch)

    def on_start(self, cluster: Cluster, attempt: Attempt, launch: Launch) -> None:
        if self._delayed.pop(attempt.job, None) and self.charge(attempt):  # waking drew more
            cluster.request_pass()

    def charge(self, attempt: Attempt) -> bool:
        """Grant a running attempt what its level draws. Gives whether that changed anything."""
        assert self._budget
        use = self._account.uses[attempt.job]
        cost, before = self._budget.running[use.level].of(use.mask), self.power.grants[attempt.job]
        if cost != before:
            self._budget.committed += cost - before
            self.power.grants[attempt.job] = cost
            self._cluster.expect_end(attempt, attempt.expected_end)  # the plan takes it anew
        return cost != before

    def on_close(self, cluster: Cluster) -> None:
        record = cluster.record
        if len(self._hardware.shares) > 1 and (self._budget or self._rule != Rule()):
            frequencies, shares, total, weighted = {}, {}, 0.0, 0.0
            for job, pace in self.paces.items():
                if job.attempts:
                    frequencies[job], shares[job] = pace.frequency, pace.fluid
                    area = len((last := job.attempts[-1]).nodes) * (last.end - last.start)
                    total, weighted = total + area, weighted + area * pace.frequency
            record.columns |= {"frequency": frequencies, "fluid_share": shares}
            record.figures["mean_frequency"] = weighted / total if total else None
            if self._truth.guessed and weighted < total:
                record.warnings.append(
                    f"{self._truth.guessed:,} of the jobs have no known fluid share, and got one "
                    "drawn from the measured benchmarks, so the result depends on --seed. "
                    "--fluid-share sets one."
                )
        if self._ever_held:
            record.warnings.append(
                f"{self._ever_held:,} of the attempts held their nodes while they waited for "
                "power. A policy avoids that by asking cluster.fits(job) before it starts a job."
            )

    def offer(self, job: Job) -> None:
        """Tell the plan at which frequencies a waiting job may run."""
        pace, budget, belief = self.paces[job], self._budget, self._belief
        believed, curious = belief.share(job, pace.fluid), belief.learns and belief.is_curious(job)
        pace.planned = believed if believed > pace.fluid else pace.fluid
        key = believed, pace.planned, job.size, curious, pace.chosen
        if (options := self._options.get(key)) is None:
            options = []
            rule = pace.chosen or self._rule
            for level in rule.levels(self._hardware, believed, curious=curious):
                draws = (budget.running[level], budget.waking[level]) if budget else ()
                running, waking = [draw.at_worst(job.size) for draw in draws] or (0, 0)
                if not options or running < options[-1].running:
                    slower = stretch(self._hardware.shares[level], pace.planned)
                    options.append(Option(level, slower, running, waking))
            self._options[key] = options
        self.modes.offer(job, options)

    def _admit(self, launch: Launch, *, keep_promises: bool = False) -> bool:
        """Choose the frequency, make room and wake the nodes, unless the power is lacking."""
        job, cluster, nodes, budget = launch.job, self._cluster, self._nodes, self._budget
        use, pace = self._account.uses[job], self.paces[job]
        stretches = launch.limit >= job.walltime  # a shorter limit is the scheduler's own
        if (level := self._level(launch, use, stretches, keep_promises)) is None:
            return False
        nodes.claimed |= use.mask
        ready = cluster.now
        if budget:
            draw = budget.waking if without(use.mask, nodes.idle) else budget.running
            self.power.grants[job] = cost = draw[level].of(use.mask)
            budget.committed += cost
            ready = budget.make_room(cluster)
        self._delay(launch, use.mask, ready)
        if budget and launch.delay:
            self._delayed[job] = launch

        use.level, pace.frequency = level, self._hardware.share_on(use.mask, level)
        slower, pace.lead = stretch(pace.frequency, pace.fluid), 0.0
        launch.stretch *= slower * pace.noise
        if stretches:
            if pace.planned != pace.fluid:
                slower = stretch(pace.frequency, pace.planned)
            launch.limit, launch.estimate = launch.limit * slower, launch.estimate * slower
        return True

    def _delay(self, launch: Launch, mask: Mask, ready: float) -> None:
        """Wake the launch's nodes from `ready` on, and have it begin when all are awake."""
        now, nodes = self._cluster.now, self._nodes
        if without(mask, nodes.idle):
            ready, self.paces[launch.job].timers = nodes.wake(mask, ready)
        launch.delay = ready - now
        while now + launch.delay < ready:
            launch.delay = nextafter(launch.delay, inf)

    def _level(self, launch: Launch, use: Use, stretches: bool, keep_promises: bool) -> int | None:
        """`keep_promises` looks first for a level that moves no reservation, as `fits` did."""
        job, cluster, budget = launch.job, self._cluster, self._budget
        if budget is None:
            return self.options(job)[0].level
        wakes, mask = bool(without(use.mask, self._nodes.idle)), use.mask
        # The plan counts on attempts to end on time, and the cap must hold even if one is late.
        spare = budget.limit - budget.committed
        if self._nodes.rising:
            spare -= budget.waking_unclaimed(mask)
        plan = cluster.plan
        at_worst = not (self._frugal and job.number in self._frugal.jobs)  # `fits` priced it so
        if at_worst and plan.fitted and plan.fitted[0] is job:
            option, foreseen = plan.fitted[1].label
            if foreseen == wakes and option.waking <= spare and launch.limit == job.walltime:
                return int(option.level)
        options = self.options(job)
        if len(self._hardware.groups) > 1:
            options = budget.priced(options, mask)
        if not stretches:
            options = [option._replace(stretch=1.0) for option in options]
        options = [each for each in options if (each.waking if wakes else each.running) <= spare]

        def first_fit(plan: Plan, size: int) -> int | None:
            modes = self.modes.at_once(job, options, wakes, plan)
            fitting = (m for m in modes if plan.admits(size, m, launch.estimate, launch.limit))
            return next((mode.label[0].level for mode in fitting), None)

        if keep_promises and (level := first_fit(plan, job.size)) is not None:
            return level
        if plan.reservations:
            (plan := plan.copy()).release_all()
        level = first_fit(plan, 0)  # it has its nodes already
        if level is None and options and job.sizes and job.sizes.malleable:
            return options[-1].level  # it need not wait for a lower cap to pass: it shrinks then
        return level

    def _discharge(self, job: Job) -> None:
        if self._budget:
            self._budget.committed -= self.power.grants.pop(job, 0)

    def _call_off(self, attempt: Attempt, use: Use) -> None:
        """An attempt has ended while it waited for its nodes or for power."""
        cluster, nodes = self._cluster, self._nodes
        self.held.pop(attempt.job, None)
        self._delayed.pop(attempt.job, None)
        _cancel_waking(self.paces[attempt.job])
        nodes.claimed = without(nodes.claimed, use.mask)
        cluster.nodes.park(nodes_of(without(use.mask, nodes.idle)))
        nodes.announce_idle(use.mask & nodes.idle)
        self._plan_for(use.mask & nodes.rising)

    def lendable(self, idle: int) -> int:
        return self._budget.lendable(idle) if self._budget else idle

    def wanted(self, count: int) -> None:
        """Wake nodes for best-effort tasks. Under a cap, only with power that no job needs."""
        cluster, nodes, budget = self._cluster, self._nodes, self._budget
        if not (self._sleeps and count and nodes.asleep) or (budget and cluster.queue):
            return
        parked = mask_of(cluster.nodes.parked)
        coming = cluster.nodes.idle_count + (parked & nodes.rising).bit_count()
        if budget:
            now = cluster.plan.now
            spare = min(-budget.excess(), self.power.free.least(now, now + self.modes.wait))
            count = min(count, spare // max(budget.waking[0].most, 1))
        if count > coming and (mask := highest(parked & nodes.asleep, count - coming)):
            nodes.wake_now(mask)
            self._plan_for(mask)

    def _plan_for(self, rising: Mask) -> None:
        """These nodes wake for no attempt, and nothing can take that power from them."""
        if self._budget and rising:
            awake = self._nodes.settled_at(rising)
            self.power.free.add(-inf, awake, -self._budget.rising.of(rising))
            self._cluster.call_at(awake, self._cluster.room_changed)


def _cancel_waking(pace: Pace) -> None:
    """Of the nodes that have not begun to wake."""
    for begin, end in zip(pace.timers[::2], pace.timers[1::2], strict=True):
        if begin.callback:
            begin.cancel()
            end.cancel()


class Learning(Agent):
    """Tells the belief how much each attempt was slowed, and revises the jobs that wait."""

    def __init__(self, launcher: Launcher, belief: Belief) -> None:
        self._launcher, self._belief = launcher, belief

    def on_end(self, cluster: Cluster, attempt: Attempt) -> None:
        pace = self._launcher.paces[job := attempt.job]
        if pace.frequency < 1 and attempt.state is not State.KILLED:
            slowed = stretch(pace.frequency, pace.fluid) * pace.noise
            self._belief.observe(job, pace.frequency, slowed)
            for other in cluster.queue:
                if self._belief.alike(job, other):
                    self._launcher.offer(other)
