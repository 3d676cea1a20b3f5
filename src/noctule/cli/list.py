"""`noctule list`."""

from noctule.cli.options import JSON
from noctule.cli.output import print_json, print_table, say
from noctule.simulation.catalogue import all_settings, list_choices


def command(json: bool = JSON) -> None:
    """Show every policy, order, strategy and law, with one line about each."""
    tables = {s: list_choices(s.name) for s in all_settings().values() if s.choices}
    if json:
        return print_json({setting.name: table for setting, table in tables.items()})
    for setting, table in tables.items():
        say(f"{setting.flag}: {setting.help}")
        print_table([(f"  {name}", text) for name, text in table.items()], left=(0, 1))
        say()
