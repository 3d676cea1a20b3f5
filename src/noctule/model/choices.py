"""Tables of named choices: queue orders, strategies, laws. `noctule list` shows them."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from noctule.model.errors import InputError

T = TypeVar("T")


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


def suggestion(word: str, known: Iterable[str]) -> str:
    """` Did you mean X?` for the nearest known word, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def describe(entry: object) -> str:
    """One line about a choice: the entry itself if it is text, else its docstring's first line."""
    text = entry if isinstance(entry, str) else entry.__doc__ or ""
    return text.strip().partition("\n")[0]
