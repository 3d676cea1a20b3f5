"""Empty, cut, endless and self-referring input is refused with the file's name and the cause."""

import gzip
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from noctule import InputError, NodeSet, read_workload, simulate
from noctule.analysis import compare, load_results
from noctule.batsim import session
from noctule.batsim.dropin import socket
from noctule.batsim.protocol.batsim4_server import printed
from noctule.campaign import load_campaign, rerun
from noctule.formats import files, simgrid_xml, table_layout
from noctule.model.units import parse_duration
from noctule.simulation.explain import explain
from tests.batsim.dropin_tools import endpoint
from tests.inputs.readers import DOCUMENTS, READERS, ROOT, SINFO, SLURM_CONF, SWF, TABLES

NAMED = {reader.name: reader for reader in READERS}
RESULTS = NAMED["out_jobs.csv"]
MAY_BE_EMPTY = ("events.txt", "assoc.txt", "qos.txt", "downtime.txt", "reservations.txt")
"""Batsim takes an empty file of events, and a site may have nothing for `sacctmgr` to list."""


def each(readers):
    return pytest.mark.parametrize("reader", list(readers), ids=lambda reader: reader.name)


def refused(reader, folder, content, cause=""):
    with pytest.raises(InputError, match=f"(?s){re.escape(reader.name)}.*{cause}") as error:
        reader(folder, content)
    assert len(str(error.value)) < 1000


@each(reader for reader in READERS if reader.name not in MAY_BE_EMPTY)
@pytest.mark.parametrize("content", ["", "\ufeff", " \r\n" * 1000], ids=["empty", "mark", "blank"])
def test_a_file_with_nothing_in_it(reader, content, scratch):
    refused(reader, scratch, content)


@each(reader for reader in READERS if reader.name != "dump.sacct")  # it counts the row as dropped
def test_a_file_cut_inside_a_row(reader, scratch):
    sample = reader.sample.rstrip()
    refused(reader, scratch, sample[: sample.rindex(",") if reader in TABLES else -9])


@each([*TABLES, SWF, SINFO, SLURM_CONF, NAMED["events.txt"]])
def test_an_endless_line_and_endless_lines(reader, scratch):
    line = reader.sample.count("\n") + 1
    endless = reader.sample + "1" * (files.MAX_LINE_LENGTH + 1)
    refused(reader, scratch, endless, f"line {line}: longer than the limit of 4,194,304")
    refused(reader, scratch, reader.sample + "\n" * files.MAX_LINES, r"limit of [\d,]+ lines")


def test_a_line_may_reach_the_limit():
    files.check_lines("a\r" + "1" * files.MAX_LINE_LENGTH + "\rb", "f")


def test_an_emoji_lowers_the_limit(scratch, monkeypatch):
    monkeypatch.setattr(files, "MAX_WIDE_BYTES", 50)
    jobs = NAMED["jobs.csv"]
    refused(jobs, scratch, jobs.sample.replace("bob", "b\U0001f987"), "line 3: an emoji")
    assert jobs(scratch, jobs.sample.replace("bob", "\xf1u").encode("latin-1"))


def test_a_compressed_bomb(scratch):
    bomb = gzip.compress(bytes(2**20)) * 4000
    refused(NAMED["platform.xml"]._replace(name="p.xml.gz"), scratch, bomb, "limit of 64 MiB")


@pytest.mark.parametrize("name", ["workload.json", "workflow.json", "sessions.json"])
def test_json_that_would_fill_the_memory(name, scratch, monkeypatch):
    monkeypatch.setattr(files, "MAX_JSON_OBJECTS", 100)
    monkeypatch.setattr(files, "MAX_JSON_VALUES", 500)
    refused(NAMED[name], scratch, json.dumps([{}] * 100), "limit of 100 JSON objects")
    refused(NAMED[name], scratch, json.dumps([0] * 502), "limit of 500 JSON values")


def test_xml_that_would_fill_the_memory(scratch):
    refused(NAMED["platform.xml"], scratch, "<a/>" * (simgrid_xml.MAX_TAGS + 1), "3,000,000 tags")


