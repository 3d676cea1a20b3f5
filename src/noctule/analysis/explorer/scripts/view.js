// The view: its bounds, and its form in the URL's fragment.

import { attemptsOf, findJob, nameOf } from "#data";

const SHORTEST = 0.01;

/** @param {Data} data @returns {View} */
export const wholeView = (data) => ({
  time: data.span,
  nodes: [0, data.nodes],
  // Spans need calm colours under them.
  color: data.runs.some((run) => run.marks.length) ? "state" : "wait",
  only: new Map(),
  hidden: new Set(),
  picked: null,
});

/** @param {Range2} range @param {Range2} bounds @param {number} least @returns {Range2} */
function within([from, to], [first, last], least) {
  if (from >= first && to <= last && to - from >= least) return [from, to];
  const length = Math.min(Math.max(to - from, least), last - first);
  const start = Math.max(Math.min((from + to - length) / 2, last - length), first);
  return [start, start + length];
}

/** @param {View} view @param {Data} data @returns {View} */
export const bounded = (view, data) => ({
  ...view,
  time: within(view.time, data.span, Math.max(SHORTEST, data.span[1] * 1e-12)),
  nodes: within(view.nodes, [0, data.nodes], 1),
});

/** From the job's submission to its end, with a margin. @param {Run} run @param {number} job @returns {Range2} */
export function timeAround(run, job) {
  const from = run.jobs.submit[job];
  const to = attemptsOf(run, job).reduce((last, at) => Math.max(last, run.attempts.end[at]), from);
  const margin = 0.25 * (to - from) || 60;
  return [from - margin, to + margin];
}

/** @param {View} view @param {Data} data */
export function toFragment({ time, nodes, color, only, hidden, picked }, data) {
  const fields = new URLSearchParams({ time: time.join("_"), nodes: nodes.join("_"), color });
  for (const [name, labels] of only)
    for (const label of labels) fields.append(`only.${name}`, label);
  for (const kind of hidden) fields.append("hide", kind);
  if (picked) {
    fields.set("run", String(picked.run));
    fields.set("job", nameOf(data.runs[picked.run], picked.job));
  }
  return `#${fields}`;
}

/**
 * What a fragment does not say, or says wrongly, is as in the whole view.
 * @param {string} fragment @param {Data} data @param {Map<string, Coloring>} colorings
 */
export function fromFragment(fragment, data, colorings) {
  const fields = new URLSearchParams(fragment.slice(1));
  const view = wholeView(data);
  const run = Number(fields.get("run"));
  const job = data.runs[run] ? findJob(data.runs[run], fields.get("job") ?? "") : -1;
  if (job >= 0) {
    view.picked = { run, job };
    view.time = timeAround(data.runs[run], job);
  }
  for (const axis of /** @type {const} */ (["time", "nodes"])) {
    const [from, to] = (fields.get(axis) ?? "").split("_").map(Number);
    if (from < to && Number.isFinite(to - from)) view[axis] = [from, to];
  }
  for (const name of colorings.keys()) {
    if (fields.get("color") === name) view.color = name;
    if (fields.has(`only.${name}`)) view.only.set(name, new Set(fields.getAll(`only.${name}`)));
  }
  view.hidden = new Set(fields.getAll("hide"));
  return bounded(view, data);
}
