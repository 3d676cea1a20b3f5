// Scales, and the ticks of time and of nodes.

import { clockAt, elapsed } from "#format";

export const FONT = "11px system-ui, sans-serif";
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** @param {View} view @param {Box} box */
export const timeScale = (view, box) => d3.scaleLinear(view.time, [box.x, box.x + box.width]);

/** @param {View} view @param {Box} box */
export const nodeScale = (view, box) => d3.scaleLinear(view.nodes, [box.y + box.height, box.y]);

/** @param {CanvasRenderingContext2D} pen @param {Box} box @param {() => void} draw */
export function clipped(pen, box, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(box.x, box.y, box.width, box.height);
  pen.clip();
  draw();
  pen.restore();
}

/**
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y
 * @param {string} color @param {CanvasTextAlign} [align]
 */
export function write(pen, text, x, y, color, align = "left") {
  pen.fillStyle = color;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/** @param {Range2} range @param {number} count @returns {[number, string][]} */
function elapsedTicks([from, to], count) {
  const least = (to - from) / count;
  const step = least > 0.5 && STEPS.find((seconds) => seconds >= least);
  if (step) {
    const first = Math.ceil(from / step);
    const times = Array.from(
      { length: Math.floor(to / step) - first + 1 },
      (_, n) => (first + n) * step,
    );
    return times.map((time) => [time, step < 60 ? elapsed(time) : elapsed(time).slice(0, -3)]);
  }
  const unit = least > 1 ? 86400 : 1;
  const ticks = d3.scaleLinear([from / unit, to / unit], [0, 1]).ticks(count);
  return ticks.map((tick) => [tick * unit, unit > 1 ? `${tick}d` : elapsed(tick)]);
}

/** @param {Data} data @param {Range2} range @param {number} count @returns {[number, string][]} */
function dateTicks(data, [from, to], count) {
  const shifts = new Set(data.clock.map(([, shift]) => shift));
  return [...shifts].flatMap((shift) => {
    const dates = d3.scaleUtc([(from + shift) * 1000, (to + shift) * 1000], [0, 1]).ticks(count);
    return dates.flatMap((date) => {
      const time = +date / 1000 - shift;
      if (Math.abs(clockAt(data, time) - time - shift) > 1) return []; // another season's clock
      const [day, clock] = date.toISOString().slice(0, 23).split("T");
      const label = clock === "00:00:00.000" ? day : clock.replace(/(:00)?\.000$/, "");
      return [/** @type {[number, string]} */ ([time, label])];
    });
  });
}

/** Under the box. @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Box} box */
export function drawTimeAxis(pen, { data, view, theme }, box) {
  const count = Math.max(box.width / 115, 2);
  const ticks = data.clock.length
    ? dateTicks(data, view.time, count)
    : elapsedTicks(view.time, count);
  const x = timeScale(view, box);
  const bottom = box.y + box.height;
  let free = 0;
  for (const [time, label] of ticks.sort((one, other) => one[0] - other[0])) {
    const half = pen.measureText(label).width / 2;
    pen.fillStyle = theme.faint;
    pen.fillRect(Math.round(x(time)), bottom, 1, 4);
    if (x(time) - half < free || x(time) + half > box.x + box.width + 6) continue;
    write(pen, label, x(time), bottom + 12, theme.faint, "center");
    free = x(time) + half + 8;
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Box} box @param {string[]} names */
export function drawNodeAxis(pen, { view, theme }, box, names) {
  const y = nodeScale(view, box);
  const ids = d3
    .scaleLinear([view.nodes[0] - 0.5, view.nodes[1] - 0.5], [0, 1])
    .ticks(box.height / 45);
  for (const node of [...new Set([Math.ceil(view.nodes[0]), ...ids])].filter(Number.isInteger)) {
    if (node + 0.5 > view.nodes[1] || (node !== 0 && !ids.includes(node))) continue;
    const name = names[node] ?? String(node);
    // Nodes differ by the ends of their names.
    write(
      pen,
      name.length > 7 ? `…${name.slice(-5)}` : name,
      box.x - 7,
      y(node + 0.5),
      theme.faint,
      "right",
    );
    pen.fillRect(box.x - 4, Math.round(y(node + 0.5)), 4, 1);
  }
}
