"""Fixtures that start the real product."""

import pytest

from tests.support.stack import Stack


@pytest.fixture(scope="session")
def stack():
    """One `edgeweb up` with a board of each kind. Tests that stop or kill any of it start a Stack of their own."""
    with Stack(boards=["arm64:linux", "SM8650:android"]) as running:
        yield running
