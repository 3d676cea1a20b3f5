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

from griffe import Extension, Object
from mkdocs.commands.build import build as build_site
from mkdocs.config import load_config
from pymdownx.slugs import slugify

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = "docs", "expe", "schedulers", "workloads", "platforms"
FILES = "README.md", "CHANGELOG.md", "LICENSE", "CITATION.cff"


class FencedDoctests(Extension):
    """Markdown would take the `>>>` of an example for a quotation."""

    def on_instance(self, *, obj: Object, **_: object) -> None:
        if obj.docstring:
            fenced = r"```pycon\n\g<0>\n```"
            obj.docstring.value = re.sub(r"(?m)^>>> .*(?:\n.+)*", fenced, obj.docstring.value)


def menu(text: str, mark: str = "##") -> list[dict]:
    """The pages that a text lists, followed by a submenu for each of its headings."""
    first, *parts = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)
    links = re.findall(r"^(?:-|\d\.) \[(.*?)\]\((.*?)\)", first, re.MULTILINE)
    return [{name: normpath(f"docs/{page}")} for name, page in links] + [
        {title: menu(part, f"{mark}#")} for title, part in zip(parts[::2], parts[1::2], strict=True)
    ]


def write_reference(folder: Path) -> list[dict]:
    (folder / "api").mkdir()
    pages = []
    for package in re.findall(r"^## `(.*)`", read("api.md"), re.MULTILINE):
        text = "---\nsearch: {boost: 0.05}\n---\n"  # the manual ranks first
        text += f"# {package}\n\nA class's members may change unless the manual describes them.\n"
        for name in (module := import_module(package)).__all__:
            # Constants and the fields of named tuples are public, with or without a docstring.
            found = getattr(module, name)
            shown = not isinstance(found, type) or issubclass(found, tuple)
            text += f"\n::: {package}.{name}\n    options: {{show_if_no_docstring: {shown}}}\n"
        (folder / "api" / f"{package}.md").write_text(text)
        pages.append({package: f"api/{package}.md"})
    return pages


def read(page: str) -> str:
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def build(source: Path) -> None:
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(ROOT / name, source)
    for page in source.rglob("*.md"):
        # In a table, GitHub needs a backslash before a bar in code, and MkDocs would show it.
        page.write_text(page.read_text("utf-8").replace("\\|", "|"), "utf-8")
    studies = [str(page.relative_to(source)) for page in sorted(source.glob("expe/*/README.md"))]
    options = {
        "show_root_heading": True,
        "show_root_full_path": False,
        "show_source": False,
        "members_order": "source",
        "merge_init_into_class": True,
        "filters": ["!^_"],
        "extensions": [f"{__file__}:FencedDoctests"],
        "docstring_options": {"warnings": False},
    }
    configuration = {
        "site_name": "Noctule",
        "docs_dir": str(source),
        "site_dir": str(ROOT / "out" / "site"),
        "use_directory_urls": False,
        "theme": {"name": "material", "font": False, "features": ["navigation.footer"]},
        "extra_css": ["docs/site.css"],
        "plugins": ["search", {"mkdocstrings": {"handlers": {"python": {"options": options}}}}],
        "nav": [
            {"Overview": "README.md"},
            {"Where to start": "docs/README.md"},
            *menu(read("README.md")),
            {"Studies": studies},
            {"Python API": write_reference(source)},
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
