import json

import numpy as np
import pytest
from pytest import approx

from noctule import InputError
from noctule.cli.parser import execute

THREE = "20\n" * 33 + "40\n" * 13 + "80\n" * 4
DISCRETE = ("--fit", "discrete", "--cost", "cloud")
SACCT = """JobID|JobName|User|Elapsed|State
1|seg|ada|01:00:00|COMPLETED
1.batch|batch||01:00:01|COMPLETED
2|seg|ada|1-02:00:00|TIMEOUT
3|seg|ada|00:00:09|CANCELLED by 7
4|fit|ada|00:10:00|COMPLETED
5|seg|bob|00:20:00|COMPLETED
"""


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    """What the command prints for a file with this content, or for a path."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="runs.txt"):
        if isinstance(content, str):
            (tmp_path / name).write_text(content, encoding="utf-8", newline="")
        arguments = ["advise", "walltime", name if isinstance(content, str) else content, *flags]
        execute(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def advice(printed):
    return lambda *arguments, **named: json.loads(printed(*arguments, "--json", **named))


def trace(*tasks):
    """Samples every 2 s, for tasks of (seconds, GB)."""
    levels = np.repeat([gb * 10**6 for _, gb in tasks], [seconds // 2 for seconds, _ in tasks])
    return "".join(f"{2 * at}, {level}\n" for at, level in enumerate(levels))


def test_the_check_values(advice):
    plain = advice(THREE, *DISCRETE)
    assert (plain["requests"], plain["expected_cost"]) == ([20, 40, 80], approx(40))
    assert (plain["longest_run_cost"], plain["saving"]) == (approx(80), approx(0.5))
    assert plain["finished"] == approx([0.66, 0.92, 1])
    assert advice(THREE, "--fit", "discrete")["expected_cost"] == approx(79.6)
    assert advice(THREE, "--fit", "discrete", "--cost", "1,1,10")["expected_cost"] == approx(90.4)
    optional = advice(THREE, *DISCRETE, "--checkpoint-cost", "7")
    assert (optional["requests"], optional["expected_cost"]) == ([20, 47, 47], approx(39.74))
    assert (optional["milestones"], optional["checkpoints"]) == ([20, 40, 80], [False, True, False])
    forced = advice(THREE, *DISCRETE, "--checkpoint-cost", "7", "--checkpoints", "all")
    assert forced["expected_cost"] == approx(42.32)
    free = advice(THREE, *DISCRETE, "--checkpoint-cost", "7", "--recovery-cost", "0")
    assert free["expected_cost"] == approx(27 + 0.34 * 20 + 0.08 * 60)


def test_the_table_is_in_slurms_format(printed):
    text = printed(THREE, *DISCRETE, "--unit", "h", "--limit", "98h")
    assert all(time in text for time in (" 20:00:00", "1-16:00:00", "3-08:00:00", "4-02:00:00"))
    assert "a saving of 50.0%" in text


@pytest.mark.parametrize("content", ["90.2\n", "90.2\n90.2\n90.2"])
def test_one_run_or_equal_runs_give_one_request(advice, content):
    assert advice(content)["slurm"] == ["00:01:31"]


def test_two_close_runs_do_not_seem_exponential(advice):
    assert 8552 <= advice("7416\n8552\n")["requests"][0] < 10_000


def test_a_stray_long_run_is_covered_and_the_misfit_is_told(advice):
    result = advice("100\n101\n" * 45 + "100000\n", "--fit", "normal")
    assert result["requests"][-1] == 100_000
    assert "fits these runs badly" in result["warnings"][0]


@pytest.mark.parametrize(
    "content",
    [
        "1800\n5400\n",
        "0:30:00\n1:30:00\n",
        "\ufeffMy runs\r\n\r\nElapsed\r\n30m\r\n\r\n1h30m\r\n",
        "run;Runtime (h)\n1;0,5\n2;1,5\n",
        "JobID,Elapsed\n1.0,1800\n2.0,5400\n",
        "JobID|Elapsed\n1|1800\n1.0|1700\n2|5400\n",
        "hours\n0.5\n1.5\n",
        "# two runs\nid,makespan\n1,1800\n2,5400\n",
        "run,task,duration_s\n1,1,800\n1,2,1000\n2,1,400\n2,2,5000\n",
    ],
)
def test_spellings(advice, content):
    result = advice(content, *DISCRETE)
    assert (result["runs"], result["requests"]) == (2, [1800, 5400])


def test_one_users_rows_in_a_log(advice):
    result = advice(SACCT, *DISCRETE, "--user", "ada", "--job-name", "seg")
    assert result["slurm"][0] == "01:00:00"
    assert result["requests"][1] > result["longest_run"] == 26 * 3600
    assert result["runs"] + sum(result["dropped"].values()) == 6
    assert result["killed"] == 1
    assert "About 50.0% of the runs need more than 1-02:00:00" in result["warnings"][0]
    assert "mix 2 users" in advice(SACCT, *DISCRETE)["warnings"][0]
    rows = [(10, 1, 7), (99, 0, 7), (50, 1, 7), (70, 1, 8)]
    swf = "".join(
        f"{n} 0 0 {run} 1 -1 -1 1 100 -1 {status} {user} 1 -1 -1 -1 -1 -1\n"
        for n, (run, status, user) in enumerate(rows, 1)
    )
    assert advice(swf, *DISCRETE, "--user", "7", name="log.swf")["requests"] == [10, 50]


def test_a_run_that_was_killed_at_its_limit_needed_more(advice, printed):
    # The 8 runs that were killed at 20 s are like those that outlasted it, and so take 80 s.
    runs = "runtime,state\n" + "20,COMPLETED\n" + "20,TIMEOUT\n" * 8 + "80,COMPLETED\n"
    result = advice(runs, *DISCRETE)
    assert (result["requests"], result["expected_cost"]) == ([80], 80)
    assert "From 10 runs, 8 of them killed" in printed(runs, *DISCRETE)
    tasks = "run,task,runtime,state\n1,1,5,OK\n1,2,15,OK\n2,1,30,TIMEOUT\n3,1,9,OK\n3,2,71,OK\n"
    assert advice(tasks, *DISCRETE)["expected_cost"] == approx(20 + 80 * 2 / 3)


def test_by_default_runs_that_no_family_fits_stand_for_themselves(advice):
    # 40 runs take 10 minutes and 20 take 10 hours, so the best is to try the one, then the other.
    result = advice("600\n" * 40 + "36000\n" * 20, "--cost", "cloud")
    assert (result["fit"], result["requests"]) == ("discrete", [600, 36000])
    assert result["expected_cost"] == approx(600 + 36000 / 3)


def test_runs_that_were_all_killed_tell_nothing_unless_none_can_be_longer(advice):
    runs = "runtime,state\n61,TIMEOUT\n60,TIMEOUT\n"
    with pytest.raises(InputError, match="every run was killed at its limit"):
        advice(runs)
    assert advice(runs, "--limit", "1m")["requests"] == [60]


def test_memory_prices_the_checkpoints(advice, tmp_path):
    """A checkpoint takes 30 at milestone 20, and 2 at milestone 40."""
    (tmp_path / "a.mem").write_text(trace((30, 30), (50, 2)))
    flags = *DISCRETE, "--memory", "a.mem", "--cuts", "30", "--checkpoint-bandwidth", "1GBps"
    result = advice(THREE, *flags, "--checkpoints", "memory")
    assert (result["requests"], result["expected_cost"]) == ([42, 42], approx(45.36))
    assert [task["peak_gb"] for task in result["tasks"]] == [30, 2]
    at_peak = advice(THREE, *flags, "--checkpoints", "all")
    assert at_peak["requests"][0] == at_peak["milestones"][0] + 30


def test_traces_are_runs_and_the_page_shows_them(advice, tmp_path):
    (tmp_path / "b.mem").write_text(trace((700, 2), (1100, 9)))
    flags = "b.mem", "--tasks", "2", "--fit", "chain", "--checkpoints", "memory", "--out", "page"
    result = advice(trace((500, 2), (900, 9)), *flags, name="a.mem")
    assert (result["runs"], result["longest_run"]) == (2, 1800)
    assert [task["mean"] for task in result["tasks"]] == [600, 1000]
    assert {"report.html", "law.png", "memory.png", "requests.csv"} <= {
        path.name for path in (tmp_path / "page").iterdir()
    }


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", (), "runs.txt: is empty"),
        ("runtime\n", (), "holds no finished run"),
        ("10\n-5\n", (), "line 2: .*'-5' is negative"),
        ("10\n20\nsoon\n", (), "line 3: .*'soon' is not a duration"),
        ("10\nnan\n", (), "line 2"),
        ("100 200 300\n", (), "line 1: .*one on each line"),
        ("1,4041\n2,4338\n3,3804\n", (), "line 1: .*may be two columns"),
        ("1:30\n", (), "line 1: .*hours or minutes"),
        ("1|ada|seg|00:10:00|COMPLETED\n", (), "--columns"),
        (SACCT, ("--user", "adda"), "Did you mean ada"),
        ("hours\n1\n", ("--unit", "min"), "leave out --unit"),
        (THREE, ("--cost", "0,0,0"), "--cost: .*not all zero"),
        (THREE, ("--cost", "free"), "--cost: .*ALPHA,BETA,GAMMA"),
        (THREE, ("--fit", "gauss"), "no fit called"),
        (THREE, ("--fit", "chain"), "--fit chain: .*--memory"),
        (THREE, ("--limit", "50"), "--limit 50 s is under the longest run"),
        (THREE, ("--checkpoints", "all"), "--checkpoint-cost"),
        (THREE, ("--checkpoints", "none", "--checkpoint-cost", "5"), "--checkpoints none"),
        (THREE, ("--recovery-cost", "5"), "needs --checkpoint-cost"),
        (THREE, ("--checkpoint-cost", "-5"), "--checkpoint-cost: "),
        (THREE, ("--tasks", "3"), "split memory traces"),
    ],
)
def test_bad_input(advice, content, flags, message):
    with pytest.raises(InputError, match=message):
        advice(content, *flags)


@pytest.mark.parametrize(
    ("name", "runs", "longest"),
    [
        ("SLANT_walltime.log", 88, 9590),
        ("SLANT_makespan_all_runs.csv", 312, 9590),
        ("SLANT_task_durations.csv", 88, 9120),
        ("SLANT_run1.mem", 1, 7416),
        ("SLANT_run2.mem", 1, 8552),
    ],
)
def test_the_public_files(advice, public_data, name, runs, longest):
    result = advice(public_data / "runtimes" / name)
    assert (result["runs"], result["longest_run"]) == (runs, longest)
    assert result["requests"][-1] >= longest and result["saving"] >= 0
