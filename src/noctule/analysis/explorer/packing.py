"""Columns of numbers as short text, with no digit lost. `scripts/data.js` reads it.

The text is the base64 of one gzip stream: a JSON document, a zero byte, and the columns. Each is
stored as its first bytes, then its second bytes and so on, which compresses far better.
"""

import gzip
from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import ArrayLike, NDArray


class Packed(NamedTuple):
    """A column to store as differences: from the `previous` row, or from an earlier sibling."""

    values: ArrayLike
    base: str


def is_whole(values: NDArray[np.float64]) -> bool:
    """Whether they are integers that fit in 32 bits."""
    return bool(((values == np.round(values)) & (np.abs(values) < 2**31)).all())


def pack(document: dict[str, Any]) -> str:
    """Every array and every `Packed` among the values of its dicts becomes a column."""
    planes: list[bytes] = []

    def store(column: Any, siblings: dict[str, Any]) -> dict[str, Any]:
        values, base = _numbers(column), column.base if isinstance(column, Packed) else None
        below = np.zeros(len(values))
        if base:
            below = np.append(0, values)[:-1] if base == "previous" else _numbers(siblings[base])
        if whole := _are_integers(values, below) and is_whole(values - below):
            signed = (values - below).astype(np.int64)
            raw = ((signed << 1) ^ (signed >> 63)).astype("<u4").view(np.uint8).reshape(-1, 4)
        else:
            raw = values.astype("<f8").view(np.uint8).reshape(-1, 8)
        offset = sum(map(len, planes))
        planes.append(raw.T.tobytes())
        return {"packed": offset, "length": len(values), "whole": whole, "base": base}

    def walk(value: Any, siblings: dict[str, Any]) -> Any:
        if isinstance(value, Packed | np.ndarray):
            return store(value, siblings)
        if isinstance(value, dict):
            return {name: walk(each, value) for name, each in value.items()}
        if isinstance(value, str):
            return value.encode(errors="replace").decode()  # a file's name may be no UTF-8
        return [walk(each, {}) for each in value] if isinstance(value, list) else value

    head = json.encode(walk(document, {}))
    return b64encode(gzip.compress(b"".join([head, b"\0", *planes]), 6, mtime=0)).decode()


def _numbers(column: Any) -> NDArray[np.float64]:
    return np.asarray(column.values if isinstance(column, Packed) else column, float)


def _are_integers(*columns: NDArray[np.float64]) -> bool:
    return all(((each == np.round(each)) & (np.abs(each) < 2**52)).all() for each in columns)
