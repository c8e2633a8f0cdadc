"""Profiles: what one kind of Modbus device needs, as a TOML file. Each file here is a sensor type."""

from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from evinet.boards.toml_files import read_toml

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def profile(source: str | Path) -> dict[str, Any]:
    """The keys of a built-in profile, given by name, or of the user's own file."""
    return deepcopy(_built_in(source)) if source in BUILT_IN else _read(Path(source))


def _read(path: Path) -> dict[str, Any]:
    return {key: value for key, value in read_toml(path).items() if key != "version"}


@cache
def _built_in(name: str) -> dict[str, Any]:
    return _read(BUILT_IN[name])
