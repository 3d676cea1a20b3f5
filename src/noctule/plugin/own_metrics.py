"""From the value of the setting `own_metrics` to the user's functions."""

from collections.abc import Iterable
from typing import Any

from noctule.formats.user_code import is_python_file, load_file
from noctule.metrics.own import MARK, Function, described, remember
from noctule.model.errors import InputError


def load_metrics(value: Any) -> list[Function]:
    """A decorated function or a file of them, or a list of either."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    found: dict[str, Function] = {}
    for source in value if several else [value]:
        members = vars(load_file(source)).values() if is_python_file(source) else [source]
        if not (functions := [member for member in members if hasattr(member, MARK)]):
            raise InputError(
                f"{getattr(source, '__name__', source)} holds no metric; give a FILE.py or a "
                "function, and put @noctule.metrics.own_metric(LABEL) above each function."
            )
        for function in functions:
            if found.setdefault(function.__name__, function) is not function:
                raise InputError(f"two metrics are called {function.__name__}; rename one.")
    remember(described(found.values()))
    return list(found.values())
