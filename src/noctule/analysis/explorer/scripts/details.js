// A job in words: the tooltip, and the panel that tells why it waited.

import { stateLabel } from "#colorings";
import { attemptsOf, nameOf, parentsOf, twinOf, wordAt } from "#data";
import { link, make, swatch, table } from "#dom";
import { counted, cut, duration, moment, number, quantity } from "#format";
import { CAUSE_COLORS, ROLE_COLORS } from "#lights";

const LISTED = 5;
const MOST_LISTED = 200;

/** @param {Run} run @param {number} job @param {number} at An attempt, or -1. */
function mainFacts({ jobs, attempts }, job, at) {
  const ran = at >= 0;
  const facts = [
    ["User", wordAt(jobs.words.user, job)],
    ["Nodes", number(ran ? attempts.size[at] : jobs.size[job])],
    ["Waited", ran ? duration(jobs.wait[job]) : ""],
    ["Ran", ran ? duration(attempts.end[at] - attempts.start[at]) : ""],
    ["Limit", jobs.limit[job] > 0 ? duration(jobs.limit[job]) : "none"],
    ["State", stateLabel(ran ? wordAt(attempts.state, at) : wordAt(jobs.words.final_state, job))],
  ];
  return facts.filter(([, value]) => value);
}

/** @param {Data} data @param {NonNullable<ReturnType<import("#chart").Chart["find"]>>} found */
export function tooltip(data, { time, run: index, node, attempt, marks, pick }) {
  const name = data.runs[index]?.nodeNames[node];
  const place = name ? `node ${node}, ${cut(name)}` : `node ${node}`;
  const where = make(
    "small",
    {},
    [moment(data, time), ...(node < 0 ? [] : [place]), ...marks].join(" · "),
  );
  if (!pick) return [where];
  const run = data.runs[pick.run];
  const all = attemptsOf(run, pick.job);
  const facts = mainFacts(run, pick.job, attempt);
  if (all.length > 1) facts.push(["Attempt", `${attempt - all[0] + 1} of ${all.length}`]);
  return [make("b", {}, `Job ${cut(nameOf(run, pick.job), 80)}`), table([], facts), where];
}

/** As in "0-3 8". @param {Run} run @param {number} at */
function nodesOf({ attempts, sets }, at) {
  /** @type {Range2[]} */
  const ranges = [];
  for (
    let piece = sets.first[attempts.set[at]];
    piece < sets.first[attempts.set[at] + 1];
    piece++
  ) {
    const [low, high] = [Math.floor(sets.low[piece]), Math.ceil(sets.high[piece]) - 1];
    const last = ranges.at(-1);
    if (last && low <= last[1] + 1) last[1] = high;
    else ranges.push([low, high]);
  }
  return ranges.map(([low, high]) => (low < high ? `${low}-${high}` : low)).join(" ");
}

/** @param {Data} data @param {Run} run @param {number} job */
function allFacts(data, run, job) {
  const { jobs, attempts } = run;
  const at = attemptsOf(run, job).at(-1) ?? -1;
  const facts = [...mainFacts(run, job, at), ["Submitted", moment(data, jobs.submit[job])]];
  if (at >= 0) {
    facts.push(
      ["Started", moment(data, attempts.start[at])],
      ["Ended", moment(data, attempts.end[at])],
    );
    facts.push(["On nodes", cut(nodesOf(run, at), 120)]);
  }
  for (const [column, words] of Object.entries(jobs.words)) {
    const label = column[0].toUpperCase() + column.slice(1).replaceAll("_", " ");
    if (!["user", "final_state", "after"].includes(column))
      facts.push([label, cut(wordAt(words, job), 120)]);
  }
  for (const { label, unit, values } of jobs.numbers) {
    if (Number.isFinite(values[job])) facts.push([label, quantity(values[job], unit)]);
  }
  return facts.filter(([, value]) => value);
}

/** A table whose rows beyond the first few are folded. @param {string[]} head @param {import("#dom").Child[][]} rows @param {number} count */
function folded(head, rows, count) {
  const rest = rows.slice(LISTED);
  const more = count > rows.length ? `The next ${rest.length}` : `${rest.length} more`;
  const fold = rest.length
    ? [make("details", {}, make("summary", {}, more), table(head, rest))]
    : [];
  return [table(head, rows.slice(0, LISTED)), ...fold];
}

