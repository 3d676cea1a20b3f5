// The legend, whose entries are the filters, and the picture as a PNG file.

import { FONT, write } from "#axes";
import { parentsOf } from "#data";
import { make, swatch } from "#dom";
import { cut } from "#format";
import { lookOf } from "#gantt";
import { FADED, ROLE_COLORS } from "#lights";

/** @template Item @param {Set<Item> | undefined} set @param {Item} item */
function toggled(set, item) {
  const next = new Set(set);
  if (!next.delete(item)) next.add(item);
  return next;
}

/** @param {Data} data */
const kindsOf = (data) => [
  ...new Set(data.runs.flatMap((run) => run.marks.map(({ kind }) => kind))),
];

/** The strong colours while a job is chosen. @param {Scene} scene @returns {string[][]} */
function rolesOf({ data, view: { picked }, theme, verdict }) {
  if (!picked) return [];
  const roles = [["the chosen job", `${theme.ink}c8`]];
  if (verdict?.inTheWay.length) roles.push(["in its way", ROLE_COLORS.inTheWay]);
  if (verdict?.overtakenBy.length || verdict?.overtakenByPeers.length)
    roles.push(["overtook it", ROLE_COLORS.overtook]);
  if (parentsOf(data.runs[picked.run], picked.job).length)
    roles.push(["its parents", ROLE_COLORS.parent]);
  return [...roles, ["Others:", ""]];
}

/** As the chart shows a colour that has no role. @param {View} view @param {string} color */
const asShown = (view, color) =>
  view.picked ? `color-mix(in srgb, ${color} ${100 * FADED}%, transparent)` : color;

/** @param {Scene} scene @param {Map<string, Coloring>} colorings @param {Actions} actions */
export function legend(scene, colorings, actions) {
  const { data, view } = scene;
  /** @param {string} name @param {Set<string>} labels */
  const filter = (name, labels) => {
    const only = new Map(view.only).set(name, labels);
    if (!labels.size) only.delete(name);
    actions.change({ only });
  };
  /** @param {string} label @param {string} color @param {boolean} on @param {() => void} onclick */
  const entry = (label, color, on, onclick) =>
    make("button", { onclick, ariaPressed: String(on) }, swatch(asShown(view, color)), cut(label));
  const { labels, colors } = /** @type {Coloring} */ (colorings.get(view.color));
  const only = view.only.get(view.color);
  return [
    ...rolesOf(scene).map(([label, color]) =>
      make("span", {}, ...(color ? [swatch(color)] : []), label),
    ),
    ...labels.map((label, at) =>
      entry(label, colors[at], only?.has(label) ?? true, () =>
        filter(view.color, toggled(only, label)),
      ),
    ),
    ...kindsOf(data).map((kind) =>
      entry(lookOf(kind).label, lookOf(kind).color, !view.hidden.has(kind), () =>
        actions.change({ hidden: toggled(view.hidden, kind) }),
      ),
    ),
    ...[...view.only].map(([name, chosen]) =>
      make(
        "button",
        {
          className: "filter",
          title: "Remove this filter",
          onclick: () => filter(name, new Set()),
        },
        `${colorings.get(name)?.title}: ${cut([...chosen].join(", "))} ×`,
      ),
    ),
  ];
}

/** @param {import("#chart").Chart} chart @param {Scene} scene @param {Map<string, Coloring>} colorings */
export function savePng(chart, scene, colorings) {
  const { data, view, theme } = scene;
  const { title, labels, colors } = /** @type {Coloring} */ (colorings.get(view.color));
  const shown = kindsOf(data).filter((kind) => !view.hidden.has(kind));
  const entries = [
    ...rolesOf(scene),
    [`${title}:`, ""],
    ...labels.map((label, at) => [cut(label), asShown(view, colors[at])]),
    ...shown.map(lookOf).map(({ label, color }) => [label, asShown(view, color)]),
    ...[...view.only].map(([name, chosen]) => [`Only ${name}: ${cut([...chosen].join(", "))}`, ""]),
  ];
  const canvas = make("canvas");
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.font = FONT;
  let [x, y] = [8, chart.height + 10];
  const placed = entries.map(([label, color]) => {
    const width = pen.measureText(label).width + 26;
    if (x + width > chart.width) [x, y] = [8, y + 16];
    x += width;
    return { label, color, x: x - width, y };
  });
  Object.assign(canvas, { width: chart.picture.width, height: (y + 14) * devicePixelRatio });
  pen.fillStyle = theme.paper;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  chart.drawCursor(scene, null);
  for (const layer of [chart.picture, chart.overlay]) pen.drawImage(layer, 0, 0);
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, textBaseline: "middle" });
  for (const each of placed) {
    pen.fillStyle = each.color || theme.paper;
    pen.fillRect(each.x, each.y - 5, 10, 10);
    write(pen, each.label, each.x + 14, each.y, theme.ink);
  }
  make("a", { href: canvas.toDataURL(), download: "schedule.png" }).click();
}
