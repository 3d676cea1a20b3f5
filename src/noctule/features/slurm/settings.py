"""The files that describe a Slurm installation, and the changes to try on it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from noctule.plugin.settings import Setting, duration

_SCOPES = ("partition", "node", "qos", "account", "user")


class Change(NamedTuple):
    """`scope` and `name` say whose `key` it is. Both are empty for an option of `slurm.conf`."""

    scope: str
    name: str
    key: str
    value: str
    text: str

    def names(self, name: str) -> bool:
        """A campaign's keys spell each hyphen as an underscore."""
        return self.name.lower().replace("-", "_") == name.lower().replace("-", "_")


def _changes(value: Any) -> list[Change] | None:
    if isinstance(value, list | tuple):
        return [change for each in value for change in _changes(each) or ()] or None
    if isinstance(value, Mapping):
        return [_change(f"{key}={each}") for key, each in value.items()] or None
    words = re.sub(r"\s*=\s*", "=", str(value)).replace(";", " ").split()
    return [_change(word) for word in words if word.lower() != "off"] or None


def _change(text: str) -> Change:
    path, equals, value = text.partition("=")
    scope, _, rest = path.strip().partition(".")
    name, _, key = rest.rpartition(".")
    if equals and scope and not rest:
        return Change("", "", scope.lower(), value, text)
    if equals and scope.lower() == "nodes":
        if "=" in value:
            raise ValueError(f"write the changes of {text[:80]!r} with blanks between them")
        return Change("nodes", rest, "", value, text)
    if equals and scope.lower() in _SCOPES and name and key:
        return Change(scope.lower(), name, key.lower(), value, text)
    raise ValueError(
        f"write {text[:80]!r} as KEY=VALUE, as nodes.NODE=COUNT, or as SCOPE.NAME.KEY=VALUE, where "
        f"SCOPE is one of {', '.join(_SCOPES)}"
    )


def _file(name: str, meaning: str) -> Setting[Path | None]:
    return Setting(f"slurm_{name}", Path, None, meaning, "FILE", path=True, serve=False)


CONF = _file("conf", "The scheduler's slurm.conf. Default: --platform, if that is one.")
ASSOC = _file("assoc", "Accounts, shares and limits, from sacctmgr show assoc.")
QOS = _file("qos", "Priorities and limits, from sacctmgr show qos.")
EVENTS = _file("events", "The nodes' downtime, from sacctmgr show event.")
RESERVATIONS = _file("reservations", "From sacctmgr show reservation.")
# fmt: off
SET: Setting[list[Change] | None] = Setting(
    "slurm_set", _changes, None,
    "Changes to try, such as 'bf_interval=60 qos.normal.MaxJobsPU=4 nodes.g1=3'.",
    "'KEY=VALUE ...'", serve=False, keyed=True, join=" ".join)
JITTER = Setting(
    "slurm_jitter", duration, 0.0,
    "Give Slurm's timers a random phase, and make each pass up to this much late.", "DURATION",
    serve=False)
# fmt: on

SETTINGS: tuple[Setting[Any], ...] = (SET, JITTER, CONF, ASSOC, QOS, EVENTS, RESERVATIONS)
