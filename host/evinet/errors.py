"""The errors that users are meant to read."""

from importlib import import_module
from types import ModuleType


class EvinetError(ValueError):
    """Bad input or a failed operation, told in one line. The command line prints it without a traceback."""


class MissingExtraError(EvinetError, ImportError):
    """A library is needed that the plain install leaves out."""


def import_extra(module: str, extra: str | None = None) -> ModuleType:
    """Import a library that comes with one of evinet's extras, which by default has the library's name."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        command = f'pip install ".[{extra or module}]"'
        raise MissingExtraError(f"{module} is not installed; in evinet's folder, run: {command}") from None
