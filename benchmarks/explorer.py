"""The explorer on KTH and Curie, beside a plain canvas that calls `fillRect` for every rectangle.

The plain canvas has the explorer's data and size, and neither colours nor axes nor tracks. Times
are the least of several rounds: on the clock, and as CPU time of the page's main thread, which a
busy machine inflates less.
"""

import shutil
from time import perf_counter

from common import ROUNDS, data, figure, kth, on_path, scratch, skip
from playwright.sync_api import sync_playwright

from noctule import simulate
from noctule.analysis import explore, load_results
from noctule.model.nodeset import NodeSet

# Reading a pixel makes the browser finish its drawing.
HELPERS = """
const chart = () => document.getElementById("explorer").shadowRoot.getElementById("chart");
const finish = (canvas) => canvas.getContext("2d").getImageData(0, 0, 1, 1);
window.firstPicture = () => new Promise((done) => new PerformanceObserver(() => {
  finish(chart().querySelector("canvas"));
  done();
}).observe({type: "mark", buffered: true}));
window.press = async (key) => {
  chart().dispatchEvent(new KeyboardEvent("keydown", {key}));
  await new Promise(requestAnimationFrame);
  finish(chart().querySelector("canvas"));
};
window.unpack = async () => {
  await (await import("#data")).load(document.getElementById("explorer-data").textContent);
};
window.plain = async () => {
  const {data: {runs: [{attempts, sets, nodes}]}, view: {time}} = (await import("#main")).scene;
  const [{width, height}] = JSON.parse(chart().dataset.plots);
  const canvas = Object.assign(document.createElement("canvas"), {width, height});
  const [pen, x, y] = [canvas.getContext("2d"), width / (time[1] - time[0]), height / nodes];
  const {start, end, set} = attempts;
  let drawn = 0;
  for (let at = 0; at < start.length; at++) {
    for (let piece = sets.first[set[at]]; piece < sets.first[set[at] + 1]; piece++, drawn++) {
      const [low, high] = [sets.low[piece], sets.high[piece]];
      pen.fillRect((start[at] - time[0]) * x, low * y, (end[at] - start[at]) * x, (high - low) * y);
    }
  }
  finish(canvas);
  window.plainCanvas = canvas;
  return drawn;
};
window.busy = (isPlain) => {
  const [{x, y, width, height}] = JSON.parse(chart().dataset.plots);
  const pen = (isPlain ? plainCanvas : chart().querySelector("canvas")).getContext("2d");
  const {data} = pen.getImageData(isPlain ? 0 : x, isPlain ? 0 : y, width, height);
  return data.reduce((sum, value, at) => sum + (at % 4 === 3) * value, 0) / (255 * width * height);
};
"""


def one_round(browser, path, rectangles):
    """Name -> seconds on the clock and of CPU; and the share of each picture that is filled."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(300_000)
    page.add_init_script(HELPERS)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    costs = {}

    def now():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return perf_counter(), next(m["value"] for m in metrics if m["name"] == "ThreadTime")

    def rest():
        page.wait_for_selector("#explorer[aria-busy=false]")

    def timed(name, script):
        rest()
        before, result = now(), page.evaluate(script)
        costs[name] = [after - start for start, after in zip(before, now(), strict=True)]
        return result

    began = perf_counter()
    page.goto(path.as_uri(), wait_until="commit")
    page.evaluate("firstPicture()")
    costs["first picture"] = [perf_counter() - began, now()[1]]
    timed("zoom in, to half of the log", "press('+')")
    timed("zoom out, to all of it", "press('-')")
    assert timed("plain canvas, a step", "plain()") == rectangles, "a job was left out"
    timed("plain canvas, first picture", "unpack().then(plain)")
    filled = page.evaluate("[busy(false), busy(true)]")
    page.close()
    return costs, filled


if not on_path("chromium"):
    skip("chromium is not on PATH")
LOGS = {"KTH": (kth(), 1, 1), "Curie": (data("swf/CEA-Curie-2011-2.1-cln.swf.gz"), 6, 2)}
with scratch() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--no-sandbox"]
    )
    for log, (source, megabytes, seconds) in LOGS.items():
        run = load_results(simulate(source))
        path = explore(run).save(folder / f"{log}.html")
        pieces = sum(len(NodeSet(text).bounds) // 2 for text in run.attempts["allocated_resources"])
        rounds = [one_round(browser, path, pieces) for _ in range(ROUNDS)]
        print(f"{log}: {len(run.jobs):,} jobs, {pieces:,} rectangles")
        figure(f"{log}, file (MB)", path.stat().st_size / 1e6, at_most=megabytes)
        for name in rounds[0][0]:
            target = {"first": seconds, "zoom": 0.1}.get(name.split()[0])
            for at, clock in enumerate(("s", "s of CPU")):
                least = min(costs[name][at] for costs, _ in rounds)
                figure(f"{log}, {name} ({clock})", least, at_most=target)
        shares = (run.summary["utilization"], *rounds[0][1])
        for name, share in zip(
            ("utilization", "filled", "plain canvas, filled"), shares, strict=True
        ):
            figure(f"{log}, {name}", share)
