"""Fixtures that start the real product."""

import pytest

from tests.support import models
from tests.support.stack import Stack


@pytest.fixture(scope="session")
def stack():
    """One `edgeweb up` with a board of each kind. Tests that stop or kill any of it start a Stack of their own."""
    with Stack(boards=["arm64:linux", "SM8650:android"]) as running:
        yield running


@pytest.fixture
def idle_stack():
    """A Stack that has not been started: a home of its own on which to run commands, or to start."""
    unstarted = Stack()
    yield unstarted
    unstarted.close()


@pytest.fixture(scope="session")
def cnn(tmp_path_factory):
    """The path of `small_cnn`."""
    return models.small_cnn(tmp_path_factory.mktemp("models") / "cnn.onnx")