@each(DOCUMENTS)
def test_deep_nesting(reader, scratch):
    kind = reader.name.partition(".")[2]
    starts = {"toml": ["a = ", "a.", "[a]\nb = [1]\nc = "], "xml": ["<zone>"]}
    for start in starts.get(kind, ["", '{"a": ', '[{"a": ']):
        opener = start if start in ("a.", "<zone>") else "["
        refused(reader, scratch, start + opener * 100_000)
    if kind == "toml":
        refused(reader, scratch, "a = " + "[" * 40 + "]" * 40, "nested more than 30 deep")


def test_a_recipe_that_names_itself(scratch):
    refused(NAMED["recipe.toml"], scratch, 'kind = "resample"\nlog = "recipe.toml"', "leads back")


def test_a_load_that_would_take_endless_jobs(scratch):
    recipe = (ROOT / "workloads/users.toml").read_text().replace('"45m"', '"45ms"')
    refused(NAMED["recipe.toml"], scratch, recipe, "draws over 10,000,000 jobs")


def test_a_link_to_itself(run, tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="loop: cannot be read"):
        simulate(loop)
    with pytest.raises(InputError, match="loop: cannot be written"):
        simulate(run.parent / "log.swf", out=loop)


def test_a_deep_custom_field_reaches_the_scheduler():
    field = json.loads('{"a": ' * 600 + "1" + "}" * 600)
    assert printed({"x": 0.12345678, "deep": field}) == {"x": 0.123457, "deep": field}


def test_a_name_that_no_file_can_have(scratch):
    (recipe := scratch / "r.toml").write_text('kind = "resample"\nlog = "a\\u0000"')
    with pytest.raises(InputError, match="no name of a file"):
        read_workload(recipe)


@each(r for r in TABLES if "100.5" in r.sample)
@pytest.mark.parametrize(
    ("value", "cause"),
    [("1e999", "is not a"), ("inf", "is not a"), ("1e200", "limit"), ("9" * 5000, "too long")],
    ids=["overflow", "inf", "huge", "long"],
)
def test_a_time_that_none_can_be(reader, value, cause, scratch):
    refused(reader, scratch, reader.sample.replace("100.5", value, 1), f"line .*{cause}")


def test_unix_time_in_milliseconds_is_not_taken_for_seconds(scratch):
    rows = ",nodes,runtime\n1700000000000,1,5\n1700000002000,1,5\n"
    refused(NAMED["jobs.csv"], scratch, "submit" + rows, "milliseconds")
    assert [job.submit for job in NAMED["jobs.csv"](scratch, "submit (ms)" + rows)[0]] == [0, 2]


def test_a_duration_that_took_exponential_time():
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration("1e" * 200 + "!")


@pytest.mark.parametrize("key", ["UnixStartTime", "UnixStartTime: 1\n; TimeZone"])
def test_a_header_with_an_endless_number(key, scratch):
    rows = SWF.sample[SWF.sample.index("1 0 5") :]
    assert len(SWF(scratch, f"; {key}: {'9' * 5000}\n{rows}")[0]) == 3


def test_a_size_or_a_time_that_a_result_could_not_hold(scratch):
    refused(SWF, scratch, SWF.sample.replace("MaxProcs: 4", f"MaxProcs: {'9' * 5000}"), "MaxProcs")
    refused(SWF, scratch, SWF.sample.replace("-1 2 200", f"-1 {'9' * 400} 200"), "field 8")
    workload = '{"jobs": [{"id": 1, "res": 1, "profile": "p", "subtime": %s}], "profiles": %s}'
    profiles = '{"p": {"type": "delay", "delay": %s}}'
    refused(NAMED["workload.json"], scratch, workload % (1e60, profiles % 1), "subtime")
    refused(NAMED["workload.json"], scratch, workload % (1, profiles % 1e300), "delay")


def test_a_dump_of_nothing_but_broken_rows_is_not_read_to_its_end(scratch):
    dump = NAMED["dump.sacct"]
    refused(dump, scratch, dump.sample + "x\n" * 500_000, "line 4: .* 100,001 of")


def test_a_message_past_the_limit(monkeypatch):
    for module in session, socket:
        monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", 100)
    with endpoint() as address, session.listen(address) as ours, ThreadPoolExecutor() as pool:
        pool.submit(socket.converse, (message for message in [bytes(101)]), address)
        with pytest.raises(InputError, match="Batsim sent a message of 101 bytes"):
            ours.converse(SimpleNamespace(record=None), lambda *_: None)

        asking = pool.submit(socket.converse, (message for message in [b"{}"]), address)
        answer = SimpleNamespace(record=None)
        answer.reply = lambda _: setattr(answer, "record", True) or bytes(102)
        ours.converse(answer, lambda *_: None)
        with pytest.raises(InputError, match="the scheduler sent a message of 102 bytes"):
            asking.result(60)


