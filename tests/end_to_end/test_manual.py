"""The manual's examples run, its links lead somewhere, and each study has a quick form."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.end_to_end.player import play, run_script

ROOT = Path(__file__).parent.parent.parent
FIRST = ROOT / "docs/README.md"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *sorted(ROOT.glob("expe/*/*.md"))]
RUNNABLE = re.compile(r"^```(\w*)\n(?:# file: (\S+)\n)?(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """Blocks marked python or sh run in order. One that starts with `# file:` is saved."""
    blocks = RUNNABLE.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[0] in ("python", "sh") or block[1]]


def sequences():
    """The guides of one numbered list on the first page share a folder. Other pages run alone."""
    lists = re.findall(r"(?:^\d\. .*\n)+", FIRST.read_text(encoding="utf-8"), re.MULTILINE)
    paths = [[FIRST.parent / page for page in re.findall(r"\]\((.*?)\)", each)] for each in lists]
    return paths + [
        [page] for page in PAGES if examples(page) and not any(page in p for p in paths)
    ]


def name_of(path):
    return str(path.relative_to(ROOT))


@pytest.fixture
def checkout(tmp_path):
    for folder in ("workloads", "platforms", "schedulers", "expe"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


@pytest.mark.parametrize("pages", sequences(), ids=lambda pages: name_of(pages[0]))
def test_the_examples_run(pages, checkout):
    play([block for page in pages for block in examples(page)], checkout)


def anchors(page):
    text = RUNNABLE.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)$", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_first_page_lists_every_other():
    listed = re.findall(r"^(?:-|\d\.) \[.*?\]\((.*?)\)", FIRST.read_text("utf-8"), re.MULTILINE)
    assert set(MANUAL) - {FIRST.parent / page for page in listed} == {FIRST}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        text = RUNNABLE.sub("", page.read_text(encoding="utf-8"))
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {file}#{anchor}")
    assert not broken


@pytest.mark.parametrize("study", sorted(ROOT.glob("expe/*/run.py")), ids=name_of)
def test_a_study_has_a_quick_form(study, tmp_path):
    out = tmp_path / "out"
    run_script(tmp_path, study, "--quick", "--workers", 1, "--out", out)
    assert len(pd.read_csv(out / "results.csv")) > 1
    assert list(out.glob("*.png"))
    assert "<img" in (out / "report.html").read_text(encoding="utf-8")
