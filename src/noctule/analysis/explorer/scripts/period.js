// The figures of the period in view, and who gained and who lost in it.

import { SAME } from "#colorings";
import { nameOf, twinOf, wordAt } from "#data";
import { link, make, table } from "#dom";
import { counted, cut, duration, moment, quantity } from "#format";

const LISTED = 3;

/** Whether a job counts: as with `--window`, it was submitted in the period. @param {Run} run @param {Paint} paint @param {Range2} time */
const measuredIn =
  ({ jobs }, { shown }, [from, to]) =>
  (/** @type {number} */ job) =>
    shown[job] > 0 && jobs.submit[job] >= from && jobs.submit[job] < to && jobs.wait[job] >= 0;

/** @param {Run} run @param {Paint} paint @param {Range2} time @returns {[label: string, unit: string, value: number][]} */
function figuresOf(run, paint, time) {
  const { jobs, attempts } = run;
  const { start, end, used } = attempts;
  const counts = measuredIn(run, paint, time);
  let [count, waits, longest, responses, slowdowns, work] = [0, 0, 0, 0, 0, 0];
  for (let job = 0; job < jobs.submit.length; job++) {
    if (!counts(job)) continue;
    const last = jobs.first[job + 1] - 1;
    const response = end[last] - jobs.submit[job];
    count++;
    waits += jobs.wait[job];
    longest = Math.max(longest, jobs.wait[job]);
    responses += response;
    const runtime = end[last] - start[last] + jobs.earlier[job];
    slowdowns += Math.max(1, response / Math.max(runtime, run.tau));
  }
  const from = Math.max(time[0], run.span[0]);
  const to = Math.min(time[1], run.span[1]);
  const busy = run.busy && !paint.isFiltered ? run.busy : { start, end, amount: used };
  for (let at = 0; at < busy.start.length; at++) {
    const seconds = Math.min(busy.end[at], to) - Math.max(busy.start[at], from);
    if (seconds > 0 && (!paint.isFiltered || paint.shown[attempts.job[at]]))
      work += seconds * busy.amount[at];
  }
  return [
    ["Jobs", "", count],
    ["Utilization", "share", from < to ? work / (run.nodes * (to - from)) : Number.NaN],
    ["Mean wait", "s", waits / count],
    ["Longest wait", "s", count ? longest : Number.NaN],
    ["Mean response", "s", responses / count],
    ["Mean bounded slowdown", "", slowdowns / count],
  ];
}

/** The keys with the lowest and the highest values, where these are a gain and a loss. @template Key @param {Map<Key, number>} changes */
function extremes(changes) {
  const sorted = [...changes].sort((one, other) => one[1] - other[1]);
  const gains = sorted.slice(0, LISTED).filter(([, more]) => more < -SAME);
  return [...gains, ...sorted.slice(-LISTED).filter(([, more]) => more >= SAME)];
}

/** @param {Scene} scene @param {number} index @param {Actions} actions */
function gainsAndLosses({ data, view, paints }, index, actions) {
  const [base, run] = [data.runs[0], data.runs[index]];
  const counts = measuredIn(run, paints[index], view.time);
  /** @type {Map<string, Range2>} */
  const users = new Map();
  let moved = 0;
  let [gained, lost, same, alone, best, worst, least, most] = [0, 0, 0, 0, -1, -1, -SAME, SAME];
  for (let job = 0; job < run.jobs.submit.length; job++) {
    if (!counts(job)) continue;
    const more = run.jobs.wait[job] - base.jobs.wait[twinOf(run, job, base)];
    if (Number.isNaN(more)) {
      alone++;
      continue;
    }
    if (Math.abs(run.jobs.submit[job] - base.jobs.submit[twinOf(run, job, base)]) >= SAME) moved++;
    if (more < -SAME) gained++;
    else if (more >= SAME) lost++;
    else same++;
    if (more < least) [best, least] = [job, more];
    if (more >= most) [worst, most] = [job, more];
    const user = wordAt(run.jobs.words.user, job);
    const [sum, count] = users.get(user) ?? [0, 0];
    if (user) users.set(user, [sum + more, count + 1]);
  }
  const signed = (/** @type {number} */ more) =>
    `${more < 0 ? "−" : "+"}${duration(Math.abs(more))}`;
  const ofJobs = [
    [best, least],
    [worst, most],
  ]
    .filter(([job]) => job >= 0)
    .map(([job, more]) => [
      link(`Job ${cut(nameOf(run, job))}`, () => actions.jump({ run: index, job })),
      signed(more),
    ]);
  const ofUsers = extremes(
    new Map([...users].map(([user, [sum, count]]) => [user, sum / count])),
  ).map(([user, more]) => [
    link(`User ${cut(user)}, ${counted(users.get(user)?.[1] ?? 0, "job")}`, () =>
      actions.change({ only: new Map(view.only).set("user", new Set([user])) }),
    ),
    signed(more),
  ]);
  const sentence = `${counted(gained, "job")} gained, ${quantity(lost, "")} lost and ${quantity(same, "")} waited the same.`;
  const rows = [...ofJobs, ...ofUsers];
  return [
    make("h3", {}, `${cut(run.name)} against ${cut(base.name)}`),
    make(
      "p",
      {},
      sentence,
      alone ? ` ${counted(alone, "job")} did not run in ${cut(base.name)}.` : "",
    ),
    ...(moved
      ? [
          make(
            "p",
            {},
            `Of those compared, ${counted(moved, "job")} came at another time in ${cut(base.name)}. Unless users react or jobs are held, these are two workloads.`,
          ),
        ]
      : []),
    ...(rows.length ? [table(["Most changed", "Mean wait"], rows)] : []),
  ];
}

/** @param {Scene} scene @param {Actions} actions */
export function period(scene, actions) {
  const { data, view, paints } = scene;
  const columns = data.runs.map((run, index) => figuresOf(run, paints[index], view.time));
  const rows = columns[0].map(([label, unit], row) => {
    const values = columns.map((column) => column[row][2]);
    const least = Math.min(...values.filter((value) => value > 0));
    const text = (/** @type {number} */ value) =>
      unit === "s" && value > 0 ? duration(value, least) : quantity(value, unit);
    return [label, ...values.map((value) => make("data", { value: String(value) }, text(value)))];
  });
  const names = data.runs.length > 1 ? ["", ...data.runs.map((run) => cut(run.name, 20))] : [];
  const [from, to] = view.time.map((time) => moment(data, time));
  return [
    make("h3", {}, `In view: ${duration(view.time[1] - view.time[0])}`),
    make(
      "small",
      {},
      `Jobs submitted from ${from} to ${to}${view.only.size ? " that pass the filters" : ""}.`,
    ),
    table(names, rows),
    ...data.runs.slice(1).flatMap((_, at) => gainsAndLosses(scene, at + 1, actions)),
  ];
}
