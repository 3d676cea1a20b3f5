"""Recipe files: TOML, in which a law's `file` names a column of sample values."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noctule.formats.files import MAX_NESTING, is_too_deep, read_text
from noctule.formats.tables import read_table
from noctule.model.errors import InputError

MAX_RECIPE_BYTES = 4 * 2**20
_DOTTED = re.compile(rf"""(?:\.\s*+[\w"'-]++\s*+){{{MAX_NESTING}}}""")


def read_toml(path: Path) -> dict[str, Any]:
    """A recipe or a campaign file, shallow enough to be walked by recursion."""
    text = read_text(path, MAX_RECIPE_BYTES)
    too_deep = InputError(f"{path}: nested more than {MAX_NESTING} deep; flatten it.")
    if _DOTTED.search(text):  # tomllib's memory grows with the square of a dotted key
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        cure = "correct it there"
        if "overwrite" in str(error) and (key := re.search(r"^ *(workload\.[\w.]+)", text, re.M)):
            cure = f'write a key of the recipe in quotes, as "{key[1]}"'
        raise InputError(f"{path}: not valid TOML ({error}); {cure}.") from None
    if is_too_deep(document):
        raise too_deep
    return document


def read_recipe(path: Path) -> tuple[dict[str, Any], list[Path]]:
    """A recipe with its samples read in, and the files that those came from."""
    return read_samples({"name": path.stem, **read_toml(path)}, path.parent)


def read_samples(recipe: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], list[Path]]:
    """A copy in which each law's `file`, a path from `folder`, has become its `values`."""
    samples: list[Path] = []

    def resolve(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve(entry) for entry in value]
        if not isinstance(value, Mapping):
            return value
        table = {key: resolve(entry) for key, entry in value.items()}
        if isinstance(table.get("file"), str | Path):
            samples.append(folder / table.pop("file"))
            column = table.pop("column", None)
            wanted = {str(column): []} if column else {"value": ["runtime", "duration", "size"]}
            rows = read_table(samples[-1], wanted, headerless=[] if column else ["value"])
            if not column and len(rows.header) > 1:
                raise InputError(f"{samples[-1]}: has several columns; name one as column.")
            table["values"] = [row.duration(*wanted) for row in rows]
        return table

    return resolve(recipe), samples
