"""`noctule view` writes one file, and replaces nothing but its own."""

import json

import pytest

from noctule import InputError
from noctule.analysis import explore
from tests.tools import J, invoke, run


@pytest.fixture
def folder(tmp_path):
    return run(2, J(1, 10), J(2, 10)).save(tmp_path / "run")


def test_only_an_earlier_page_is_replaced_and_only_when_asked(folder, tmp_path):
    out, mine = tmp_path / "view.html", tmp_path / "mine.html"
    assert json.loads(invoke("view", folder, "--out", out, "--json").stdout)["page"] == str(out)
    with pytest.raises(InputError, match="add --overwrite"):
        invoke("view", folder, "--out", out)
    invoke("view", folder, "--out", out, "--overwrite", "--name", "Mine")
    assert "<h1>Mine</h1>" in out.read_text()
    assert str(tmp_path) not in out.read_text()
    mine.write_text("<!doctype html>")
    with pytest.raises(InputError, match="stays untouched"):
        invoke("view", folder, "--out", mine, "--overwrite")


def test_bad_requests_name_their_cure(folder, tmp_path):
    with pytest.raises(InputError, match=r"such as view\.html"):
        invoke("view", folder, "--out", tmp_path / "view")
    with pytest.raises(InputError, match="give 8 at most"):
        explore([folder] * 9)
