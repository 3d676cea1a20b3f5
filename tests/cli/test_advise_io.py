"""`noctule advise buffer` and `noctule advise period`."""

import json

import pytest
from pytest import approx

from noctule import InputError
from tests.execution.io_runs import app, share
from tests.tools import invoke

BUFFER = "buffer", "--pfs-bandwidth", "100GB/s", "--phase", "10"
TEN = "--applications", 10, "--rate", "40GB/s", "--probability", "20%"


@pytest.fixture(scope="module")
def advise():
    return lambda *arguments: json.loads(invoke("advise", *arguments, "--json").stdout)


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / "table.csv"

    return save


def test_the_least_buffer_and_the_idle_time_of_a_given_one(advise):
    answer = advise(*BUFFER, *TEN)
    assert (answer["published"]["size"], answer["stress"]) == approx((2e12, 0.8))
    assert answer["published"]["idle"] == approx(0.00834, abs=6e-6)
    assert 1e12 < answer["size"] < 2e12  # 2.21% and 0.51%
    assert advise(*BUFFER, *TEN, "--burst-buffer", "1TB")["idle"] == approx(0.0221, abs=6e-5)
    lazy = advise(*BUFFER, *TEN, "--burst-buffer", "4TB", "--buffer-lazy", "20%")
    assert lazy["published"]["idle"] == approx(88e-5, abs=6e-6)


@pytest.mark.parametrize(
    "lines",
    [
        ["bandwidth,probability,count", "40GB/s,0.2,7", "4e10,20%,3"],
        ["Our jobs", "Rate (GB/s);Share (%);Count", "40,0;20;10", ""],
        ["40GB/s 0.2"] * 10,
    ],
)
def test_tables_of_applications(advise, saved, lines):
    assert advise(*BUFFER, saved(*lines)) == advise(*BUFFER, *TEN)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either a table"),
        ((*TEN, "--pfs-bandwidth", "0"), "a bandwidth of zero"),
        ((*TEN, "--pfs-bandwidth", "40GB/s"), "no buffer brings the idle time under 50"),
        ((*TEN, "--probability", "20"), "--probability: '20' is not a share"),
        ((*TEN, "--burst-buffer", "1EB"), "past the chain's limit"),
        ((*TEN, "--burst-buffer", "1TB", "--idle", "1%"), "only one"),
    ],
)
def test_bad_questions_about_a_buffer(advise, arguments, message):
    with pytest.raises(InputError, match=message):
        advise(*BUFFER, *arguments)


def test_a_bad_row_is_named(advise, saved):
    with pytest.raises(InputError, match="line 3: probability '20' is not a share"):
        advise(*BUFFER, saved("bandwidth,probability", "1GB/s,0.1", "1GB/s,20"))


WAVE = [5 * (second % 20 < 5) for second in range(200)]


@pytest.mark.parametrize(
    "lines",
    [
        ["time,bandwidth", *(f"{t},{rate}" for t, rate in enumerate(WAVE))],
        [
            "Date;BW (MB/s)",
            *(f"2024-03-01 10:{t // 60:02}:{t % 60:02};{WAVE[t]},5" for t in range(200)),
        ],
        ["start,end,bytes", *(f"{t},{t + 5},1GB" for t in range(0, 200, 20))],
    ],
    ids=["samples", "dates", "transfers"],
)
def test_the_period_of_a_trace(advise, saved, lines):
    answer = advise("period", saved(*lines))
    assert (answer["period"], answer["set"]) == (approx(20), 1)


def test_bare_values_need_their_sampling_rate(advise, saved):
    trace = saved(*map(str, WAVE))
    assert advise("period", trace, "--sampling", 2)["period"] == approx(10)
    with pytest.raises(InputError, match="give --sampling"):
        advise("period", trace)


def test_decimal_commas_are_not_taken_for_two_columns(advise, saved):
    values = [f"{rate},5" for rate in WAVE]
    with pytest.raises(InputError, match="name the columns"):
        advise("period", saved(*values), "--sampling", 1)
    assert advise("period", saved("bandwidth", *values), "--sampling", 1)["period"] == approx(20)


def test_a_spreadsheets_dates_are_not_taken_for_seconds(advise, saved):
    rows = [f"{45365 + minute / 1440},{rate}" for minute, rate in enumerate(WAVE)]
    with pytest.raises(InputError, match="seconds or a spreadsheet's date"):
        advise("period", saved("time,bandwidth", *rows))
    assert advise("period", saved("time (days),bandwidth", *rows))["period"] == approx(1200)


def test_a_steady_trace_is_not_periodic(advise, saved):
    assert not advise("period", saved("time,rate", *(f"{t},7" for t in range(50))))["periodic"]


def test_the_period_of_a_job_in_a_run(advise, tmp_path):
    share([app("A", 2, 25, 10, 12), app("B", 2, 6, 2, 12)], out=tmp_path / "run")
    assert advise("period", tmp_path / "run", "--job", "A")["period"] == approx(30)
    with pytest.raises(InputError, match="holds the jobs B, A; choose one with --job"):
        advise("period", tmp_path / "run")
