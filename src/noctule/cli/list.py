"""`noctule list`."""

from noctule.cli.options import JSON
from noctule.cli.output import print_json, print_table, say
from noctule.model.choices import describe
from noctule.simulation.catalogue import all_settings


def command(json: bool = JSON) -> None:
    """Show every policy, order, strategy and law, with one line about each."""
    tables = {
        setting: {name: describe(entry) for name, entry in setting.choices().items()}
        for setting in all_settings().values()
        if setting.choices
    }
    if json:
        return print_json({setting.name: table for setting, table in tables.items()})
    for setting, table in tables.items():
        say(f"{setting.flag}: {setting.help}")
        print_table([(f"  {name}", text) for name, text in table.items()], left=(0, 1))
        say()
