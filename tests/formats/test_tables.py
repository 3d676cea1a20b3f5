import pytest

from noctule.formats.tables import read_table
from noctule.model.errors import InputError

COLUMNS = {"time": ["date"], "node": ["host"]}
OPTIONAL = {"downtime": ["repair time"]}


def table(text, **options):
    return read_table("t.csv", COLUMNS, OPTIONAL, text=text, **options)


def values(text, **options):
    rows = table(text, **options)
    return [(r.duration("time"), r.integer("node"), r.duration("downtime")) for r in rows]


def column(method, *cells, separator="\t"):
    text = "\n".join(f"{cell}{separator}0" for cell in cells)
    return [getattr(r, method)("time") for r in table(f"time{separator}node\n{text}")]


@pytest.mark.parametrize(
    "text",
    [
        "time,node,downtime\n1.5,3,60\n20,4,7200\n",
        "Failures by node and time\n\nTIME;Host;Repair_Time\r\n1,5;3;60\r\n;;\r\n20;4;2h\r\n",
        "sep=;\ntime;node;downtime;\n1,5;3;1m;\n20;4;7 200;",
        "node\tnote\tdowntime (min)\ttime_s\n3\ta b\t1\t1.5\n4\t\t120\t20\n",
        "| time | node | downtime |\n|---|---|---|\n| 1.5 | 3 | 60 |\n| 20 | 4 | 2:00:00 |\n",
        "# time node downtime\n  1.5   3\t60\n# repaired\n20 4 7200\n",
        'time, node, downtime\r"1,5", 3, 60\rtime, node, downtime\r20, 4.0, "7,200.0"\r',
        "time,node,downtime\n1.5,3,60,\n20,4,7200,\n",
        "1.5,3,60\n20,4,7200\n",
        "Failures of 2024\n1,5;3;60\n20;4;7200\n",
        "1.5 3 60\n20 4 7200\n",
    ],
)
def test_every_spelling_gives_the_same_rows(text):
    assert values(text, headerless=["time", "node", "downtime"]) == [(1.5, 3, 60), (20, 4, 7200)]


def test_rows_know_their_line():
    text = 'title\n\ntime,node,note\n\n1,2,"two\nlines"\n3,4,x\n'
    assert [row.line for row in table(text)] == [5, 7]


def test_optional_columns_may_be_absent():
    rows = table("1,2\n", headerless=["time", "node", "downtime"])
    assert "downtime" not in rows
    assert [row.text("downtime") for row in rows] == [""]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5\n2\n", [1.5, 2]),
        ("Run time of each job\n\n1,5\n2\n", [1.5, 2]),
        ("time\n1,5\n2 min\n", [1.5, 120]),
        ("elapsed (min)\n1\n2\n", [60, 120]),
    ],
)
def test_one_column(text, expected):
    rows = read_table("t", {"time": []}, headerless=["time"], text=text)
    assert [row.duration("time") for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("when,node\n1,2\n", r"missing column: time \(or date\)"),
        ("a,b,c\n1,2,3\n", "missing columns: time .*; node"),
        ("time,node,downtime\n1,5,3,60\n", "line 2: 4 cells where 3"),
        ("time,node,downtime\n1,3,60\n1,5,3,\n", "line 3: 4 cells where 3"),
        ("time,node,downtime\n1,3,60\n2,3", "line 3: 2 cells where 3"),
        ('time,node,downtime\n1,"3,60\n2,3,4\n', "line 2: cannot be split"),
        ("time,node,time\n1,2,3\n", "two columns are called 'time'"),
        ("time,node,downtime\nnan,3,60\n", "line 2: time 'nan' is not a duration"),
        ("time,node,downtime\n1e999,3,60\n", "line 2: time '1e999' is not a duration"),
        ("time,node,downtime\n12:30,3,60\n", "'12:30' is not a duration"),
        ("time,node,downtime\n1,3.5,60\n", "'3.5' is not a whole number"),
        ("time (ticks),node,downtime\n1,3,60\n", "no known unit"),
    ],
)
def test_bad_tables_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        values(text, headerless=["time", "node", "downtime"])


def test_a_column_settles_its_ambiguous_numbers():
    assert column("number", "1,234", "0,5") == [1.234, 0.5]
    assert column("number", "1,234", "0.5") == [1234, 0.5]
    assert column("number", "1.234", "0,5") == [1234, 0.5]
    assert column("number", "1.234", "7") == [1.234, 7]
    with pytest.raises(InputError, match="line 2: time '1,234' reads two ways; write 1234"):
        column("number", "1,234", "7")
    with pytest.raises(InputError, match="reads two ways"):
        column("number", "1.234", "7", separator=";")


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T13:05:00",
        "2024-01-31 14:05+01:00",
        "2024/1/31 13:05",
        "31/01/2024 13:05",
        "1/31/24 1:05:00 PM",
        "31.01.2024 13:05",
        "31-Jan-24 13:05",
        "Wednesday, January 31, 2024 1:05 pm",
    ],
)
def test_dates(text):
    assert column("is_date", text) == [True]
    assert column("date", text) == [1706706300]


def test_a_column_settles_its_ambiguous_dates():
    assert column("date", "02/01/1970", "13/01/1970") == [86400, 12 * 86400]
    assert column("date", "01/02/1970", "01/13/1970") == [86400, 12 * 86400]
    assert column("is_date", "1-02:00:00", "1.5", "90") == [False] * 3
    with pytest.raises(InputError, match="'01/02/2024' may have its day or its month first"):
        column("date", "01/02/2024")
    with pytest.raises(InputError, match="is not a date"):
        column("date", "2024-02-30")
