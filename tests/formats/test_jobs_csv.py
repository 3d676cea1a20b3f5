"""Batsim's result files: those that it really wrote, and those that cannot be true."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from noctule import InputError
from noctule.analysis import load_results
from noctule.formats.jobs_csv import ResultFile, first_overlap

DATA = Path(__file__).parent.parent / "data"
HEADER = "job_id,submission_time,starting_time,finish_time,allocated_resources,final_state\n"
OLD_HEADER = (
    "jobID,submission_time,requested_number_of_processors,requested_time,success,"
    "starting_time,finish_time,allocated_processors\n"
)
OK = "COMPLETED_SUCCESSFULLY"


@pytest.fixture
def load(tmp_path):
    def read(text, **options):
        (tmp_path / "out_jobs.csv").write_bytes(text.encode())
        return load_results(tmp_path / "out_jobs.csv", **options)

    return read


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in sorted([*DATA.glob("batsim4/*/out_jobs.csv"), *DATA.glob("batsim5/*/jobs.csv")])
        if path.stat().st_size
    ],
    ids=lambda path: path.parent.name,
)
def test_recorded_files_give_batsims_own_waits_and_responses(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    ran = [row for row in rows if row["final_state"] != "REJECTED"]
    summary = load_results(path).summary
    assert (summary["jobs"], summary["rejected"]) == (len(rows), len(rows) - len(ran))
    for key, column in (("mean_wait", "waiting_time"), ("mean_response", "turnaround_time")):
        assert summary[key] == approx(sum(float(row[column]) for row in ran) / len(ran), abs=1e-4)


def test_touching_jobs_do_not_overlap(load):
    assert load(f"{HEADER}a,0,0,10,0,{OK}\nb,0,10,20,0,{OK}\n").summary["utilization"] == 1


def test_an_overlap_is_reported_with_both_lines(load):
    text = f"{HEADER}a,0,0,10,0,{OK}\nb,0,9,20,0,{OK}\n"
    place = "line 3: job 'b' overlaps job 'a' of line 2 on node 0, from 9 s to 10 s"
    assert any(f"out_jobs.csv, {place}" in warning for warning in load(text).warnings)
    assert load(text).summary["utilization"] == 1


boxes = st.tuples(
    st.integers(0, 30), st.integers(0, 6), st.sets(st.integers(0, 9), min_size=1, max_size=4)
)


@given(st.lists(boxes, max_size=7))
def test_overlaps_are_those_of_a_grid(rows):
    cells = [(t, node) for s, p, nodes in rows for t in range(s, s + p) for node in nodes]
    columns = {
        "job_id": list(range(len(rows))),
        "starting_time": [s for s, _, _ in rows],
        "finish_time": [s + p for s, p, _ in rows],
        "allocated_resources": [" ".join(map(str, nodes)) for _, _, nodes in rows],
    }
    found = first_overlap(ResultFile(Path("jobs.csv"), columns, columns["job_id"]))
    assert (found is None) == (len(cells) == len(set(cells)))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (f"b,10,0,20,1,{OK}", "starting_time '0' lies before the submission at 10 s"),
        (f"b,0,20,10,1,{OK}", "finish_time '10' is not a time after the start"),
        (f"b,0,0,nan,1,{OK}", "finish_time 'nan'"),
        (f"b,-5,0,10,1,{OK}", "submission_time '-5'"),
        (f"b,0,,,,{OK}", "starting_time '' is no start, yet the job succeeded"),
        (f"b,0,0,10,01-Mar,{OK}", "allocated_resources '01-Mar' is not a set of nodes"),
        (f"b,0,0,10,1-4,{OK}", "uses node 4, but a machine of 4 nodes"),
        ("b,0,0,1", "the row is cut short"),
        ("b,0,0,10,1,COMPLETED_SUCC", "final_state 'COMPLETED_SUCC' is not a final state"),
    ],
)
def test_an_impossible_row_is_refused_with_its_line(load, row, words):
    with pytest.raises(InputError, match=f"out_jobs.csv, line 3: {words}"):
        load(f"{HEADER}a,0,0,10,0,{OK}\n{row}", nodes=4)


def test_a_real_file_cut_anywhere_in_its_last_row_is_refused(load):
    text = (DATA / "batsim4/05_walltime/out_jobs.csv").read_text()
    for end in range(text.rindex("\n", 0, -1) + 2, text.rindex(","), 7):
        with pytest.raises(InputError, match="line 12"):
            load(text[:end])


def test_the_oldest_columns_give_states_and_a_cut_in_the_nodes_is_seen(load):
    text = f"{OLD_HEADER}NA,0,1,10,0,0,10,0\n007,0,1,99,0,0,10,1\n3,0,14,99,1,0,10,2-15"
    jobs = load(text).jobs
    assert jobs["job_id"].tolist() == ["NA", "007", "3"]
    assert jobs["final_state"].tolist() == ["COMPLETED_WALLTIME_REACHED", "COMPLETED_KILLED", OK]
    with pytest.raises(InputError, match="line 4: the file is cut short"):
        load(text[:-3])


def test_a_file_saved_by_a_spreadsheet_gives_the_same_figures(load):
    clean = f"{HEADER}a,0,0,10.5,0-1,{OK}\nb,0.25,10.5,20,0,{OK}\n"
    saved = clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n").lower()
    assert load(f"\ufeffResults of May\r\n{saved}").summary == load(clean).summary


def test_the_size_of_the_machine_is_given_or_said_to_be_a_guess(load):
    text = f"{HEADER}a,0,0,10,0-1,{OK}\n"
    assert "give --nodes" in load(text).warnings[0]
    known = load(text, nodes=8)
    assert (known.summary["utilization"], known.warnings) == (0.25, [])
