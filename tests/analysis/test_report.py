"""The page and its folder, as files and in a browser."""

import csv
import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from pytest import approx

from noctule import Busy, InputError, JobSpec, Workload, simulate
from noctule.analysis import Page, plot_gantt, write_report
from noctule.metrics.outcomes import COUNTS

MARKUP, FORMULA, MATHS = "<b>bold</b> & co", "=1+1", r"_$\frac$"


def odd_run(nodes):
    jobs = [JobSpec(name, 0, 1, 10, Busy(10), user=name) for name in (MARKUP, FORMULA, MATHS)]
    return simulate(Workload(jobs, nodes, name=MARKUP))


@pytest.fixture(scope="module")
def oddly_named():
    return odd_run(1)


@pytest.fixture(scope="module")
def page(oddly_named, tmp_path_factory):
    named = {MARKUP: odd_run(3), FORMULA: odd_run(2), MATHS: oddly_named}
    return write_report(named, tmp_path_factory.mktemp("report") / "out", color="user")


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_page_needs_no_other_file_and_its_links_lead_to_some(page):
    html = page.read_text()
    assert all(source.startswith("data:") for source in re.findall('src="([^"]*)', html))
    links = set(re.findall('<a href="([^#"]+)"', html))
    assert links == {path.name for path in page.parent.glob("[!.]*")} - {page.name}
    assert {"comparison.csv", "tradeoff.png", "utilization.pdf", "slowdown.png"} <= links


def test_the_best_value_is_marked_and_a_doubtful_one_is_not(page):
    html = page.read_text()
    [makespan] = re.findall("Makespan <small>lower is better.*", html)
    assert re.findall('best">([^<]*)', makespan) == ["10 s"]
    [variance] = re.findall("Utilization variance.*", html)
    assert "best" not in variance
    assert "better" not in variance


def test_names_stay_text_in_the_page_and_the_tables(page):
    assert "<b>" not in page.read_text()
    table = rows(page.parent / "comparison.csv")
    assert [row["run"] for row in table] == [MARKUP, f"'{FORMULA}", MATHS]
    assert [float(row["mean_wait"]) for row in table] == approx([0, 10 / 3, 10])


def test_names_stay_text_on_the_users_own_axes(oddly_named):
    ax = plot_gantt(oddly_named, Figure(figsize=(12, 3)).subplots(), color="user")
    ax.figure.draw_without_rendering()  # a formula with a bare \frac would raise
    for texts in (ax.texts, ax.get_legend().texts):
        assert {text.get_text() for text in texts} == {MARKUP, FORMULA, MATHS}


MEASURE = """<!doctype html><iframe src="{page}" width="{width}" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = JSON.stringify({{
    title: page.querySelector('h1').innerText,
    overflow: root.scrollWidth - root.clientWidth,
    drawn: [...page.images].map(image => image.naturalWidth > 0 && image.width > 250),
    marked: getComputedStyle(page.querySelector('.best')).fontWeight,
  }}).replaceAll(/[<>&]/g, '?')"></iframe>"""


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_in_chromium(page, tmp_path, width):
    browsers = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    browser = next(browsers, None) or pytest.skip("Chromium is not on PATH")
    frame = tmp_path / "frame.html"
    frame.write_text(MEASURE.format(page=page.as_uri(), width=width))
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    flags += " --no-proxy-server --allow-file-access-from-files --dump-dom"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [browser, *flags.split(), offline, f"--user-data-dir={tmp_path}", frame.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert json.loads(re.search("<body>(.*)</body>", done.stdout, re.S)[1]) == {
        "title": re.sub("[<>&]", "?", f"{MARKUP}, {FORMULA} and {MATHS} compared"),
        "overflow": 0,
        "drawn": [True] * 9,
        "marked": "700",
    }


def test_a_run_in_which_every_job_was_rejected_has_no_values_and_no_figures(schedule, tmp_path):
    page = write_report(schedule(2, [(0, 3, 10), (0, 3, 10)]), tmp_path / "out")
    assert "2 of 2 jobs were rejected" in page.read_text()
    assert "<img" not in page.read_text()
    [row] = rows(page.parent / "comparison.csv")
    assert (row["rejected"], row["starved"]) == ("2", "0")
    assert {row[key] for key in row if key not in COUNTS} == {"Easy", ""}


def test_a_report_never_replaces_the_runs_that_it_reads(runs, tmp_path):
    folder = runs["easy"].save(tmp_path / "run")
    (tmp_path / "report.html").touch()
    for out in (folder, tmp_path):
        with pytest.raises(InputError, match="choose another --out"):
            write_report(folder, out, overwrite=True)
    assert (folder / "jobs.csv").exists()


@pytest.mark.parametrize(
    ("name", "jobs", "nodes", "timed_out"),
    [
        ("v0_evalys_jobID_jobs.csv", 800, 32, 0),
        ("v3_hcmut_easy_jobs.csv.gz", 14144, 288, 35),
        ("v5_student_jobs.csv", 500, 40, 0),
    ],
)
def test_other_peoples_files_give_a_report(public_data, tmp_path, name, jobs, nodes, timed_out):
    path = public_data / "jobs_csv" / name
    out = write_report(path, tmp_path / "out").parent
    [counts], [figures] = rows(out / "job-counts.csv"), rows(out / "comparison.csv")
    assert [int(counts[key]) for key in ("jobs", "nodes", "timed_out")] == [jobs, nodes, timed_out]
    assert float(figures["mean_wait"]) == approx(pd.read_csv(path)["waiting_time"].mean())
    assert (out / "gantt.png").exists()


def test_a_pdf_embeds_the_kind_of_font_that_publishers_take(tmp_path):
    page = Page("Fonts")
    with rc_context({"pdf.use14corefonts": False}), page.figure("one") as ax:
        ax.set_title(f"▼ {MATHS}")
    pdf = (page.write(tmp_path / "out").parent / "one.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_shared_nodes_without_memory_or_gpus_are_reported_by_their_cores(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "id,submit,nodes,cpus,runtime\n1,0,1,2,10\n2,0,1,4,5\n"
    )
    page = write_report({"run": simulate(log, nodes=2, cores_per_node=4)}, tmp_path / "out")
    [row] = rows(page.parent / "resources.csv")
    assert float(row["core_utilization"]) == approx((2 * 10 + 4 * 5) / (8 * 10))
    assert (page.parent / "resources.png").exists()
