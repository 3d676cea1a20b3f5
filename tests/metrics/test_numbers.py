import random

import pytest

from noctule.metrics.numbers import format_value, format_values, with_interval

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}


def test_a_row_has_one_unit_and_reads_back_to_three_digits():
    draw = random.Random(0)
    for _ in range(500):
        values = [10 ** draw.uniform(0, 7) for _ in range(3)]
        numbers, units = zip(*(text.split() for text in format_values(values, "s")), strict=True)
        assert len(set(units)) == 1
        for text, value in zip(numbers, values, strict=True):
            assert float(text.replace(",", "")) * SECONDS[units[0]] == pytest.approx(
                float(f"{value / SECONDS[units[0]]:.2e}") * SECONDS[units[0]]
            )


@pytest.mark.parametrize(
    ("values", "unit", "texts"),
    [
        ([28481, 3], "", ["28,481", "3"]),
        ([28481.0, float("nan")], "count", ["28,481", "no value"]),
        ([9.996, 0.0, -0.012345], "", ["10.0", "0", "-0.0123"]),
        ([0.99996, 1.0], "share", ["99.996%", "100.00%"]),
        ([2.5e9, 7.5e8], "J", ["2,500 MJ", "750 MJ"]),
        ([12.345, float("inf"), True, "text"], "EUR", ["12.3 EUR", "inf", "True", "text"]),
    ],
)
def test_rows(values, unit, texts):
    assert format_values(values, unit) == texts


def test_rounding_hides_neither_a_shortfall_nor_an_interval():
    assert format_value(0.9996, "share") == "99.96%"
    assert with_interval(-0.00123, 0.5, sign=True) == "\N{MINUS SIGN}0.00 ± 0.50"
    assert with_interval(1000.123, 0.04) == "1,000.12 ± 0.04"