def test_a_form_feed_in_a_comment_starts_no_line(scratch):
    refused(SWF, scratch, SWF.sample + "; a\fb\u2028c\n1 2\n", "line 8: 2 fields")


def test_a_number_that_python_will_not_read(scratch):
    refused(NAMED["recipe.toml"], scratch, "jobs = " + "9" * 5000, "not valid TOML")


def test_a_row_of_totals_is_no_run(scratch):
    runs = NAMED["runs.csv"]
    refused(runs, scratch, runs.sample + "Total,2107.75\n", "line 5: a row of totals")
    assert runs(scratch, "app,runtime\nsum,3\nsum,4\n")[0] == [3, 4]


def test_an_allocation_may_be_in_many_pieces(scratch):
    nodes = NodeSet(range(0, 60_000, 2))
    assert RESULTS(scratch, RESULTS.sample.replace("0 2-3", str(nodes)))[0]["nodes"] == 59_999


def test_a_wide_matrix_is_refused_after_its_first_rows(scratch, monkeypatch):
    lines, split = set(), table_layout._split
    monkeypatch.setattr(table_layout, "_split", lambda line, by: lines.add(line) or split("", by))
    refused(RESULTS, scratch, "".join(f"{row}," * 20_000 + "\n" for row in range(200)), "missing")
    assert len(lines) < 10


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for name in "log.swf", "failures.csv":
        (folder / name).write_text(NAMED[name].sample)
    simulate(folder / "log.swf", failures=folder / "failures.csv", out=folder / "run")
    return folder / "run"


@pytest.mark.parametrize(
    ("name", "old", "new", "uses"),
    [
        ("summary.json", '"nodes": 4', '"nodes": ' + "9" * 5000, [compare, rerun]),
        ("summary.json", '"nodes": 4', '"nodes": 0', [compare, rerun]),
        ("summary.json", '"warnings": [', '"warnings": 3, "a": [', [compare]),
        ("summary.json", '"failures": ', '"failures": "x", "a": ', [compare]),
        ("summary.json", "{", '{"a": ' + "[" * 100_000, [compare, rerun]),
        ("manifest.json", '"seed": 0', '"a": ' + "[" * 500 + "]" * 500, [compare, rerun]),
        ("manifest.json", '"tau": 10.0', '"tau": "soon"', [compare]),
        ("manifest.json", '"format": 1', '"format": 2', [compare, rerun, lambda r: explain(r, 1)]),
    ],
    ids=lambda value: value[:14] if isinstance(value, str) else "",
)
def test_a_damaged_run(name, old, new, uses, run, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text((run / name).read_text().replace(old, new, 1))
    for use in uses:
        with pytest.raises(InputError, match=name):
            use(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("time,node\n5,1", "cut short"), ("time;node\n5;1\n", "no column"), ("time,node\n5,x\n", "x")],
)
def test_a_damaged_table_of_a_run(content, cause, run, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    (tmp_path / "failures.csv").write_text(content)
    with pytest.raises(InputError, match=rf"failures\.csv is damaged \(.*{cause}"):
        load_results(tmp_path).table("failures")


def test_a_run_that_windows_saved_again(run, tmp_path):
    for path in run.iterdir():
        (tmp_path / path.name).write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert compare({"a": tmp_path}).equals(compare({"a": run}))
    assert load_results(tmp_path).table("failures").equals(load_results(run).table("failures"))
    assert rerun(tmp_path).same and explain(tmp_path, 2) == explain(run, 2)


def test_a_damaged_campaign(tmp_path):
    shutil.copytree(ROOT / "tests/data/format1/campaign", tmp_path, dirs_exist_ok=True)
    deep = '{"format": 1, "a": ' + "[" * 100_000
    min((tmp_path / "runs").glob("*.json")).write_text(deep)
    assert sorted(load_campaign(tmp_path)["status"]) == ["missing", "ok"]
    (tmp_path / "campaign.json").write_text(deep)
    with pytest.raises(InputError, match=r"campaign\.json: is not a campaign's list"):
        load_campaign(tmp_path)
