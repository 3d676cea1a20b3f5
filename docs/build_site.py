"""`make docs`: build the manual as a site in out/site, with the docstrings of the public names.

The pages link to studies and examples outside docs/, so the site is built from a copy of all these.
Its menu is the lists of docs/README.md, and its reference is the packages of docs/api.md.
"""

import json
import re
import shutil
from importlib import import_module
from os.path import normpath
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.commands.build import build as build_site
from mkdocs.config import load_config
from pymdownx.slugs import slugify

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = "docs", "expe", "schedulers", "workloads", "platforms"
FILES = "README.md", "CHANGELOG.md", "LICENSE", "CITATION.cff"


def menu(text: str, mark: str = "##") -> list[dict]:
    """The pages that a text lists, followed by a submenu for each of its headings."""
    first, *parts = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)
    links = re.findall(r"^(?:-|\d\.) \[(.*?)\]\((.*?)\)", first, re.MULTILINE)
    return [{name: normpath(f"docs/{page}")} for name, page in links] + [
        {title: menu(part, f"{mark}#")} for title, part in zip(parts[::2], parts[1::2], strict=True)
    ]


def write_reference(folder: Path) -> list[dict]:
    (folder / "docstrings").mkdir()
    pages = []
    for package in re.findall(r"^## `(.*)`", read("api.md"), re.MULTILINE):
        names = [name for name in import_module(package).__all__ if name[0] != "_"]
        text = "".join(f"\n::: {package}.{name}\n" for name in names)
        (folder / "docstrings" / f"{package}.md").write_text(f"# `{package}`\n{text}")
        pages.append({package: f"docstrings/{package}.md"})
    return pages


def read(page: str) -> str:
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def build(source: Path) -> None:
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(ROOT / name, source)
    studies = [
        {page.parent.name: str(page.relative_to(source))}
        for page in sorted(source.glob("expe/*/README.md"))
    ]
    options = {
        "show_root_heading": True,
        "show_root_full_path": False,
        "show_source": False,
        "show_if_no_docstring": True,
        "merge_init_into_class": True,
        "filters": ["!^_"],
        "docstring_options": {"warnings": False},
    }
    configuration = {
        "site_name": "Noctule",
        "docs_dir": str(source),
        "site_dir": str(ROOT / "out" / "site"),
        "use_directory_urls": False,
        "theme": {"name": "material", "font": False},
        "plugins": ["search", {"mkdocstrings": {"handlers": {"python": {"options": options}}}}],
        "nav": [
            {"Noctule": "README.md"},
            {"Where to start": "docs/README.md"},
            *menu(read("README.md")),
            {"Studies": studies},
            {"Docstrings": write_reference(source)},
        ],
    }
    (file := source.parent / "mkdocs.yml").write_text(json.dumps(configuration))
    anchors_as_on_github = {"toc": {"slugify": slugify(case="lower")}}
    extensions = ["pymdownx.superfences", anchors_as_on_github]
    build_site(load_config(str(file), markdown_extensions=extensions))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        build(Path(scratch) / "source")
    print("Wrote out/site. To search it, serve it: python -m http.server -b 127.0.0.1 -d out/site")
