// The picture: each run's chart, then the tracks. The cursor has a canvas of its own above it.

import { clipped, drawNodeAxis, drawTimeAxis, FONT, timeScale, write } from "#axes";
import { cut, moment } from "#format";
import { drawGantt, drawOutlines, whatIsAt } from "#gantt";
import { lightHovered, lightPicked, STRIP } from "#lights";
import { Raster } from "#raster";
import { drawLane, drawReadings } from "#tracks";

const LEFT = 58;
const HEADING = 20;
const AXIS = 20;
const LANE = 40;

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function cleanPen(canvas, width, height) {
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down)
    Object.assign(canvas, { width: across, height: down });
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  return pen;
}

export class Chart {
  /** @param {HTMLElement} holder */
  constructor(holder) {
    this.holder = holder;
    const [picture, overlay] = holder.querySelectorAll("canvas");
    this.picture = picture;
    this.overlay = overlay;
    /** @type {Box[]} */
    this.plots = [];
    /** @type {[import("#tracks").Lane, Box][]} */
    this.lanes = [];
    this.raster = new Raster(1, 1);
    this.width = this.height = 0;
  }

  /** @param {number} runs @param {import("#tracks").Lane[]} lanes */
  arrange(runs, lanes) {
    this.width = Math.max(this.holder.clientWidth, 2 * LEFT);
    const width = this.width - LEFT - 6;
    const tall = Math.round(Math.max(Math.min(0.45 * width, 440) / Math.min(runs, 2), 190));
    let y = 0;
    /** @param {number} height @param {number} below */
    const next = (height, below) => {
      y += HEADING + height + below;
      return { x: LEFT, y: y - height - below, width, height };
    };
    this.plots = Array.from({ length: runs }, () => next(tall, STRIP + AXIS));
    this.lanes = lanes.map((lane) => [lane, next(LANE, 0)]);
    this.height = y + AXIS;
    const [across, down] = [width, tall].map((length) =>
      Math.round(length * Math.min(devicePixelRatio, 2)),
    );
    const { image } = this.raster;
    if (image.width !== across || image.height !== down) this.raster = new Raster(across, down);
    this.holder.dataset.plots = JSON.stringify(this.plots);
  }

  /** @param {Scene} scene */
  draw(scene) {
    const { data, view, theme } = scene;
    const pen = cleanPen(this.picture, this.width, this.height);
    for (const [index, box] of this.plots.entries()) {
      drawGantt(pen, scene, index, box, this.raster);
      lightPicked(pen, scene, index, box);
      clipped(pen, box, () => drawOutlines(pen, scene, index, box));
      pen.strokeStyle = theme.rule;
      pen.strokeRect(box.x - 0.5, box.y - 0.5, box.width + 1, box.height + 1);
      drawNodeAxis(pen, scene, box, data.runs[index].nodeNames);
      drawTimeAxis(pen, scene, { ...box, height: box.height + STRIP });
      write(pen, "Node", box.x - 7, box.y - 9, theme.faint, "right");
      if (box.width > 560) {
        const period = view.time.map((time) => moment(data, time)).join(" to ");
        write(pen, period, box.x + box.width, box.y - 9, theme.faint, "right");
      }
      pen.font = `bold ${FONT}`;
      write(pen, cut(data.runs[index].name), box.x, box.y - 9, theme.ink);
      pen.font = FONT;
    }
    for (const [lane, box] of this.lanes) drawLane(pen, scene, lane, box);
    drawTimeAxis(pen, scene, this.lanes[this.lanes.length - 1][1]);
  }

  /** What is at a point: a time, and on a chart a node and what holds it. @param {Scene} scene @param {number} x @param {number} y */
  find({ data, view }, x, y) {
    const [{ x: left, width }] = this.plots;
    if (x < left || x >= left + width) return null;
    const time = timeScale(view, this.plots[0]).invert(x);
    const run = this.plots.findIndex((box) => box.y < y && y <= box.y + box.height);
    if (run < 0) return { time, run, node: -1, attempt: -1, marks: [], pick: null };
    const found = whatIsAt(data.runs[run], view, this.plots[run], x, y);
    const pick =
      found.attempt < 0 ? null : { run, job: data.runs[run].attempts.job[found.attempt] };
    return { time, run, ...found, pick };
  }

  /** @param {Scene} scene @param {ReturnType<Chart["find"]>} found @param {Range2} [band] In pixels. */
  drawCursor(scene, found, band) {
    const pen = cleanPen(this.overlay, this.width, this.height);
    const readings = this.lanes.map(([lane, box]) =>
      drawReadings(pen, scene.theme, lane, box, found?.time ?? null),
    );
    this.overlay.ariaLabel = readings.join("; ");
    for (const [index, box] of this.plots.entries()) {
      if (found?.pick) lightHovered(pen, scene, index, box, found.pick);
    }
    for (const box of [...this.plots, ...this.lanes.map(([, each]) => each)]) {
      pen.fillStyle = `${scene.theme.ink}${band ? "33" : "99"}`;
      if (band) pen.fillRect(band[0], box.y, band[1] - band[0], box.height);
      else if (found)
        pen.fillRect(Math.floor(timeScale(scene.view, box)(found.time)), box.y, 1, box.height);
    }
  }
}
