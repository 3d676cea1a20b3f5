"""Cells of a table that hold a number with a unit."""

from string import ascii_letters

from noctule.formats.tables import Row
from noctule.model.units import parse_bytes


def bytes_in(row: Row, column: str) -> float:
    """A number in the header's unit, or a quantity with its own."""
    number, unit = number_and_unit(row, column)
    try:
        amount = number * parse_bytes("1" + (unit or row.table.unit(column)))
    except ValueError:
        raise row.error(column, "has no known unit; write it as 100MB or 1.2GiB/s") from None
    if amount < 0:
        raise row.error(column, "is negative; give 0 or more")
    return amount


def number_and_unit(row: Row, column: str) -> tuple[float, str]:
    """The number in a cell, and the unit after it."""
    text = row.text(column)
    digits = text.rstrip(ascii_letters + "/%")
    if digits == text or not digits:
        return row.number(column), ""
    unit = text[len(digits) :]
    return row.number_without(column, unit), unit
