"""Slurm's lists of nodes, such as `c[1-3,7],g2`."""

import re
from itertools import product
from math import prod

MAX_NAMES = 1_000_000
_LONGEST_NAME = 255
_PLAIN = r"[^\[\],\s]"
_ITEM = re.compile(rf"(?:{_PLAIN}++|\[[^\[\]]*+\])++")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")

_Part = list[tuple[range, int]]
"""What one pair of brackets holds: each range of numbers, with its digits."""


def expand(text: str) -> list[str]:
    """The names in order, or a `ValueError` with cause and cure, to which the caller adds a place.

    >>> expand("c[1-2,7],g2"), expand("r[1-2]n[09-10]"), expand("None assigned")
    (['c1', 'c2', 'c7', 'g2'], ['r1n09', 'r1n10', 'r2n09', 'r2n10'], [])
    """
    if text.strip().lower() in ("none assigned", "(null)"):
        return []
    if _ITEM.sub("", text).replace(",", "").strip():
        raise _malformed(text, "its brackets do not pair up")
    items = []
    total = 0
    for item in _ITEM.findall(text):
        pieces = re.split(r"[\[\]]", item)
        words, parts = pieces[::2], [_ranges(piece, text) for piece in pieces[1::2]]
        if sum(map(len, words)) + sum(max(d for _, d in part) for part in parts) > _LONGEST_NAME:
            raise _malformed(text, f"a name is past the limit of {_LONGEST_NAME} characters")
        total += prod(sum(len(numbers) for numbers, _ in part) for part in parts)
        if total > MAX_NAMES:
            raise ValueError(
                f"the node list {text[:80]!r} expands past the limit of {MAX_NAMES:,} nodes; "
                "correct its ranges"
            )
        items.append((words, parts))
    names: list[str] = []
    for words, parts in items:
        choices = [
            [f"{number:0{digits}}{word}" for numbers, digits in part for number in numbers]
            for part, word in zip(parts, words[1:], strict=True)
        ]
        names += map("".join, product(words[:1], *choices))
    return names


def _ranges(inside: str, text: str) -> _Part:
    part = []
    for piece in inside.split(","):
        if not (match := _RANGE.fullmatch(piece)):
            raise _malformed(text, f"{piece[:40]!r} is no number and no range")
        if not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise _malformed(text, f"the range {piece} runs backwards")
        part.append((numbers, len(match[1])))
    return part


def _malformed(text: str, why: str) -> ValueError:
    return ValueError(f"the node list {text[:80]!r} is malformed: {why}; write it as c[1-3,7],g2")