/** @param {Data} data @param {Pick2} picked @param {Verdict} verdict @param {(job: number) => Node} jobLink */
function whyItWaited(data, picked, verdict, jobLink) {
  const { jobs } = data.runs[picked.run];
  const wait = jobs.wait[picked.job];
  if (!wait) return [make("p", {}, "It started at once.")];
  const parts = Object.entries(verdict.stretches).map(([cause, stretches]) => ({
    seconds: stretches.reduce((sum, [from, to]) => sum + (to - from), 0),
    text: make("span", {}, swatch(CAUSE_COLORS[cause]), data.causes[cause]),
  }));
  parts.push({
    seconds: verdict.earlierAttempts,
    text: make("span", {}, "it ran, and had to start again"),
  });
  const shares = parts
    .filter(({ seconds }) => seconds > 0)
    .map(({ seconds, text }) => [
      text,
      duration(seconds),
      `${Math.round((100 * seconds) / wait)}%`,
    ]);
  /** @param {Other[]} others @param {string} color @param {string} noun @param {string} deed */
  const group = (others, color, noun, deed) => {
    if (!others.length) return [];
    const rows = others
      .slice(0, MOST_LISTED)
      .map(({ job, nodeSeconds }) => [
        jobLink(job),
        number(jobs.size[job]),
        number(nodeSeconds / 3600),
      ]);
    const sentence = make("p", {}, swatch(color), `${counted(others.length, noun)} ${deed}.`);
    return [sentence, ...folded(["Job", "Nodes", "Node-hours"], rows, others.length)];
  };
  const after = verdict.startedAfter.slice(0, LISTED).flatMap((job) => [" ", jobLink(job)]);
  const more =
    verdict.startedAfter.length > LISTED ? ` and ${verdict.startedAfter.length - LISTED} more` : "";
  return [
    make("h3", {}, `Why it waited ${duration(wait)}`),
    table([], shares),
    make("p", {}, `${counted(verdict.ahead, "earlier job")} stood in the queue when it came.`),
    ...group(verdict.overtakenBy, ROLE_COLORS.overtook, "later job", "overtook it"),
    ...group(
      verdict.overtakenByPeers,
      ROLE_COLORS.overtook,
      "job",
      "submitted with it overtook it",
    ),
    ...group(verdict.inTheWay, ROLE_COLORS.inTheWay, "job", "stood in its way, holding nodes"),
    ...(after.length ? [make("p", {}, "It started on the end of", ...after, `${more}.`)] : []),
  ];
}

/** @param {Scene} scene @param {Actions} actions @returns {Node[]} */
export function details({ data, view: { picked }, verdict }, actions) {
  if (!picked) return [];
  const run = data.runs[picked.run];
  const { attempts } = run;
  const jobLink = (/** @type {number} */ job) =>
    link(cut(nameOf(run, job)), () => actions.jump({ run: picked.run, job }));
  const tools = [
    link("Zoom to it", () => actions.jump(picked)),
    link("Close", () => actions.change({ picked: null })),
  ];
  /** @type {Node[]} */
  const parts = [
    make("header", {}, make("h3", {}, `Job ${nameOf(run, picked.job)}`), ...tools),
    table([], allFacts(data, run, picked.job)),
  ];
  const parents = parentsOf(run, picked.job).flatMap((job) => [" ", jobLink(job)]);
  if (parents.length)
    parts.push(make("p", {}, swatch(ROLE_COLORS.parent), "It follows", ...parents));
  if (data.runs.length > 1) {
    const rows = data.runs.map((other, index) => {
      const job = twinOf(run, picked.job, other);
      if (job < 0) return [cut(other.name), "not in it"];
      const name =
        other === run
          ? cut(other.name)
          : link(cut(other.name), () => actions.jump({ run: index, job }));
      return [name, quantity(other.jobs.wait[job], "s")];
    });
    parts.push(table(["In the run", "Waited"], rows));
  }
  parts.push(
    ...(verdict
      ? whyItWaited(data, picked, verdict, jobLink)
      : [make("p", {}, "It never started.")]),
  );
  const all = attemptsOf(run, picked.job);
  if (all.length > 1) {
    const rows = all
      .slice(0, MOST_LISTED)
      .map((at) => [
        moment(data, attempts.start[at]),
        number(attempts.size[at]),
        duration(attempts.end[at] - attempts.start[at]),
        wordAt(attempts.reason, at) || stateLabel(wordAt(attempts.state, at)),
      ]);
    parts.push(
      make("h3", {}, counted(all.length, "attempt")),
      ...folded(["Start", "Nodes", "Ran", "End"], rows, all.length),
    );
  }
  return parts;
}
