"""What a user does in the explorer, checked against the runs' own tables."""

import random
from datetime import UTC, datetime

import pytest
from matplotlib.image import imread
from pytest import approx

from noctule import Busy, JobSpec, Needs, Policy, Workload, simulate
from noctule.analysis import compare, explore, load_results, write_report
from noctule.model.nodeset import NodeSet

HOSTILE = "</script><img src=x onerror=alert(1)>"
FIGURES = ["jobs_in_window", "utilization", "mean_wait", "max_wait", "mean_response"]
FIGURES += ["mean_bounded_slowdown"]
HOVER = """(chart, points) => points.map(([clientX, clientY]) => {
  chart.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY}));
  return chart.querySelector("#tip b")?.textContent ?? null;
})"""


def random_workload(count, first=0.0):
    draw, jobs = random.Random(1), []
    for at in range(count):
        seconds, size = draw.uniform(600, 4000), draw.choice([1, 2, 3, 5, 8, 13])
        submit, user = first + at * draw.uniform(790, 800), f"user{at % 11}"
        jobs.append(JobSpec(str(at), submit, size, 2 * seconds, Busy(seconds), user=user))
    return Workload(sorted(jobs, key=lambda job: job.submit), 16)


@pytest.fixture(scope="module")
def pair():
    """Years after time 0, where 32-bit floats would be seconds off."""
    workload = random_workload(120, first=2e8)
    return {name: load_results(simulate(workload, policy=name)) for name in ("fcfs", "easy")}


def test_at_1000_points_hover_names_the_job_that_is_there(show, pair):
    tab, run = show(pair["easy"]), pair["easy"]
    (left, top, width, height), (first, last) = tab.plot(), run.span
    draw = random.Random(2)
    points = [
        (left + draw.uniform(1, width - 1), top + draw.uniform(1, height - 1)) for _ in range(1000)
    ]
    rows = run.jobs[["job_id", "starting_time", "finish_time", "allocated_resources"]].to_numpy()

    def job_at(x, y):
        time, node = first + (x - left) / width * (last - first), int(16 * (1 - (y - top) / height))
        there = (r for r in rows if r[1] <= time < r[2] and node in NodeSet(r[3]))
        return next((f"Job {row[0]}" for row in there), None)

    expected = [job_at(*point) for point in points]
    assert 50 < expected.count(None) < 500
    assert tab.page.locator("#chart").evaluate(HOVER, points) == expected
    x, y = next((int(x), int(y)) for x, y in points if job_at(int(x), int(y)))
    assert "the chosen job" not in tab.text("#legend")
    tab.page.mouse.click(x, y)
    assert tab.text("#tip b") == tab.text("#details header h3") == job_at(x, y)
    assert "the chosen job" in tab.text("#legend")
    time = first + (x - left) / width * (last - first)
    waiting = ((run.jobs["submission_time"] <= time) & (time < run.jobs["starting_time"])).sum()
    assert tab.page.locator("canvas").last.get_attribute("aria-label").endswith(f": {waiting}")


def test_jobs_far_thinner_than_a_pixel_fill_as_much_as_they_used(show):
    jobs = [JobSpec(str(at), at * 10, 1 + at % 4, 9.9, Busy(9.9)) for at in range(5000)]
    run = simulate(Workload(jobs, 4))
    assert show(run).pixels() == approx(run.summary["utilization"], abs=0.003)


def test_shared_nodes_are_as_full_as_their_cores(show):
    needs = [Needs(cores=cores) for cores in (1, 2, 5)]
    jobs = [JobSpec(str(at), at, 1, 9, Busy(9), needs=needs[at % 3]) for at in range(1200)]
    run = simulate(Workload(jobs), nodes=5, cores_per_node=8)
    tab = show(run)
    assert tab.pixels() == approx(run.summary["utilization"], abs=0.01)
    assert tab.figures()[1] == approx(run.summary["utilization"])


