"""The names and flags that later releases must keep, and the pages that describe them."""

import re
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest

import noctule
from noctule import cli
from noctule.cli.parser import member
from tests.tools import invoke

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests/data/public_surface.txt"
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")


def pinned(prefix):
    """`HEADING: word word...`, where an indented line continues the one above."""
    entries = re.findall(r"^([^#\s].*):((?:.*)(?:\n .*)*)", PINNED.read_text("utf-8"), re.MULTILINE)
    return {head: set(words.split()) for head, words in entries if re.match(prefix, head)}


NAMES = pinned(r"import ")
PACKAGES = [head.removeprefix("import ") for head in NAMES]


def commands(group=cli, *path):
    for name in group.COMMANDS:
        found = member(group, name)
        yield from [(*path, name)] if callable(found) else commands(found, *path, name)


def test_the_public_names_are_the_pinned_ones():
    names = [found.name for found in walk_packages(noctule.__path__, "noctule.") if found.ispkg]
    packages = [noctule, *map(import_module, names)]
    public = [package for package in packages if hasattr(package, "__all__")]
    assert {f"import {package.__name__}": set(package.__all__) for package in public} == NAMES
    for package in public:
        for name in package.__all__:
            assert not isinstance(getattr(package, name), type(noctule)), "a module hides it"


def test_the_flags_are_the_pinned_ones():
    found = {}
    for path in commands():
        entries = re.findall(r"^  (-.*?)(?:  |$)", invoke(*path, "--help").stdout, re.MULTILINE)
        flags = re.findall(r"(?:^|, )(-[\w-]+)", ", ".join(entries))
        found[" ".join(["noctule", *path])] = set(flags) - {"-h", "--help"}
    assert found == pinned(r"noctule ")


@pytest.mark.parametrize("package", PACKAGES)
def test_each_name_is_listed_with_a_page_that_describes_it(package):
    section = API.partition(f"\n## `{package}`\n")[2].partition("\n## ")[0]
    listed = []
    for names, page in re.findall(r"^\| (`.*`) \| \[.*\]\(([^)#]*)", section, re.MULTILINE):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8") if page else section
        code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
        listed += (own := re.findall(r"\w+", names))
        assert not set(own) - set(re.findall(r"\w+", code)), page
    assert sorted(listed) == sorted(NAMES[f"import {package}"])


def test_the_manual_the_example_schedulers_and_the_studies_use_only_public_names():
    public = {f"{package}.{name}" for package in PACKAGES for name in NAMES[f"import {package}"]}
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("schedulers/*.py")]
    for file in [*files, *ROOT.glob("expe/*/*.py")]:
        if file.name != "contributing.md":  # which is about the insides
            text = file.read_text(encoding="utf-8")
            used = set(re.findall(r"\bnoctule(?:\.\w+)+", text))
            for module, names in re.findall(r"from (noctule\S*) import (\([^)]*\)|.*)", text):
                used |= {f"{module}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names)}
            for package, alias in re.findall(r"from noctule.theory import (\w+) as (\w+)", text):
                names = re.findall(rf"(?<![\w.]){alias}\.(\w+)", text)
                used |= {f"noctule.theory.{package}.{name}" for name in names}
            if file.suffix == ".py":
                assert not re.findall(r"(?<!self)\._[a-z]\w*", text), file
            known = {*public, *PACKAGES, "noctule.theory"}
            assert not {n for n in used - known if n.rpartition(".")[0] not in public}, file
