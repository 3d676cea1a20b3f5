// Starts the explorer, and redraws what a change of the view touches.

import { Chart } from "#chart";
import { coloringsOf, paintOf } from "#colorings";
import { load } from "#data";
import { details, tooltip } from "#details";
import { make } from "#dom";
import { KEYS, listen } from "#gestures";
import { legend, savePng } from "#legend";
import { period } from "#period";
import { offerSearch } from "#search";
import { lanesOf } from "#tracks";
import { verdictOf } from "#verdict";
import { bounded, fromFragment, timeAround, toFragment } from "#view";

/** Milliseconds of rest before the figures and the URL follow a gesture. */
const REST = 120;

const host = /** @type {HTMLElement} */ (document.getElementById("explorer"));
const root = /** @type {ShadowRoot} */ (host.shadowRoot);
const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (root.getElementById(id));

/** @returns {Theme} */
function readTheme() {
  const style = getComputedStyle(part("frame"));
  const [ink, faint, rule, paper, muted] = ["ink", "faint", "rule", "paper", "muted"].map((name) =>
    style.getPropertyValue(`--${name}`).trim(),
  );
  return { ink, faint, rule, paper, muted };
}

const data = await load(document.getElementById("explorer-data")?.textContent ?? "");
const colorings = coloringsOf(data);
const chart = new Chart(part("chart"));
const chooser = /** @type {HTMLSelectElement} */ (part("color"));
/** @type {Scene} */
export const scene = {
  data,
  view: fromFragment(location.hash, data, colorings),
  theme: readTheme(),
  paints: [],
  verdict: null,
};
/** @type {View | null} The view on the screen. */
let drawn = null;
/** @type {Range2 | null} */
let pointer = null;
let frame = 0;
let timer = 0;
let touched = false;

/** @type {Actions} */
export const actions = {
  change(changed) {
    scene.view = bounded({ ...scene.view, ...changed }, data);
    touched = true;
    drawSoon();
  },
  jump(picked) {
    actions.change({
      picked,
      time: timeAround(data.runs[picked.run], picked.job),
      nodes: [0, data.nodes],
    });
  },
};

function drawSoon() {
  host.ariaBusy = "true";
  frame ||= requestAnimationFrame(draw);
}

function draw() {
  const { view } = scene;
  frame = 0;
  const repainted =
    view.color !== drawn?.color || view.only !== drawn.only || view.hidden !== drawn.hidden;
  if (repainted) {
    scene.paints = data.runs.map((run) => paintOf(run, view, colorings, scene.theme));
    chooser.value = view.color;
  }
  if (view.picked !== drawn?.picked) {
    scene.verdict = view.picked && verdictOf(data.runs[view.picked.run], view.picked.job);
    part("details").replaceChildren(...details(scene, actions));
  }
  if (repainted || view.picked !== drawn?.picked) {
    const entries = part("legend");
    const buttons = () => [...entries.querySelectorAll("button")];
    const focused = buttons().findIndex((entry) => entry.matches(":focus"));
    entries.replaceChildren(...legend(scene, colorings, actions));
    buttons()[focused]?.focus();
  }
  chart.arrange(data.runs.length, lanesOf(data, scene.paints));
  chart.draw(scene);
  if (!drawn) performance.mark("explorer drawn");
  drawn = view;
  drawCursor();
  clearTimeout(timer);
  timer = setTimeout(settle, REST);
}

function settle() {
  part("period").replaceChildren(...period(scene, actions));
  // A notebook's frame has no URL of its own.
  if (touched && location.protocol !== "about:")
    history.replaceState(null, "", toFragment(scene.view, data));
  host.ariaBusy = String(frame > 0);
}

function drawCursor() {
  const found = pointer && chart.find(scene, ...pointer);
  const tip = part("tip");
  chart.drawCursor(scene, found);
  tip.hidden = !found;
  if (!pointer || !found) return;
  const [x, y] = pointer;
  tip.replaceChildren(...tooltip(data, found));
  tip.style.translate =
    x > chart.width / 2 ? `calc(${x - 14}px - 100%) ${y + 14}px` : `${x + 14}px ${y + 14}px`;
}

function followFragment() {
  if (!location.hash.includes("=")) return; // a heading of the report
  actions.change(fromFragment(location.hash, data, colorings));
  host.scrollIntoView();
}

chooser.append(...[...colorings].map(([value, { title }]) => make("option", { value }, title)));
chooser.onchange = () => actions.change({ color: chooser.value });
for (const button of root.querySelectorAll("button")) {
  const { key } = button.dataset;
  if (key) button.onclick = () => actions.change(KEYS[key](scene.view, data));
}
part("save").onclick = () => savePng(chart, scene, colorings);
offerSearch(/** @type {HTMLInputElement} */ (part("search")), part("matches"), scene, actions);
draw();
listen(chart, scene, actions, !host.classList.contains("alone") || window !== window.top);
chart.holder.onpointermove = chart.holder.onpointerleave = (/** @type {PointerEvent} */ event) => {
  pointer =
    event.type === "pointermove" && event.pointerType !== "touch"
      ? d3.pointer(event, chart.holder)
      : null;
  drawCursor();
};
new ResizeObserver(() => chart.holder.clientWidth !== chart.width && drawSoon()).observe(
  chart.holder,
);
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  scene.theme = readTheme();
  drawn = null;
  drawSoon();
};
addEventListener("hashchange", followFragment);
if (location.hash.includes("=")) host.scrollIntoView();