def test_mouse_touch_and_keyboard_move_the_view_which_the_url_keeps(show, pair):
    tab, (first, last) = show(pair["easy"]), pair["easy"].span
    page, (left, top, width, height) = tab.page, tab.plot()
    x, y = int(left + width / 4), int(top + height / 2)

    def time_at(pixel):
        start, end = tab.shown("time")
        return start + (pixel - left) / width * (end - start)

    def seconds():
        return time_at(left + width) - time_at(left)

    under = first + (x - left) / width * (last - first)
    page.mouse.move(x, y)
    page.mouse.wheel(0, -500)
    page.wait_for_url("**#time=*")
    assert (time_at(x), seconds()) == approx((under, (last - first) / 2), abs=1)
    page.mouse.down()
    page.mouse.move(x - 100, y)
    page.mouse.up()
    assert time_at(x - 100) == approx(under, abs=1)
    assert "job" not in tab.fragment()
    for key in ("+", "PageUp", "ArrowUp"):
        page.keyboard.press(key)
    assert seconds() == approx((last - first) / 4)
    assert tab.shown("nodes") == approx([5.6, 13.6])

    touch = page.context.new_cdp_session(page)
    for kind, gap in ("touchStart", 40), ("touchMove", 80), ("touchEnd", 0):
        fingers = [{"x": x + side * gap, "y": y} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert seconds() == approx((last - first) / 8)

    wanted = [time_at(x), time_at(x + 200)]
    page.keyboard.down("Shift")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 200, y)
    page.mouse.up()
    page.keyboard.up("Shift")
    assert tab.shown("time") == approx(wanted, abs=0.1)
    before = tab.text("#period"), tab.pixels()
    page.reload()
    assert (tab.text("#period"), tab.pixels()) == before
    page.click("text=Show all")
    assert (tab.shown("time"), tab.shown("nodes")) == ([first, last], [0, 16])


def test_linked_runs_have_the_reports_figures_and_tell_who_gained(show, pair):
    first, last = 2e8 + 20_000, 2e8 + 70_000
    tab = show(pair, f"#time={first}_{last}&color=gain")
    table = compare(pair, window=(first, last))
    assert tab.figures() == approx(table[FIGURES].T.to_numpy().ravel().tolist())
    assert [tab.pixels(0), tab.pixels(1)] == approx(table["utilization"].tolist(), abs=0.005)
    fcfs, easy = (run.jobs.set_index("job_id") for run in pair.values())
    more = (easy["waiting_time"] - fcfs["waiting_time"])[
        easy["submission_time"].between(first, last)
    ]
    assert f"{(more < -1).sum()} jobs gained, {(more >= 1).sum()} lost" in tab.text("#period")
    tab.page.click(f"#period button:text-is('Job {more.idxmin()}')")
    assert (tab.fragment()["run"], tab.fragment()["job"]) == (["1"], [more.idxmin()])


def test_jobs_of_several_attempts_have_the_reports_figures(show):
    jobs = random_workload(20)
    runs = {
        "resized": simulate(jobs, malleable=1, speedup="amdahl:0.9", elastic="min"),
        "saved": simulate(jobs, failures="exponential:10h", checkpoint="5m", checkpoint_cost=5),
    }
    assert not load_results(runs["resized"]).warnings
    assert all(run.jobs["attempts"].max() > 1 for run in runs.values())
    table = compare(runs)[["jobs", *FIGURES[1:]]]
    assert show(runs).figures() == approx(table.T.to_numpy().ravel().tolist())


def test_a_row_of_figures_has_one_unit(show):
    runs = {str(n): simulate(Workload([JobSpec("1", 0, 1, n, Busy(n))], 1)) for n in (30, 90)}
    assert "Mean response\t30 s\t90 s" in show(runs).text("#period")


def test_jobs_of_two_workloads_are_not_taken_for_the_same(show):
    def run(*rows):
        return simulate(Workload([JobSpec(*row, 9, Busy(9)) for row in rows], 2))

    text = show([run(("1", 0, 1), ("2", 0, 1)), run(("1", 0, 2), ("2", 5, 1))]).text("#period")
    assert "1 job did not run in" in text
    assert "1 job came at another time" in text


def test_search_filters_and_saving(show, pair, tmp_path):
    tab, jobs = show(pair["easy"]), pair["easy"].jobs.set_index("job_id")
    tab.search("user1")
    own = jobs[jobs["user"] == "user1"]
    assert tab.figures()[0] == len(own) == 11
    tab.page.click("#legend button:has-text('none')")
    tab.page.click("#legend button:has-text('under 1 h')")
    kept = own["waiting_time"].eq(0) | own["waiting_time"].between(600, 3600)
    assert 0 < tab.figures()[0] == kept.sum() < len(own)
    tab.page.reload()
    assert tab.figures()[0] == kept.sum()
    tab.search("11")
    first, last = tab.shown("time")
    assert first < jobs["submission_time"]["11"] < jobs["finish_time"]["11"] < last < first + 3e4
    assert tab.text("#details header h3") == "Job 11"
    with tab.page.expect_download() as download:
        tab.page.click("#save")
    download.value.save_as(tmp_path / "view.png")
    picture = imread(tmp_path / "view.png")
    assert picture.shape[1] > 800
    assert picture[..., :3].std() > 0.05


