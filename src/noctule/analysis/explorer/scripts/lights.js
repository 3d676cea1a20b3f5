// What is lit over a chart: a job's pieces, its wait, and the jobs that bore on that wait.

import { clipped, timeScale } from "#axes";
import { attemptsOf, parentsOf, twinOf } from "#data";
import { piecesOf } from "#gantt";

/** @type {Record<string, string>} */
export const CAUSE_COLORS = {
  on_hold: "#b9a88f",
  busy_nodes: "#2b8cc9",
  down_nodes: "#6b6b6b",
  short_pool: "#cc79a7",
  earlier_jobs: "#e6b422",
  held_back: "#8e6bc4",
};
export const ROLE_COLORS = { inTheWay: "#5ba3d6", overtook: "#ec8a33", parent: "#1fa882" };
/** What is left of the other jobs' colours while one is chosen. */
export const FADED = 0.2;
/** The height of the strip between a chart and its time axis, where a wait is drawn. */
export const STRIP = 9;

/**
 * Even a job that is thinner than a pixel is seen.
 * @param {CanvasRenderingContext2D} pen @param {Run} run @param {number[]} jobs @param {View} view @param {Box} box
 * @param {string} fill @param {string} [edge]
 */
function light(pen, run, jobs, view, box, fill, edge) {
  const pieces = jobs
    .flatMap((job) => attemptsOf(run, job))
    .flatMap((at) => piecesOf(run, at, view, box));
  pen.fillStyle = fill;
  pen.strokeStyle = edge ?? fill;
  pen.lineWidth = 1.5;
  for (const { x, y, width, height } of pieces) {
    if (!edge) pen.fillRect(x, y, width, height);
    else {
      pen.fillRect(x, y, Math.max(width, 1), Math.max(height, 1));
      pen.strokeRect(x, y, Math.max(width, 1), Math.max(height, 1));
    }
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {number} index @param {Box} box */
export function lightPicked(pen, { data, view, theme, verdict }, index, box) {
  if (!view.picked) return;
  const run = data.runs[index];
  const job = twinOf(data.runs[view.picked.run], view.picked.job, run);
  if (job < 0) return;
  const own = index === view.picked.run ? verdict : null;
  const x = timeScale(view, box).clamp(true);
  clipped(pen, { ...box, height: box.height + STRIP }, () => {
    pen.fillStyle = theme.paper;
    pen.globalAlpha = 1 - FADED;
    pen.fillRect(box.x, box.y, box.width, box.height);
    pen.globalAlpha = 1;
    if (own) {
      const rows = (/** @type {Other[]} */ others) => others.map((other) => other.job);
      light(pen, run, rows(own.inTheWay), view, box, ROLE_COLORS.inTheWay);
      light(
        pen,
        run,
        rows([...own.overtakenBy, ...own.overtakenByPeers]),
        view,
        box,
        ROLE_COLORS.overtook,
      );
    }
    light(pen, run, parentsOf(run, job), view, box, ROLE_COLORS.parent);
    light(pen, run, [job], view, box, `${theme.ink}c8`, theme.ink);
    /** @param {Range2} stretch @param {string} color */
    const bar = ([from, to], color) => {
      pen.fillStyle = color;
      pen.fillRect(x(from), box.y + box.height + 2, x(to) - x(from), STRIP - 2);
    };
    for (const at of attemptsOf(run, job))
      bar([run.waits.start[at], run.waits.end[at]], theme.faint);
    for (const [cause, stretches] of Object.entries(own?.stretches ?? {})) {
      for (const stretch of stretches) bar(stretch, CAUSE_COLORS[cause]);
    }
    pen.fillStyle = theme.ink;
    const submitted = timeScale(view, box)(run.jobs.submit[job]);
    for (let y = box.y; y < box.y + box.height + STRIP; y += 6) pen.fillRect(submitted, y, 1, 3);
  });
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {number} index @param {Box} box @param {Pick2} hovered */
export function lightHovered(pen, { data, view, theme }, index, box, hovered) {
  const run = data.runs[index];
  const job = twinOf(data.runs[hovered.run], hovered.job, run);
  if (job >= 0) clipped(pen, box, () => light(pen, run, [job], view, box, "#ffffff55", theme.ink));
}
