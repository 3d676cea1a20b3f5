"""Telling the settings of a run from a command's own arguments."""

from collections.abc import Collection, Sequence
from typing import Any

from noctule.model.errors import InputError

_PYTHON_ONLY = ("progress", "tell", "endpoint")
"""Arguments of `simulate` and `serve`, for which a flag must not pass."""


def split_settings(
    arguments: Sequence[str], own: Collection[str], own_switches: Collection[str]
) -> tuple[list[str], dict[str, Any]]:
    from noctule.simulation.catalogue import all_settings

    rest: list[str] = []
    settings: dict[str, Any] = {}
    pending = list(reversed(arguments))
    while pending:
        word = pending.pop()
        flag, equals, value = word.partition("=")
        if word == "--":
            return [*rest, word, *reversed(pending)], settings
        if not word.startswith("--") or flag in own:
            takes_value = word in own and word not in own_switches and word.startswith("-")
            rest += [word, pending.pop()] if takes_value and pending else [word]
            continue
        name = flag[2:].replace("-", "_")
        if name in _PYTHON_ONLY:
            raise InputError(f"there is no setting {flag}; leave it out.")
        declared = all_settings().get(name)
        is_switch = declared is not None and declared.default is False
        if equals:
            settings[name] = value
        elif not is_switch and pending and not pending[-1].startswith("--"):
            settings[name] = pending.pop()
        elif is_switch or declared is None:
            settings[name] = True
        else:
            raise InputError(f"{flag} needs a value: {flag} {declared.metavar}.")
    return rest, settings
