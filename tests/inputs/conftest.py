import pytest


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """One folder for hundreds of tests, each of which takes less time than making its own."""
    return tmp_path_factory.mktemp("inputs")
