// Amounts over time, under the charts: the queue, utilization, and what features declare.

import { clipped, timeScale, write } from "#axes";
import { PALETTE } from "#colorings";
import { cut, quantity } from "#format";

/** @typedef {Series & {color: string, scale: number, until: number}} Line */
/** @typedef {{label: string, unit: string, lines: Line[]}} Lane */

/** One lane for each label, with the lines of all runs. @param {Data} data @param {Paint[]} paints */
export function lanesOf({ runs }, paints) {
  /** @type {Map<string, Lane>} */
  const lanes = new Map();
  for (const [index, run] of runs.entries()) {
    const { start, end, used, job } = run.attempts;
    /** @param {string} label @param {string} unit @param {Stretches} stretches @returns {Track} */
    const ofJobs = (label, unit, stretches) => {
      const counts = (/** @type {number} */ at) => paints[index].shown[job[at]] > 0;
      return {
        label,
        unit,
        until: null,
        series: [{ ...stretches, name: "", style: "sum", counts }],
      };
    };
    const busy = ofJobs("Utilization", "share", { start, end, amount: used });
    if (run.busy && !paints[index].isFiltered)
      busy.series = [{ ...run.busy, name: "", style: "sum" }];
    const tracks = [busy, ofJobs("Jobs waiting", "", run.waits)];
    if (run.outages.start.length) {
      tracks.push({
        label: "Nodes down",
        unit: "",
        until: null,
        series: [{ ...run.outages, name: "", style: "sum" }],
      });
    }
    for (const track of [...tracks, ...run.tracks]) {
      const lane = lanes.get(track.label) ?? { label: track.label, unit: track.unit, lines: [] };
      lanes.set(track.label, lane);
      for (const [at, series] of track.series.entries()) {
        lane.lines.push({
          ...series,
          name: [runs.length > 1 ? cut(run.name, 20) : "", series.name].filter(Boolean).join(" "),
          color:
            PALETTE[
              (index + (series.style === "limit" && runs.length > 1 ? 0 : at * runs.length)) %
                PALETTE.length
            ],
          scale: track === busy ? 1 / run.nodes : 1,
          until: track.until ?? Number.POSITIVE_INFINITY,
        });
      }
    }
  }
  return [...lanes.values()];
}

/** Each pixel's mean, and for a level its peak too. @param {Line} line @param {Range2} time @param {number} width */
function sample({ start, end, amount, counts, style, scale }, [from, to], width) {
  const means = new Float64Array(width + 1);
  const steps = new Float64Array(width + 2);
  const peaks = new Float64Array(width + 1).fill(Number.NEGATIVE_INFINITY);
  const perSecond = width / (to - from);
  for (let at = 0; at < start.length; at++) {
    if (end[at] < from || start[at] > to || (counts && !counts(at))) continue;
    const left = Math.max((start[at] - from) * perSecond, 0);
    const right = Math.min((end[at] - from) * perSecond, width);
    const first = left | 0;
    const last = right | 0;
    const value = amount[at] * scale;
    means[first] -= value * (left - first);
    means[last] += value * (right - last);
    steps[first] += value;
    steps[last] -= value;
    if (style === "events") peaks[first] = 0;
    else if (style !== "sum") {
      for (let pixel = first; pixel < right; pixel++) peaks[pixel] = Math.max(peaks[pixel], value);
    }
  }
  for (let pixel = 0, level = 0; pixel < width; pixel++) {
    level += steps[pixel];
    means[pixel] += level;
  }
  return { means: means.subarray(0, width), peaks: peaks.subarray(0, width) };
}

/** @param {Line} line @param {number} time */
function valueAt({ start, end, amount, counts, scale, style, until }, time) {
  let sum = 0;
  let found = style === "sum";
  for (let at = 0; at < start.length; at++) {
    if (start[at] <= time && time < end[at] && (!counts || counts(at))) {
      sum += amount[at];
      found = true;
    }
  }
  return found && time <= until ? sum * scale : Number.NaN;
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Lane} lane @param {Box} box */
export function drawLane(pen, { view, theme }, { lines, unit }, box) {
  const samples = lines.map((line) => sample(line, view.time, box.width));
  const most = Math.max(...samples.map(({ means, peaks }) => Math.max(...means, ...peaks)));
  const least = Math.min(...samples.map(({ means }) => Math.min(...means)));
  const top = unit === "share" ? Math.max(most - 1e-6, 1) : most > 1e-6 ? most : 1;
  const y = d3
    .scaleLinear([least < -1e-6 * top ? least : 0, top], [box.y + box.height, box.y + 1])
    .nice(2);
  for (const tick of y.domain()) {
    write(
      pen,
      quantity(tick, unit),
      box.x - 5,
      y(tick) + (tick > 0 ? 3 : -3),
      theme.faint,
      "right",
    );
    pen.fillStyle = theme.rule;
    pen.fillRect(box.x, Math.round(y(tick)), box.width, 1);
  }
  clipped(pen, box, () => {
    for (const [at, { style, color, until }] of lines.entries()) {
      const { means, peaks } = samples[at];
      const known = until < view.time[1] ? timeScale(view, box)(until) - box.x : box.width;
      pen.fillStyle = pen.strokeStyle = color;
      pen.beginPath();
      for (let pixel = 0, joined = false; pixel < known; pixel++) {
        const x = box.x + pixel;
        const has = style === "sum" || Number.isFinite(peaks[pixel]);
        if (has && style === "events") pen.fillRect(x, box.y, 1, 7);
        else if (has)
          pen[joined ? "lineTo" : "moveTo"](
            x + 0.5,
            y(style === "limit" ? peaks[pixel] : means[pixel]),
          );
        if (has && (style === "level" || (style === "sum" && lines.length === 1))) {
          const height = y(0) - y(style === "level" ? peaks[pixel] : means[pixel]);
          pen.globalAlpha = 0.2;
          pen.fillRect(x, y(0) - height, 1, height);
          pen.globalAlpha = 1;
        }
        joined = has;
      }
      pen.setLineDash(style === "limit" ? [5, 3] : []);
      pen.lineJoin = "bevel";
      pen.stroke();
      if (known < box.width) {
        write(
          pen,
          "not recorded",
          box.x + Math.max(known, 0) + 6,
          box.y + box.height / 2,
          theme.faint,
        );
      }
    }
  });
}

/**
 * The lane's heading, with each line's exact value at the cursor.
 * @param {CanvasRenderingContext2D} pen @param {Theme} theme @param {Lane} lane @param {Box} box @param {number | null} time
 */
export function drawReadings(pen, theme, { label, unit, lines }, box, time) {
  const texts = lines.map((line) => {
    const value =
      time === null || line.style === "events" ? "" : quantity(valueAt(line, time), unit);
    return `${line.name} ${value}`.trim();
  });
  const words = [label, ...texts];
  const widths = words.map((text) => pen.measureText(text).width + 10);
  const squeeze = Math.min(box.width / widths.reduce((sum, width) => sum + width), 1);
  pen.save();
  pen.translate(box.x, box.y - 8);
  pen.scale(squeeze, 1);
  for (const [at, text] of words.entries()) {
    write(pen, text, 0, 0, at ? lines[at - 1].color : theme.ink);
    pen.translate(widths[at], 0);
  }
  pen.restore();
  return `${label}: ${texts.join(", ")}`;
}
