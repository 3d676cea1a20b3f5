"""Pools that belong to no node, such as licences or the bytes of a burst buffer."""

from collections.abc import Mapping
from typing import Any

from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.model.needs import RESOURCES
from noctule.model.units import parse_bytes
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.settings import Setting, non_negative

_TAKEN = (*RESOURCES, "nodes", "power")


def amount(value: Any) -> float:
    """A number, or a size such as 2TB."""
    try:
        return non_negative(value)
    except ValueError:
        return parse_bytes(value)


def _pools(value: Any) -> dict[str, float]:
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        texts = value if isinstance(value, list | tuple) else [value]
        pairs = [tuple(pair.split("=")) for text in texts for pair in str(text).split(",")]
    if any(len(pair) != 2 or not str(pair[0]).strip() for pair in pairs):
        raise ValueError(f"write {value!r} as NAME=AMOUNT, with commas between several")
    pools = {str(name).strip(): amount(size) for name, size in pairs}
    if len(pools) < len(pairs):
        raise ValueError("a pool is named twice; give each one amount")
    for name in pools:
        if name.lower() in _TAKEN:
            raise ValueError(f"{name} is a resource of the machine; give the pool another name")
    return pools


# fmt: off
POOL: Setting[dict[str, float] | None] = Setting(
    "pool", _pools, None, "A pool. A job's need is its column or field of that name.",
    "NAME=AMOUNT,...", join=",".join)
# fmt: on

FEATURE = Feature(
    "Pools",
    [POOL],
    transform=Late(f"{__name__}.setup", "state_needs"),
    install={Stage.USERS: Late(f"{__name__}.setup", "install")},
    metrics={"pool_utilization": Metric("Utilization of the pool", "share")},
)
