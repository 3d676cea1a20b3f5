// The legend, whose entries are the filters, and the picture as a PNG file.

import { FONT, write } from "#axes";
import { make, swatch } from "#dom";
import { cut } from "#format";
import { lookOf } from "#gantt";
import { ROLE_COLORS } from "#lights";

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

/** @param {Scene} scene @param {Map<string, Coloring>} colorings @param {Actions} actions */
export function legend({ data, view }, colorings, actions) {
  /** @param {string} name @param {Set<string>} labels */
  const filter = (name, labels) => {
    const only = new Map(view.only).set(name, labels);
    if (!labels.size) only.delete(name);
    actions.change({ only });
  };
  /** @param {string} label @param {string} color @param {boolean} on @param {() => void} onclick */
  const entry = (label, color, on, onclick) =>
    make("button", { onclick, ariaPressed: String(on) }, swatch(color), cut(label));
  const { labels, colors } = /** @type {Coloring} */ (colorings.get(view.color));
  const only = view.only.get(view.color);
  return [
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
  const roles = [
    ["the chosen job", theme.ink],
    ["overtook it", ROLE_COLORS.overtook],
    ["in its way", ROLE_COLORS.inTheWay],
  ];
  const entries = [
    [`${title}:`, ""],
    ...labels.map((label, at) => [cut(label), colors[at]]),
    ...shown.map(lookOf).map(({ label, color }) => [label, color]),
    ...(view.picked ? roles : []),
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
