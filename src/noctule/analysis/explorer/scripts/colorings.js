// The classes by which jobs are coloured and filtered.

import { twinOf, wordAt } from "#data";

export const PALETTE = [
  "#2b8cc9",
  "#e0701a",
  "#1fa882",
  "#cc79a7",
  "#e6b422",
  "#7cc4ee",
  "#8e6bc4",
];
export const GREY = "#9aa3ae";
/** Seconds. Waits that differ by less are the same, as a simulator's latency makes them differ. */
export const SAME = 1;

const WARM = ["#8fbfe3", "#f5d949", "#fba40a", "#ef7020", "#d24644", "#a52c70", "#7335a8"];

/** @type {Record<string, [label: string, color: string]>} */
const STATES = {
  COMPLETED_SUCCESSFULLY: ["succeeded", "#8fbfe3"],
  COMPLETED_WALLTIME_REACHED: ["reached its limit", "#f5b971"],
  COMPLETED_KILLED: ["killed", "#e8799a"],
  COMPLETED_FAILED: ["failed", "#8c6d5a"],
  CONTINUED: ["suspended or resized", "#cfe3d4"],
  REJECTED: ["rejected", GREY],
};

/** @param {string} state */
export const stateLabel = (state) => STATES[state]?.[0] ?? state.toLowerCase();

/** @param {string} color */
export const asNumber = (color) => Number.parseInt(color.slice(1), 16);

/** How many of the rising `bounds` the value reaches. @param {number[]} bounds @param {number} value */
function rank(bounds, value) {
  let at = 0;
  while (at < bounds.length && value >= bounds[at]) at++;
  return at;
}

/** @returns {Coloring} */
function byWait() {
  const bounds = [1e-3, 60, 600, 3600, 21600, 86400];
  const under = ["1 min", "10 min", "1 h", "6 h", "1 day"].map((text) => `under ${text}`);
  return {
    title: "Wait",
    labels: ["none", ...under, "1 day or more"],
    colors: WARM,
    classOf: (run) => (job) => (run.jobs.wait[job] >= 0 ? rank(bounds, run.jobs.wait[job]) : -1),
  };
}

/** @param {Data} data @returns {Coloring} */
function bySize({ nodes }) {
  const ratio = 2 ** Math.max(Math.ceil(Math.log2(nodes) / (WARM.length - 1)), 1);
  const least = WARM.map((_, power) => ratio ** power).filter((size) => size <= nodes);
  const bounds = least.slice(1);
  const labels = least.map((size) => {
    const most = Math.min(size * ratio - 1, nodes);
    return most > size ? `${size}–${most}` : `${size}`;
  });
  return {
    title: "Size",
    labels,
    colors: WARM,
    classOf: (run) => (job) => rank(bounds, run.jobs.size[job]),
  };
}

/** @param {Data} data @returns {Coloring} */
function byState({ runs }) {
  const states = [...new Set(runs.flatMap((run) => run.jobs.words.final_state.values))];
  return {
    title: "State",
    labels: states.map(stateLabel),
    colors: states.map((state) => STATES[state]?.[1] ?? GREY),
    classOf: classesOfWords("final_state", states),
  };
}

/** A word that is not listed falls in one more class. @param {string} column @param {string[]} listed */
const classesOfWords = (column, listed) => (/** @type {Run} */ run) => {
  const words = run.jobs.words[column];
  if (!words) return () => listed.length;
  const classes = words.values.map((word) => (listed.indexOf(word) + 1 || listed.length + 1) - 1);
  return (/** @type {number} */ job) => classes[words.index[job]];
};

/** Those with the most node time get a colour. @param {Data} data @param {string} column @param {string} title @returns {Coloring} */
function byWord({ runs }, column, title) {
  /** @type {Map<string, number>} */
  const work = new Map();
  for (const { jobs, attempts } of runs) {
    const words = jobs.words[column];
    if (!words) continue;
    const sums = new Float64Array(words.values.length);
    for (let at = 0; at < attempts.job.length; at++) {
      sums[words.index[attempts.job[at]]] +=
        attempts.used[at] * (attempts.end[at] - attempts.start[at]);
    }
    for (const [at, word] of words.values.entries())
      work.set(word, (work.get(word) ?? 0) + sums[at]);
  }
  const ranked = [...work].filter(([word]) => word).sort((one, other) => other[1] - one[1]);
  const top = ranked.slice(0, PALETTE.length).map(([word]) => word);
  return {
    title,
    labels: work.size > top.length ? [...top, "(others)"] : top,
    colors: [...PALETTE.slice(0, top.length), GREY],
    classOf: classesOfWords(column, top),
  };
}

/** @returns {Coloring} */
const byCriticalPath = () => ({
  title: "Critical path",
  labels: ["on it", "off it"],
  colors: ["#d24644", "#8fbfe3"],
  classOf: (run) => (job) =>
    /^(1(\.0)?|true)$/i.test(wordAt(run.jobs.words.critical, job)) ? 0 : 1,
});

/** Each run against the first, and the first against the second. @param {Data} data @returns {Coloring} */
function byGain({ runs }) {
  const bounds = [-3600, -SAME, SAME, 3600];
  return {
    title: "Gain or loss",
    labels: ["gained over 1 h", "gained", "same wait", "lost", "lost over 1 h", "in one run only"],
    colors: ["#1668b3", "#7cc4ee", "#c9ccd1", "#f7b267", "#d1401f", "#8e6bc4"],
    classOf: (run) => {
      const other = runs[run === runs[0] ? 1 : 0];
      return (job) => {
        const more = run.jobs.wait[job] - other.jobs.wait[twinOf(run, job, other)];
        return Number.isNaN(more) ? 5 : rank(bounds, more);
      };
    },
  };
}

/** The colourings that these runs allow. @param {Data} data */
export function coloringsOf(data) {
  const has = (/** @type {string} */ column) => data.runs.some((run) => run.jobs.words[column]);
  const found = new Map([["wait", byWait()]]);
  if (has("user")) found.set("user", byWord(data, "user", "User"));
  if (has("partition")) found.set("partition", byWord(data, "partition", "Partition"));
  found.set("state", byState(data)).set("size", bySize(data));
  if (has("critical")) found.set("critical", byCriticalPath());
  if (data.runs.length > 1) found.set("gain", byGain(data));
  return found;
}

/**
 * A job that a filter leaves out is drawn faintly, since its nodes were not idle.
 * @param {Run} run @param {View} view @param {Map<string, Coloring>} colorings @param {Theme} theme
 * @returns {Paint}
 */
export function paintOf(run, view, colorings, theme) {
  const shown = new Uint8Array(run.jobs.submit.length).fill(1);
  const colors = new Int32Array(run.attempts.job.length).fill(asNumber(theme.muted));
  for (const [name, coloring] of colorings) {
    const only = view.only.get(name);
    if (!only) continue;
    const classOf = coloring.classOf(run);
    const passes = coloring.labels.map((label) => only.has(label));
    for (let job = 0; job < shown.length; job++) {
      if (!passes[classOf(job)] && !only.has(wordAt(run.jobs.words[name], job))) shown[job] = 0;
    }
  }
  const coloring = /** @type {Coloring} */ (colorings.get(view.color));
  const classOf = coloring.classOf(run);
  const palette = coloring.colors.map(asNumber);
  for (let at = 0; at < colors.length; at++) {
    const job = run.attempts.job[at];
    if (shown[job]) colors[at] = palette[classOf(job)];
  }
  return { isFiltered: view.only.size > 0, shown, colors };
}
