"""Tables of named choices: queue orders, strategies, laws. `noctule list` shows them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from noctule.model.errors import InputError

T = TypeVar("T")
Parsers = Mapping[str, Callable[[str], Any]]
"""The name of each argument -> what reads its text."""

_TERM = r"[^:,(=]*=\s*(?:\d+-)?\d+:\d+:[\d.]+|[^:,(]+"
"""What stands between separators. The colons of `max_age=12:00:00` separate nothing."""


def choose(what: str, name: str, table: Mapping[str, T]) -> T:
    """The entry with this name, in any letter case, or an error that lists the names."""
    key = name.strip().lower().replace("_", "-")
    if key not in table:
        raise InputError(
            f"there is no {what} called {name!r}.{suggestion(key, table)} "
            f"The choices are: {', '.join(table)}."
        )
    return table[key]


def choose_name(what: str, name: str, names: Iterable[str]) -> str:
    """The name as `names` spells it, or an error that lists them."""
    return choose(what, name, {known: known for known in names})


def parse_choice(
    what: str, text: str, table: Mapping[str, Parsers], positional: Sequence[str] = ()
) -> tuple[str, dict[str, Any]]:
    """The name and the arguments of `name:1:2`, `name:a=1,b=2` or `name(1, b=2)`.

    A value without a key is the argument at its place in `positional`, or else the first one left.

    >>> parse_choice("law", "Weibull(10, shape=0.7)", {"weibull": {"mean": int, "shape": float}},
    ...              positional=["mean"])
    ('weibull', {'mean': 10, 'shape': 0.7})
    """
    if re.search(r"\d,\d", text):  # a decimal comma or a separator: neither reading is safe
        raise InputError("use a point for decimals, and a colon between values")
    name, *terms = [t.strip() for t in re.findall(_TERM, text.strip().rstrip(")"))] or [""]
    parsers = table[name := choose_name(what, name, table)]
    values: dict[str, Any] = {}
    for place, term in enumerate(filter(None, terms)):
        key, equals, value = term.rpartition("=")
        key = key.strip().lower().replace("-", "_")
        if not equals:
            key = next((k for k in (*positional[place:], *positional) if k not in values), "")
        if key not in parsers or key in values:
            takes = (
                f"{', '.join(f'{k}=' for k in parsers)} once each" if parsers else "no arguments"
            )
            raise InputError(f"{term!r} is not expected: the {what} {name} takes {takes}.")
        try:
            values[key] = parsers[key](value.strip())
        except ValueError as error:
            raise InputError(f"the {key} of {name}: {str(error).rstrip('.')}.") from None
    return name, values


def suggestion(word: str, known: Iterable[str]) -> str:
    """` Did you mean X?` for the nearest known word, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def describe(entry: object) -> str:
    """One line about a choice: the entry itself if it is text, else its docstring's first line."""
    text = entry if isinstance(entry, str) else entry.__doc__ or ""
    return text.strip().partition("\n")[0]
