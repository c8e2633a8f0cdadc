"""What a test does when a tool or the real gas data is absent."""

import os

import pytest

from evinet.errors import EvinetError
from evisim.programs import find_program


def missing(reason):
    """Skip the test and give the reason. In CI, which must run every test, fail it."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of MicroPython, or of one of Mosquitto's or PostgreSQL's programs."""
    try:
        return find_program(name)
    except EvinetError as error:
        missing(str(error))
