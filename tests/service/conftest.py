import os
from contextlib import ExitStack

import pytest
from service.rig import find_program, flight


@pytest.fixture(scope="session")
def need():
    """Gives a program's path. Without it a test skips, except in CI, where it fails."""

    def path_of(name):
        if path := find_program(name):
            return path
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see .ci/run")

    return path_of


@pytest.fixture
def start():
    """Starts a part of the rig, and stops it after the test."""
    with ExitStack() as parts:
        yield parts.enter_context


@pytest.fixture(scope="session")
def sky():
    return flight([[]] * 10)


@pytest.fixture(scope="session")
def hovering():
    """A drone that stays three quarters of the way across the frame, and halfway down."""
    return flight([[(0.75, 0.5)]] * 10)
