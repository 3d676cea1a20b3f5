"""What a PBS job asked for, from the fields of its record, whose names are in lower case."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

_ASKED = "resource_list."
_AMOUNTS = {"ncpus": "ncpus", "mem": "mem", "pmem": "pmem", "ngpus": "ngpus", "gpus": "ngpus"}
_READ = {*_AMOUNTS, "walltime", "nodect", "gpu_type"}
_WHOLE = re.compile(r"0|[1-9]\d{0,14}")
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d+)?)([kmgtp]?)([bw]?)", re.IGNORECASE)


def totals(fields: dict[str, str]) -> dict[str, float]:
    """`ncpus`, `ngpus`, and the bytes `mem` of the whole job and `pmem` of each process."""
    summed: Counter[str] = Counter()
    for count, chunk in _chunks(fields):
        summed.update({_AMOUNTS[k]: count * _amount(v) for k, v in chunk.items() if k in _AMOUNTS})
    found: dict[str, float] = {name: summed[name] for name in _AMOUNTS.values()}
    for name, ours in _AMOUNTS.items():
        found[ours] = _amount(fields.get(_ASKED + name) or "0") or found[ours]
    return found


def gpu_type(fields: dict[str, str]) -> str:
    types = [fields.get(_ASKED + "gpu_type"), *(c.get("gpu_type") for _, c in _chunks(fields))]
    return "|".join(dict.fromkeys(filter(None, types)))


def extra(fields: dict[str, str], server: str) -> dict[str, object]:
    """Its other resources, such as licences, under their own names."""
    others = {
        name.removeprefix(_ASKED): int(value) if _WHOLE.fullmatch(value) else value
        for name, value in fields.items()
        if name.startswith(_ASKED) and name.removeprefix(_ASKED) not in _READ
    }
    labels = {"Cluster": server, "Reservation": fields.get("resvid")}
    return {**others, **{name: label for name, label in labels.items() if label}}


def _chunks(fields: dict[str, str]) -> Iterator[tuple[int, dict[str, str]]]:
    """PBS Pro has `select=2:ncpus=4+1:ngpus=1`, and Torque `nodes=2:ppn=4:gpus=1`."""
    request = fields.get(_ASKED + "select") or fields.get(_ASKED + "nodes", "")
    for chunk in request.lower().split("+"):
        words = chunk.split(":")
        count = int(words[0]) if words[0].isdecimal() and len(words[0]) <= 9 else 1
        yield count, dict(word.split("=", 1) for word in words if "=" in word)


@lru_cache(maxsize=2**12)
def _amount(text: str) -> int:
    """Prefixes are powers of 1024, and a word has 8 bytes."""
    if not (match := _AMOUNT.fullmatch(text)):
        raise ValueError(f"{text[:60]!r} is no amount such as 4 or 30gb")
    power = " kmgtp".index(match[2].lower() or " ")
    return round(float(match[1]) * 1024.0**power * (8 if match[3].lower() == "w" else 1))
