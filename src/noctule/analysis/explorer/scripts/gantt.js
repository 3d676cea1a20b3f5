// One run's chart, and what lies at a point of it.

import { nodeScale, timeScale, write } from "#axes";
import { asNumber, GREY } from "#colorings";
import { nameOf, twinOf } from "#data";

/** @type {Map<string, {label: string, color: string, overJobs?: boolean}>} From the lowest layer up. */
const MARKS = new Map([
  ["task", { label: "best-effort task", color: "#a5d6a0" }],
  ["killed task", { label: "best-effort, killed", color: "#3d7d46" }],
  ["asleep", { label: "asleep", color: "#5d6b82" }],
  ["switching", { label: "switching on or off", color: "#b08d57" }],
  ["lost", { label: "lost work", color: "#e01b24", overJobs: true }],
  ["transfer", { label: "transfer", color: "#009e73", overJobs: true }],
  ["io_wait", { label: "waiting for I/O", color: "#b5c94c", overJobs: true }],
  ["checkpoint", { label: "checkpoint", color: "#0b5fa8", overJobs: true }],
  ["recovery", { label: "recovery", color: "#c792ea", overJobs: true }],
  ["down", { label: "down", color: "#454545", overJobs: true }],
]);
const MOST_OUTLINES = 6000;

/** @param {string} kind */
export const lookOf = (kind) => MARKS.get(kind) ?? { label: kind, color: GREY, overJobs: true };

/** @param {Run} run @param {View} view */
function marksOf(run, view) {
  const order = [...MARKS.keys()];
  const shown = run.marks.filter(({ kind }) => !view.hidden.has(kind));
  return shown.sort((one, other) => order.indexOf(one.kind) - order.indexOf(other.kind));
}

/**
 * The rectangles of one attempt that are in view, cut to the box.
 * @param {Run} run @param {number} at @param {View} view @param {Box} box @returns {Box[]}
 */
export function piecesOf({ attempts, sets }, at, { time, nodes }, box) {
  const from = Math.max(attempts.start[at], time[0]);
  const to = Math.min(attempts.end[at], time[1]);
  if (from > to) return [];
  const perSecond = box.width / (time[1] - time[0]);
  const perNode = box.height / (nodes[1] - nodes[0]);
  const x = box.x + (from - time[0]) * perSecond;
  const pieces = [];
  for (
    let piece = sets.first[attempts.set[at]];
    piece < sets.first[attempts.set[at] + 1];
    piece++
  ) {
    const low = Math.max(sets.low[piece], nodes[0]);
    const high = Math.min(sets.high[piece], nodes[1]);
    const y = box.y + (nodes[1] - high) * perNode;
    if (low < high)
      pieces.push({ x, y, width: (to - from) * perSecond, height: (high - low) * perNode });
  }
  return pieces;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {number} index @param {Box} box
 * @param {import("#raster").Raster} raster
 */
export function drawGantt(pen, scene, index, box, raster) {
  const { data, view, paints } = scene;
  const run = data.runs[index];
  raster.add(run.attempts, paints[index].colors, run.sets, view);
  for (const marks of marksOf(run, view)) {
    const { color, overJobs } = lookOf(marks.kind);
    if (overJobs) raster.flush(pen, box);
    raster.add(marks, asNumber(color), run.sets, view);
  }
  raster.flush(pen, box);
}

/** Set apart, and name, the jobs that are large enough. @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {number} index @param {Box} box */
export function drawOutlines(pen, { data, view, paints, theme }, index, box) {
  const run = data.runs[index];
  const { start, end, job, size } = run.attempts;
  const shortest = (5 * (view.time[1] - view.time[0])) / box.width;
  const smallest = (2.5 * (view.nodes[1] - view.nodes[0])) / box.height;
  const picked = view.picked && twinOf(data.runs[view.picked.run], view.picked.job, run);
  let outlines = 0;
  pen.fillStyle = "#0000003d";
  for (let at = 0; at < start.length && outlines < MOST_OUTLINES; at++) {
    if (Math.min(end[at], view.time[1]) - Math.max(start[at], view.time[0]) < shortest) continue;
    if (size[at] < smallest || !paints[index].shown[job[at]]) continue;
    const pieces = piecesOf(run, at, view, box).filter(({ height }) => height >= 2.5);
    for (const { x, y, width, height } of pieces) {
      pen.fillRect(x, y, 1, height);
      pen.fillRect(x + 1, y, width - 1, 0.7);
    }
    outlines += pieces.length;
    const [room] = pieces.sort((one, other) => other.height - one.height);
    const name = nameOf(run, job[at]);
    if (room?.height >= 13 && room.width > 16 && pen.measureText(name).width + 6 < room.width) {
      const color = paints[index].colors[at];
      const isLight = 2 * (color >> 16) + 5 * ((color >> 8) & 255) + (color & 255) > 1050;
      write(
        pen,
        name,
        room.x + room.width / 2,
        room.y + room.height / 2 + 1,
        view.picked ? (job[at] === picked ? theme.paper : theme.ink) : isLight ? "#14181d" : "#fff",
        "center",
      );
      pen.fillStyle = "#0000003d";
    }
  }
}

/**
 * The row of the layer that is at this point, or -1. Failing that, one that is too thin to point
 * at, and lies within `reach` seconds and nodes.
 * @param {Layer} layer @param {Sets} sets @param {number} time @param {number} node @param {Range2} reach
 */
function rowAt({ start, end, set }, { first, low, high }, time, node, [seconds, nodes]) {
  let near = -1;
  for (let at = 0; at < start.length; at++) {
    if (start[at] > time + seconds || end[at] < time - seconds) continue;
    const now = start[at] <= time && time < end[at];
    if (!now && end[at] - start[at] > seconds) continue;
    for (let piece = first[set[at]]; piece < first[set[at] + 1]; piece++) {
      const here = low[piece] <= node && node < high[piece];
      if (now && here) return at;
      const thin = high[piece] - low[piece] <= nodes;
      if (here || (thin && Math.abs(low[piece] - node) <= nodes)) near = at;
    }
  }
  return near;
}

/** @param {Run} run @param {View} view @param {Box} box @param {number} x @param {number} y */
export function whatIsAt(run, view, box, x, y) {
  const time = timeScale(view, box).invert(x);
  const node = nodeScale(view, box).invert(y);
  /** @type {Range2} */
  const pixel = [
    (view.time[1] - view.time[0]) / box.width,
    (view.nodes[1] - view.nodes[0]) / box.height,
  ];
  const marks = marksOf(run, view).filter((each) => rowAt(each, run.sets, time, node, [0, 0]) >= 0);
  return {
    node: Math.floor(node),
    attempt: rowAt(run.attempts, run.sets, time, node, pixel),
    marks: marks.map(({ kind }) => lookOf(kind).label),
  };
}
