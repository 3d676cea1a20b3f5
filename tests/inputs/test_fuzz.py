"""Damaged input is accepted or refused, and never ends in a traceback."""

import os

import pytest

from tests.inputs.fuzz import SLOW_TARGETS, TARGETS, attempt, search
from tests.inputs.readers import READERS

SECONDS = float(os.environ.get("NOCTULE_FUZZ_SECONDS", 0))


@pytest.mark.parametrize("name", TARGETS)
def test_a_few_seeds(name, tmp_path):
    seeds = range(60 if name in [reader.name for reader in READERS] else 15)
    accepted = [attempt(name, seed, tmp_path) for seed in seeds]
    assert any(accepted), "the sample itself is refused, so the damage tests nothing"


if SECONDS:

    @pytest.mark.parametrize("name", TARGETS | SLOW_TARGETS)
    def test_search(name, tmp_path):
        assert search(name, SECONDS, tmp_path) == []
