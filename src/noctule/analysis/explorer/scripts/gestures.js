// Mouse, touch and keyboard, turned into changes of the view.

import { nodeScale, timeScale } from "#axes";

/** @param {Range2} range @param {number} factor @param {number} shift As a share of the range. @returns {Range2} */
export function moved([from, to], factor, shift = 0) {
  const middle = (from + to) / 2 + shift * (to - from);
  return [middle - ((to - from) * factor) / 2, middle + ((to - from) * factor) / 2];
}

/** @type {Record<string, (view: View, data: Data) => Partial<View>>} */
export const KEYS = {
  ArrowLeft: ({ time }) => ({ time: moved(time, 1, -0.2) }),
  ArrowRight: ({ time }) => ({ time: moved(time, 1, 0.2) }),
  ArrowUp: ({ nodes }) => ({ nodes: moved(nodes, 1, 0.2) }),
  ArrowDown: ({ nodes }) => ({ nodes: moved(nodes, 1, -0.2) }),
  "+": ({ time }) => ({ time: moved(time, 0.5) }),
  "=": ({ time }) => ({ time: moved(time, 0.5) }),
  "-": ({ time }) => ({ time: moved(time, 2) }),
  PageUp: ({ nodes }) => ({ nodes: moved(nodes, 0.5) }),
  PageDown: ({ nodes }) => ({ nodes: moved(nodes, 2) }),
  Home: (_, data) => ({ time: data.span, nodes: [0, data.nodes] }),
  Escape: () => ({ picked: null }),
};

/**
 * @param {import("#chart").Chart} chart @param {Scene} scene @param {Actions} actions
 * @param {boolean} sharesWheel Whether the wheel scrolls the page until the chart has the focus.
 */
export function listen(chart, scene, actions, sharesWheel) {
  const { holder } = chart;
  let last = d3.zoomIdentity;
  let began = [0, 0];

  // d3-zoom has one scale for both axes. So it only reports gestures, and each step of one is
  // applied to time, or to nodes if it is made on their axis or with Alt.
  /** @param {import("d3-zoom").D3ZoomEvent<HTMLElement, unknown>} event */
  function step({ transform, sourceEvent }) {
    const ratio = transform.k / last.k;
    const shift = [transform.x - ratio * last.x, transform.y - ratio * last.y];
    const dragged = ratio === 1;
    last = transform;
    const box = chart.plots.find(({ y, height }) => y <= began[1] && began[1] <= y + height);
    const inNodes = began[0] < chart.plots[0].x || sourceEvent?.altKey;
    /** @param {import("d3-scale").ScaleLinear<number, number>} scale @param {number} by */
    const rescaled = (scale, by) =>
      /** @type {Range2} */ (scale.range().map((pixel) => scale.invert((pixel - by) / ratio)));
    const { view } = scene;
    if (!inNodes) actions.change({ time: rescaled(timeScale(view, chart.plots[0]), shift[0]) });
    if (box && (inNodes || dragged))
      actions.change({ nodes: rescaled(nodeScale(view, box), shift[1]) });
  }

  const zoom = /** @type {import("d3-zoom").ZoomBehavior<HTMLElement, unknown>} */ (d3.zoom())
    .clickDistance(4)
    .filter((event) => {
      if (event.type === "wheel") return !sharesWheel || event.ctrlKey || holder.matches(":focus");
      return !event.button && !event.shiftKey;
    })
    .on("start", ({ sourceEvent, transform }) => {
      last = transform;
      if (sourceEvent) began = d3.pointer(sourceEvent.touches?.[0] ?? sourceEvent, holder);
    })
    .on("zoom", step)
    .on("end", () => d3.select(holder).property("__zoom", d3.zoomIdentity));
  d3.select(holder).call(zoom).on("dblclick.zoom", null);

  holder.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions.change(KEYS[event.key](scene.view, scene.data));
  });
  holder.addEventListener("pointerdown", (event) => {
    holder.focus({ preventScroll: true });
    if (event.shiftKey) selectPeriod(chart, scene, actions, event);
  });
  holder.addEventListener("click", (event) => {
    const found = chart.find(scene, ...d3.pointer(event, holder));
    if (found && found.run >= 0 && !event.shiftKey) actions.change({ picked: found.pick });
  });
}

/** @param {import("#chart").Chart} chart @param {Scene} scene @param {Actions} actions @param {PointerEvent} press */
function selectPeriod(chart, scene, actions, press) {
  const done = new AbortController();
  const options = { signal: done.signal };
  /** @param {PointerEvent} event */
  const band = (event) =>
    /** @type {Range2} */ (
      [press, event].map((each) => d3.pointer(each, chart.holder)[0]).sort((a, b) => a - b)
    );
  addEventListener("pointermove", (event) => chart.drawCursor(scene, null, band(event)), options);
  addEventListener(
    "pointerup",
    (event) => {
      done.abort();
      const [left, right] = band(event);
      const { invert } = timeScale(scene.view, chart.plots[0]).clamp(true);
      if (right - left > 3) actions.change({ time: [invert(left), invert(right)] });
    },
    options,
  );
}
