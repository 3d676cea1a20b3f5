"""The reference of settings says what the code declares. Run this file to rewrite its tables."""

from pathlib import Path

from noctule.cli.options import help_of
from noctule.plugin.basics import WORKLOAD
from noctule.simulation.catalogue import sections

PAGE = Path(__file__).parent.parent.parent / "docs" / "settings.md"
FIRST = "## Run\n"


def row(setting):
    usage = "WORKLOAD..." if setting is WORKLOAD else f"{setting.flag} {setting.metavar}".strip()
    usage = f"`{usage}`" if setting.serve else f"`{usage}` †"
    text = help_of(setting)
    if setting.choices:
        text += " Names: " + ", ".join(f"`{name}`" for name in setting.choices()) + "."
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (usage, text)) + " |\n"


def current():
    tables = [
        f"## {title}\n\n| Setting | Meaning |\n|---|---|\n" + "".join(map(row, settings))
        for title, settings in sections().items()
    ]
    return PAGE.read_text(encoding="utf-8").partition(FIRST)[0] + "\n".join(tables)


def test_the_page_has_every_setting_as_it_is_declared():
    assert PAGE.read_text(encoding="utf-8") == current(), f"rewrite it with: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
