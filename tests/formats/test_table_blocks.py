"""Tables are read many rows at a time. Where a batch ends must change nothing."""

import csv
from random import Random

import pytest

from noctule import InputError, read_workload
from noctule.formats import table_records
from noctule.formats.tables import read_table


@pytest.fixture(params=[1, 60, 10_000])
def any_batches(request, monkeypatch):
    monkeypatch.setattr(table_records, "_STRETCH", request.param)
    monkeypatch.setattr(table_records, "_BATCH_CELLS", request.param)


def read(tmp_path, text):
    (path := tmp_path / "log.txt").write_text(text)
    return read_workload(path)


@pytest.mark.parametrize("separator", ",;|\t")
def test_cells_and_lines_are_those_of_the_csv_module(any_batches, separator):
    rng = Random(separator)
    pieces = ["a", "1", " ", " ", "é", "\f", separator, separator, "\n", "\r\n", "\r"]
    text = f"x{separator}y\n" + "".join(rng.choices(pieces, k=3000))
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    rows = enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
    expected = [(line, cells) for line, cells in rows if "".join(cells).strip()][1:]
    assert list(read_table("t", {"x": [], "y": []}, text=text).records()) == expected


def test_empty_rows_keep_their_lines_and_their_place_within_a_quoted_cell(any_batches):
    gap = ',,\r\n"",""\n\r' * 40
    text = f'x,y\n{gap}1,"a\n{gap}b"\n{gap}2,""""\n'
    inner = "a\n" + gap.replace('""', '"') + "b"
    records = read_table("t", {"x": [], "y": []}, text=text).records()
    assert list(records) == [(122, ["1", inner]), (364, ["2", '"'])]


def test_a_pbs_error_counts_the_empty_lines_above_it(any_batches, tmp_path):
    with pytest.raises(InputError, match="line 102: not a PBS record"):
        read(tmp_path, "04/01/2024 10:00:00;Q;1.a;queue=q\n" + ";;;\r\n" * 100 + "user=ann\n")


def test_repeats_totals_and_numbers_of_rows_span_batches(any_batches, tmp_path):
    rows = ["7,0,1,5", ",1,1,5", "8,,1,5", "7,0,1,5", "7,2,1,5", "7-2,3,1,5", ",4,1,5", "Total,,,"]
    workload = read(tmp_path, "\n".join(["job_id,submit,nodes,runtime", *rows]))
    assert [job.id for job in workload.jobs] == ["7", "2", "7-2", "7-2-2", "7-3"]
    assert workload.dropped == dict.fromkeys(
        ["no submission time", "repeats an earlier row", "a row of totals"], 1
    )


def test_free_text_goes_on_in_the_next_batch(any_batches, tmp_path):
    rows = [f"{n}|2024-01-31T13:00:0{n}|00:01:00|1|first\nsecond\nthird\n" for n in range(5)]
    workload = read(tmp_path, "JobID|Submit|Elapsed|NNodes|Comment\n" + "".join(rows))
    assert [job.extra for job in workload.jobs] == [{"Comment": "first\nsecond\nthird"}] * 5


@pytest.mark.parametrize(
    "header", ["job_id|submit|runtime|nodes", "JobID|Submit|ElapsedRaw|NNodes"]
)
def test_of_two_faults_the_first_row_s_is_named(any_batches, tmp_path, header):
    rows = ["1|2024-01-31T13:00:00|5|1", "2|2024-01-31T13:00:01|5|few", "3|2024-01-31T13:00Z|5|1"]
    with pytest.raises(InputError, match=r"line 3: \w+ 'few'"):
        read(tmp_path, "\n".join([header, *rows]))