def test_users_text_is_only_text(show):
    extra = {"comment": "a private remark"}
    jobs = [JobSpec(name, 0, 1, 9, Busy(9), user=HOSTILE, extra=extra) for name in (HOSTILE, "b")]
    run = simulate(Workload(jobs, 1))
    tab = show({HOSTILE: run, "other": run}, "#color=user&time=x&run=9&job=none", title=HOSTILE)
    tab.search(HOSTILE)
    left, top, width, height = tab.plot()
    tab.page.mouse.move(left + width / 4, top + height / 2)
    assert tab.text("#details header h3") == tab.text("#tip b") == f"Job {HOSTILE}"
    assert tab.text("h1") == HOSTILE
    assert HOSTILE in tab.text("#legend")
    assert tab.page.locator("img").count() == 0
    assert "private" not in tab.page.evaluate(
        "import('#main').then(m => JSON.stringify(m.scene.data))"
    )


def test_dates_follow_the_logs_clock_into_summer_time(show, tmp_path):
    start = int(datetime(2024, 3, 30, 12, tzinfo=UTC).timestamp())
    rows = (f"{n + 1} {n * 86400} 0 60 1 -1 -1 1 60 -1 1 1 1 1 1 1 -1 -1" for n in range(2))
    header = f"; UnixStartTime: {start}\n; TimeZoneString: Europe/Paris\n; MaxProcs: 1\n"
    (tmp_path / "log.swf").write_text(header + "\n".join(rows) + "\n")
    tab = show(simulate(tmp_path / "log.swf"))
    assert "from 2024-03-30 13:00:00 to 2024-03-31 14:01:00" in tab.text("#period")


def test_a_bare_file_with_a_workflow_and_overlapping_jobs(show, tmp_path):
    (path := tmp_path / "out_jobs.csv").write_text(
        "job_id,submission_time,requested_number_of_resources,requested_time,success,starting_time,"
        "finish_time,allocated_resources,after,critical\n"
        "1,0,2,-1,1,0,10,0-1,,1\n2,0,1,-1,1,0,5,0,,0\n3,0,1,-1,1,10,20,1,1 2,1\n"
    )
    tab = show(path, "#only.critical=on it&job=3", nodes=2)
    assert "It follows 1 2" in " ".join(tab.text("#details").split())
    assert tab.figures()[0] == 2
    tab.page.click("#legend .filter")
    assert tab.figures()[:2] == [3, 0.75]


def test_a_reports_starved_job_links_to_its_wait(show, tmp_path):
    jobs = [JobSpec(f"short{at}", at * 3000, 1, 4000, Busy(4000)) for at in range(200)]
    jobs.insert(1, JobSpec("wide&#", 1, 2, 9000, Busy(9000)))

    class NarrowFirst(Policy):
        def decide(self, cluster):
            for job in sorted(cluster.waiting, key=lambda job: job.size):
                if job.size <= cluster.free_count:
                    cluster.start(job)

    tab = show(write_report(simulate(Workload(jobs, 2), policy=NarrowFirst), tmp_path / "report"))
    tab.page.click("text=See why it waited.")
    assert tab.text("#details header h3") == "Job wide&#"
    assert "199 later jobs overtook it" in tab.text("#details")
    assert 0 < tab.plot()[1] < 300


def test_a_notebook_shows_even_a_run_in_which_nothing_ran(show, tmp_path):
    run = simulate(Workload([JobSpec("wide", 0, 9, 9, Busy(9))], 1))
    (tmp_path / "notebook.html").write_text(explore(run)._repr_html_())
    frame = show(tmp_path / "notebook.html", wait=False).page.frame_locator("iframe")
    frame.locator("#explorer[aria-busy=false]").wait_for()
    frame.locator("#search").fill("wide")
    frame.locator("#search").press("Enter")
    frame.locator("#explorer[aria-busy=false]").wait_for()
    assert "It never started." in frame.locator("#details").inner_text()
