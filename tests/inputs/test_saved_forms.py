"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import re

import pytest

from noctule import InputError
from tests.inputs.readers import READERS, SWF, TABLES


def with_commas(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text)


def header(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


def empty_rows(text):
    return text.replace("\n", "\n" + "," * text.partition("\n")[0].count(",") + "\n")


def from_a_spreadsheet(text):
    table = with_commas(empty_rows(header(str.title)(text)).replace(",", ";"))
    return f"\ufeffMeasured in 2024;;\n;;\n{table}".replace("\n", "\r\n")


ANY_FILE = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "blanks at line ends": lambda text: text.replace("\n", "  \n"),
}
ANY_TABLE = {
    "CR": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "blank after the comma": lambda text: text.replace(",", ", "),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "upper case": header(str.upper),
    "lower case": header(str.lower),
    "decimal commas": lambda text: with_commas(text.replace(",", ";")),
    "quoted decimal commas": lambda text: with_commas(re.sub(r"\d+\.\d+", r'"\g<0>"', text)),
    "empty rows": empty_rows,
    "empty last column": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Time and load of our nodes, 2024\n\n" + text,
    "spreadsheet": from_a_spreadsheet,
}
ANY_LOG = {
    "CR": ANY_TABLE["CR"],
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "decimal commas": lambda text: with_commas(text.replace(" ", ";")),
    "lower case": str.lower,
    "title": lambda text: "Our cluster, 2024\n" + text,
}


def cases(readers, forms):
    return [
        pytest.param(reader, form, id=f"{reader.name}, {name}")
        for reader in readers
        for name, form in forms.items()
    ]


@pytest.mark.parametrize(
    ("reader", "form"), cases(READERS, ANY_FILE) + cases(TABLES, ANY_TABLE) + cases([SWF], ANY_LOG)
)
def test_the_result_is_the_clean_files(reader, form, scratch):
    assert reader(scratch, form(reader.sample)) == reader(scratch, reader.sample)


each_reader = pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)


@each_reader
def test_gzip(reader, scratch):
    packed, content = reader._replace(name=reader.name + ".gz"), reader.sample.encode()
    plain = reader(scratch, content)
    assert reader.name == "campaign.toml" or packed(scratch, gzip.compress(content)) == plain
    with pytest.raises(InputError, match=f"{packed.name}: not a whole gzip file"):
        packed(scratch, gzip.compress(content)[:-12])


@each_reader
def test_another_encoding_is_named(reader, scratch):
    with pytest.raises(InputError, match=f"{reader.name}, line 1: not UTF-8"):
        reader(scratch, reader.sample.encode("utf-16"))


@pytest.mark.parametrize(
    "reader",
    [r for r in TABLES if with_commas(r.sample) != r.sample],
    ids=lambda reader: reader.name,
)
def test_decimal_commas_between_commas_shift_no_cell(reader, scratch):
    with pytest.raises(InputError, match=rf"{reader.name}, line \d: \d+ cells where"):
        reader(scratch, with_commas(reader.sample))
