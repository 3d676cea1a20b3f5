"""The two kinds of series, which differ only in their names and units."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Kind(NamedTuple):
    """
    Attributes:
        name: Of its setting, its table and its attribute of the cluster.
        column: That of its values in the run's table.
        total, mean: The names of its figures. Those of the work have `work_` before them.
        joules: The energy that one value is for.
        headers: The usual names of its column, best first.
        hint: A pattern that other names of it match.
        units: A pattern in the header -> the factor to our unit. The first that matches counts.
    """

    name: str
    label: str
    unit: str
    column: str
    total: str
    mean: str
    joules: float
    headers: Sequence[str]
    hint: str
    units: Mapping[str, float]


_PER = r"[^/]*?(?:/|per|_| )\s*"
INTENSITY = Kind(
    *("carbon", "Carbon intensity", "g/kWh", "grams_per_kwh"),
    *("carbon_grams", "carbon_intensity", 3.6e6),
    headers=("carbon intensity", "intensity", "actual", "carbon", "value"),
    hint="intensity|co2|co₂|moer|^carbon(?!.free)",
    units={
        rf"(?<![a-z])lbs?{_PER}mwh": 0.45359237,
        rf"(?<![a-z])lbs?{_PER}kwh": 453.59237,
        rf"(?<![a-z])kg{_PER}kwh|(?<![a-z])(?:t|tons?|tonnes?)(?:co|\b|_){_PER}?mwh": 1000.0,
        rf"(?<![a-z])g(?:co|\b|_){_PER}?mwh": 0.001,
    },
)
PRICES = Kind(
    *("price", "Price", "per MWh", "price_per_mwh"),
    *("energy_cost", "energy_price", 3.6e9),
    headers=("price", "day-ahead price", "value"),
    hint="price|preis|prix|lmp|[mk]wh",
    units={rf"(?<![a-z])(?:c|ct|cents?|p|pence|¢)(?![a-z]){_PER}kwh": 10.0, "kwh": 1000.0},
)
KINDS = (INTENSITY, PRICES)
