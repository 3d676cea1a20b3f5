"""The reference of settings says what the code declares. Run this file to rewrite its tables."""

from collections import defaultdict
from pathlib import Path

from noctule.cli.options import help_of
from noctule.plugin.basics import WORKLOAD
from noctule.plugin.traits import Trait
from noctule.simulation.catalogue import features, sections

PAGE = Path(__file__).parent.parent.parent / "docs" / "reference" / "settings.md"
FIRST = "## Run\n"


def row(setting):
    usage = "WORKLOAD..." if setting is WORKLOAD else f"{setting.flag} {setting.metavar}".strip()
    usage = f"`{usage}`" if setting.serve else f"`{usage}` †"
    text = help_of(setting)
    if setting.choices:
        text += " Names: " + ", ".join(f"`{name}`" for name in setting.choices()) + "."
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (usage, text)) + " |\n"


def refusals():
    """From what each feature declares. Shared nodes are one case of planning by node."""
    titles = {
        Trait.SHARED | Trait.BY_NODE: "Jobs share nodes",
        Trait.BY_NODE: "Jobs may use only some nodes",
        Trait.JOINED: "Parts start together",
        Trait.POOLS: "A pool",
    }
    unfit = defaultdict(lambda: Trait(0))
    for feature in features():
        for traits, settings in feature.refuses.items():
            for setting in settings:
                unfit[setting.flag] |= traits
    alike = defaultdict(list)
    for flag, traits in unfit.items():
        alike[" | ".join("✗" if traits & each else "" for each in titles)].append(f"`{flag}`")
    rows = [f"| {', '.join(flags)} | {marks} |\n" for marks, flags in alike.items()]
    return (
        "## Refused combinations\n\nThese settings are refused by name, before the run, where the "
        "workload is of such a kind.\n\n"
        f"| Setting | {' | '.join(titles.values())} |\n|---|{':-:|' * len(titles)}\n{''.join(rows)}"
    )


def current():
    tables = [
        f"## {title}\n\n| Setting | Meaning |\n|---|---|\n" + "".join(map(row, settings))
        for title, settings in sections().items()
        if settings
    ]
    return PAGE.read_text(encoding="utf-8").partition(FIRST)[0] + "\n".join([*tables, refusals()])


def test_the_page_has_every_setting_as_it_is_declared():
    assert PAGE.read_text(encoding="utf-8") == current(), f"rewrite it with: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
