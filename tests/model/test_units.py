"""An amount is read rightly or refused."""

import pytest

from noctule.model.units import parse_bytes, parse_quantity_in


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("10GB/s", 1e10),
        ("10Gb/s", 1.25e9),
        ("10Gbps", 1.25e9),
        ("10gbit/s", 1.25e9),
        ("8kbps", 1e3),
    ],
)
def test_bytes_and_bits(text, rate):
    assert parse_bytes(text) == rate


@pytest.mark.parametrize("text", ["10gb/s", "10 gbps", "200mb/s", "1gib/s", "5kb/s", "10GBPS"])
def test_a_rate_in_one_letter_case_is_refused(text):
    with pytest.raises(ValueError, match=r"bytes or bits; write \w+B/s or \w+bit/s"):
        parse_bytes(text)


def test_milliwatts_do_not_pass_for_megawatts():
    with pytest.raises(ValueError, match="milli or mega"):
        parse_quantity_in("500mW", "W")
