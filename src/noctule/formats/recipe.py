"""Recipe files: TOML, in which a law's `file` names a column of sample values."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noctule.formats.files import read_text
from noctule.formats.tables import read_table
from noctule.model.errors import InputError

MAX_RECIPE_BYTES = 4 * 2**20


def read_recipe(path: Path) -> tuple[dict[str, Any], list[Path]]:
    """A recipe with its samples read in, and the files that those came from."""
    try:
        recipe = tomllib.loads(read_text(path, MAX_RECIPE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}); correct it there.") from None
    return read_samples({"name": path.stem, **recipe}, path.parent)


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
