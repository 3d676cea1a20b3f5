// Why one job waited. This is `metrics/verdict.py` again, and a test holds the two together.

import { attemptsOf, wordAt } from "#data";
import { poolShortages, roomOf } from "#room";

/** Seconds. On Batsim, a start follows the end that allows it after a latency. */
const JUST_BEFORE = 0.01;
/** Seconds. Result files round their times. */
const ROUNDING = 1e-5;

/** @param {Run} run @param {number} job @returns {Range2[]} */
function waitsOf(run, job) {
  const waits = attemptsOf(run, job).filter((at) => run.waits.start[at] < run.waits.end[at]);
  return waits.map((at) => [run.waits.start[at], run.waits.end[at]]);
}

/** @param {Range2[]} stretches @param {Range2[]} gaps */
function without(stretches, gaps = []) {
  let left = stretches;
  for (const [first, last] of gaps) {
    /** @type {(stretch: Range2) => Range2[]} */
    const parts = ([from, to]) => [
      [from, Math.min(to, first)],
      [Math.max(from, last), to],
    ];
    left = left.flatMap(parts).filter(([from, to]) => to - from > ROUNDING);
  }
  return left;
}

/** Gives how much of rising, disjoint stretches lies before a time. @param {Range2[]} stretches */
function timeWithin(stretches) {
  const before = [0];
  for (const [at, [from, to]] of stretches.entries()) before.push(before[at] + (to - from));
  return (/** @type {number} */ time) => {
    let low = 0;
    for (let high = stretches.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (stretches[middle][1] <= time) low = middle + 1;
      else high = middle;
    }
    return before[low] + Math.max(time - (stretches[low]?.[0] ?? time), 0);
  };
}

/**
 * Split the waits of a job that fits while no more than `spare` nodes are taken.
 * @param {number} spare @param {number[][][]} counted The start, end and amount of each of: jobs
 * that ran, outages, shortages of a pool, earlier jobs' waits, and the job's own.
 */
function byCause(spare, counted) {
  /** @type {Map<number, number[]>} */
  const changes = new Map();
  const changeAt = (/** @type {number} */ time) =>
    changes.get(time) ?? /** @type {number[]} */ (changes.set(time, [0, 0, 0, 0, 0]).get(time));
  for (const [which, stretches] of counted.entries()) {
    for (const [from, to, amount = 1] of stretches) {
      changeAt(from)[which] += amount;
      changeAt(to)[which] -= amount;
    }
  }
  /** @type {Record<string, Range2[]>} */
  const found = { busy_nodes: [], down_nodes: [], short_pool: [], earlier_jobs: [], held_back: [] };
  const times = Float64Array.from(changes.keys()).sort();
  let levels = [0, 0, 0, 0, 0];
  for (let at = 0; at + 1 < times.length; at++) {
    levels = changeAt(times[at]).map((change, which) => levels[which] + change);
    const [busy, out, short, queued, waiting] = levels;
    if (!waiting) continue;
    const stretches =
      Object.values(found)[
        [busy > spare, busy + out > spare, short > 0, queued > 0, true].indexOf(true)
      ];
    const last = stretches.at(-1);
    if (last?.[1] === times[at]) last[1] = times[at + 1];
    else stretches.push([times[at], times[at + 1]]);
  }
  return found;
}

/** Null for a job that never started. @param {Run} run @param {number} job @returns {Verdict | null} */
export function verdictOf(run, job) {
  const { jobs, attempts } = run;
  const { start, end } = attempts;
  const own = attemptsOf(run, job);
  // Attempts after a suspension or a resize are no part of the wait.
  while (own.length > 1 && wordAt(attempts.state, own[own.length - 2]) === "CONTINUED") own.pop();
  if (!own.length) return null;
  const submit = jobs.submit[job];
  const started = start[own[own.length - 1]];
  const whole = waitsOf(run, job).filter(([from]) => from < started);
  const waits = without(whole, run.holds[job]);
  const others = [];
  for (let other = 0; other < jobs.submit.length; other++) {
    const last = jobs.first[other + 1] - 1;
    const ran = other !== job && last >= jobs.first[other];
    if (ran && end[last] > submit && jobs.submit[other] <= started) others.push(other);
  }
  const isEarlier = (/** @type {number} */ other) =>
    (jobs.submit[other] - submit || other - job) < 0;
  const earlier = others
    .filter(isEarlier)
    .flatMap((other) => without(waitsOf(run, other), run.holds[other]));
  const theirs = others.flatMap((other) => attemptsOf(run, other));
  const { nodes, held, down, widths } = roomOf(run, job, theirs);
  const stretches = byCause(nodes - jobs.size[job], [
    held,
    down,
    poolShortages(run, job, theirs),
    earlier,
    waits,
  ]);
  /** Its attempts on nodes that the job may use. @param {number} other */
  const rivals = (other) => attemptsOf(run, other).filter((at) => widths.has(at));

  /** The largest first. @param {number[]} group @param {Range2[]} during */
  const weighed = (group, during) => {
    const until = timeWithin(during);
    const all = group.map((other) => ({
      job: other,
      nodeSeconds: rivals(other).reduce(
        (sum, at) => sum + (widths.get(at) ?? 0) * (until(end[at]) - until(start[at])),
        0,
      ),
    }));
    return all.sort((one, other) => other.nodeSeconds - one.nodeSeconds);
  };
  const startsMeanwhile = (/** @type {number} */ at) =>
    waits.some(([from, to]) => from <= start[at] && start[at] < to);
  const endsJustBefore = (/** @type {number} */ at) =>
    start[at] < started && end[at] <= started && started - end[at] <= JUST_BEFORE;
  const overtakers = others.filter(
    (other) => !isEarlier(other) && rivals(other).some(startsMeanwhile),
  );
  return {
    stretches: { on_hold: run.holds[job] ? without(whole, waits) : [], ...stretches },
    earlierAttempts: own.slice(0, -1).reduce((sum, at) => sum + (end[at] - start[at]), 0),
    ahead: earlier.filter(([from, to]) => from <= submit && submit < to).length,
    overtakenBy: weighed(
      overtakers.filter((other) => jobs.submit[other] > submit),
      waits,
    ),
    overtakenByPeers: weighed(
      overtakers.filter((other) => jobs.submit[other] === submit),
      waits,
    ),
    inTheWay: weighed(others, stretches.busy_nodes).filter(({ nodeSeconds }) => nodeSeconds > 0),
    startedAfter: others.filter((other) => rivals(other).some(endsJustBefore)),
  };
}
