"""The numbered names that an export has in place of a site's own."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from noctule.formats.node_lists import expand

_COMMON = "normal|default|batch|compute|cpu|gpu|debug|short|long|high|low|interactive|bigmem"
_KEPT = {
    "user": "root",
    "account": "root",
    "partition": _COMMON,
    "qos": _COMMON,
    "gres": "gpu|gpumem|gpuutil|mps|shard",
    "type": r"no_consume|(?:[ahklptv]|gh|mi|rtx)\d{1,4}[sx]?",
}
"""Slurm's own words, models of GPU, and names that any site may have."""


class Aliases:
    """Each kind of name is numbered in the order of first use, whatever its letter case."""

    def __init__(self, keep: bool) -> None:
        self._keep = keep
        self._given: dict[str, dict[str, str]] = defaultdict(dict)

    def one(self, kind: str, name: str) -> str:
        # A job's name is free text, so it is never kept.
        if not name or (self._keep and kind != "job"):
            return name
        given, key = self._given[kind], name.lower()
        if key not in given:
            is_kept = re.fullmatch(_KEPT.get(kind, ""), key)
            given[key] = key if is_kept else f"{kind}{len(given) + 1}"
        return given[key]

    def each(self, kind: str, text: str) -> str:
        """In a list or a constraint, whose signs and counts stay."""
        names = r"\(null\)|\*\d*|([^,&|()\[\]*\s]+)"
        return re.sub(names, lambda found: self.one(kind, found[1]) if found[1] else found[0], text)

    def nodes(self, text: str) -> str:
        return self.node_list(expand(text)) or text

    def node_list(self, names: Iterable[str]) -> str:
        return _ranges(map(partial(self.one, "node"), names))

    def gres(self, text: str) -> str:
        """As in `gpu:a100:2(S:0-1),nic:1`."""
        if text == "(null)":
            return text
        items = (item.split(":") for item in re.sub(r"\([^()]*\)", "", text).split(","))
        return ",".join(
            ":".join([self.one("gres", name), *map(self._type_or_count, rest)])
            for name, *rest in items
        )

    def tres(self, text: str) -> str:
        """As in `cpu=2,gres/gpu:a100=1,license/matlab=1`."""

        def replaced(found: re.Match[str]) -> str:
            kind, name = found[1].lower(), found[2]
            if kind != "gres":
                return f"{found[1]}/{self.one(kind, name)}"
            name, colon, model = name.partition(":")
            return f"{found[1]}/{self.one('gres', name)}{colon}{self.one('type', model)}"

        return re.sub(r"(\w+)/([^=,]+)", replaced, text)

    def _type_or_count(self, word: str) -> str:
        return word if re.fullmatch(r"\d+[KMGTP]?", word, re.I) else self.one("type", word)


def _ranges(names: Iterable[str]) -> str:
    """
    >>> _ranges(["c1", "c2", "c3", "c5", "g09", "g10", "login"])
    'c[1-3],c5,g[09-10],login'
    """

    def series(entry: tuple[int, str]) -> tuple[object, ...]:
        at, name = entry
        stem = name.rstrip("0123456789")
        return stem, len(name), int(name[len(stem) :]) - at if stem != name else None

    parts = []
    for (stem, *_), run in groupby(enumerate(names), series):
        first, *others = (name.removeprefix(str(stem)) for _, name in run)
        parts.append(f"{stem}[{first}-{others[-1]}]" if others else f"{stem}{first}")
    return ",".join(parts)
