"""The explorer in a real Chromium, which must log no error and make no request."""

import json
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest

from noctule.analysis import explore


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-sandbox"])


class Tab:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("#explorer[aria-busy=false]")
        return self

    def text(self, selector):
        return self.settle().page.inner_text(selector)

    def plot(self, run=0):
        """Where a run's chart is in the window, as left, top, width and height."""
        chart = self.page.locator("#chart")
        box, plot = chart.bounding_box(), json.loads(chart.get_attribute("data-plots"))[run]
        return box["x"] + plot["x"], box["y"] + plot["y"], plot["width"], plot["height"]

    def fragment(self):
        return parse_qs(urlsplit(self.settle().page.evaluate("location.href")).fragment)

    def shown(self, axis):
        return [float(end) for end in self.fragment()[axis][0].split("_")]

    def search(self, text):
        self.page.fill("#search", text)
        self.page.press("#search", "Enter")

    def figures(self):
        """Row by row, with a value for each run."""
        cells = self.settle().page.locator("#period data")
        return cells.evaluate_all("cells => cells.map(cell => +cell.value)")

    def pixels(self, run=0):
        """The mean opacity of a run's chart, from 0 to 1."""
        return self.settle().page.locator("#chart").evaluate(_MEAN_OPACITY, run)


_MEAN_OPACITY = """(chart, run) => {
  const {x, y, width, height} = JSON.parse(chart.dataset.plots)[run];
  const {data} = chart.querySelector("canvas").getContext("2d").getImageData(x, y, width, height);
  return data.reduce((sum, value, at) => sum + (at % 4 === 3) * value, 0) / (255 * width * height);
}"""


@pytest.fixture(scope="module")
def window(browser):
    return browser.new_context(viewport={"width": 1280, "height": 900}, has_touch=True)


@pytest.fixture
def show(window, tmp_path):
    """Open runs, or the path of a page."""
    page, faults = window.new_page(), []
    page.set_default_timeout(45_000)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    requests, opened = [], []
    page.on("request", lambda request: requests.append(request.url))

    def open_page(what, fragment="", *, wait=True, **options):
        if getattr(what, "suffix", None) != ".html":
            what = explore(what, **options).save(tmp_path / f"view{len(opened)}.html")
        opened.append(what.as_uri())
        page.goto(what.as_uri() + fragment)
        return Tab(page).settle() if wait else Tab(page)

    yield open_page
    page.close()
    assert not faults
    assert {url.partition("#")[0] for url in requests if not url.startswith("data:")} <= {*opened}
