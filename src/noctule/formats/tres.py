"""How Slurm spells what a job holds: TRES, GRES and amounts of memory."""

import re
from collections.abc import Mapping
from functools import lru_cache

from noctule.model.unsimulated import ALLOCATED_POOLS

MEBIBYTE = 2.0**20
MEMORY_PER = "memory_per"
"""The field of `extra` that is `cpu` or `node`, where the log tells how memory was asked for."""
_AMOUNT = re.compile(r"(\d{1,18})(?:[.,](\d{1,9}))?([KMGTP]?)", re.IGNORECASE)
_GRES = re.compile(r"(?:gres[:/])?gpu(?::(?!\d+$)([^:=]+))?(?:[:=](\d{1,9}))?", re.IGNORECASE)
_MEMORY_OPTION = re.compile(r"\s--mem(-per-cpu)?[=\s]")


def amount(text: str, unit: float = 1.0) -> float:
    """K, M and so on are powers of 1024, and a bare number counts `unit`.

    >>> amount("62.50G") / MEBIBYTE, amount("4000", MEBIBYTE) / MEBIBYTE, amount("2K")
    (64000.0, 4000.0, 2048.0)
    """
    if not (match := _AMOUNT.fullmatch(text)):
        raise ValueError(f"{text[:60]!r} is no amount such as 4 or 4000M")
    whole, decimals, prefix = match.groups("")
    number = float(f"{whole}.{decimals}")
    if prefix and len(decimals) == 2 and int(decimals) % 25:
        number -= 0.005  # rounded, as by --units: all of a node's memory must still fit in it
    return number * (1024.0 ** ("KMGTP".index(prefix.upper()) + 1) if prefix else unit)


@lru_cache(maxsize=2**14)
def parse_tres(text: str) -> Mapping[str, float]:
    """Name -> total, with memory in bytes.

    >>> parse_tres("cpu=2,mem=1K,gres/gpu:a100=1")
    {'cpu': 2.0, 'mem': 1024.0, 'gres/gpu:a100': 1.0}
    """
    pairs = (item.strip().rpartition("=") for item in text.split(","))
    return {
        name.lower(): amount(value, MEBIBYTE if name.lower() == "mem" else 1.0)
        for name, _, value in pairs
        if name.lower().startswith(("cpu", "mem", "node", "gres/", "license/", "bb/"))
    }


def gpus_in(tres: Mapping[str, float]) -> tuple[float, str]:
    """The count and the types. Slurm lists typed GPUs twice, if it tracks both."""
    typed = {name[9:]: count for name, count in tres.items() if name.startswith("gres/gpu:")}
    return tres.get("gres/gpu") or sum(typed.values()), "|".join(typed)


@lru_cache(maxsize=2**10)
def gpus_in_gres(text: str) -> tuple[float, str]:
    """The count and the types.

    >>> gpus_in_gres("gpu:v100:2(IDX:0,1),mic:1"), gpus_in_gres("gpu"), gpus_in_gres("gpu:4")
    ((2.0, 'v100'), (1.0, ''), (4.0, ''))
    """
    items = re.sub(r"\([^()]*\)", "", text).split(",")
    found = [match for item in items if (match := _GRES.fullmatch(item.strip()))]
    return sum(float(m[2] or 1) for m in found), "|".join(m[1].lower() for m in found if m[1])


def other_resources(tres: Mapping[str, float]) -> dict[str, float]:
    """Fields for `extra`. A licence or a burst buffer goes by its own name, as a pool does."""
    return {
        name if name.startswith("gres/") else name.partition("/")[2]: count
        for name, count in tres.items()
        if count and "/" in name and not name.startswith("gres/gpu")
    }


def unasked_pools(given: Mapping[str, float], asked: Mapping[str, float]) -> dict[str, str]:
    """A field for `extra` that tells licences and burst buffers from columns, if ReqTRES does not.

    >>> unasked_pools({"cpu": 1, "license/ansys": 2, "license/mat": 1}, {"license/mat": 1})
    {'allocated_pools': 'license/ansys=2'}
    """
    pools = [
        f"{name}={count:.0f}"
        for name, count in given.items()
        if count and name.startswith(("license/", "bb/")) and name not in asked
    ]
    return {ALLOCATED_POOLS: ",".join(pools)} if pools else {}


def requested_memory(text: str, nodes: float, cpus: float) -> tuple[float, str]:
    """The bytes of a whole job from `ReqMem`, and what they were asked per.

    Before Slurm 21.08 it ends with `c` for each CPU or `n` for each node. Since, it is the total.

    >>> requested_memory("2Kc", 2, 8), requested_memory("2Kn", 2, 8), requested_memory("2K", 2, 8)
    ((16384.0, 'cpu'), (4096.0, 'node'), (2048.0, ''))
    """
    per, times = {"c": ("cpu", cpus), "n": ("node", nodes)}.get(text[-1:].lower(), ("", 1))
    number = text[:-1] if per else text.removesuffix("?")
    return amount(number, MEBIBYTE) * times if number else 0.0, per


def memory_option(command: str) -> str:
    """`cpu` or `node`, if a `SubmitLine` asks for memory."""
    option = _MEMORY_OPTION.search(command.partition("--wrap")[0])
    return "" if not option else "cpu" if option[1] else "node"
