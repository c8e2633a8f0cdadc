"""Reading the small files that describe nodes: settings, profiles and certificates."""

import tomllib
from pathlib import Path
from typing import Any

from evinet.errors import EvinetError

VERSION = 1
MAX_FILE_BYTES = 65536


def read_small_file(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise EvinetError(f"{path} is too large: the limit is {max_bytes:,} bytes")
    return content


def read_toml(path: Path, max_bytes: int = MAX_FILE_BYTES) -> dict[str, Any]:
    """Read a TOML file whose `version`, if it has one, is this release's."""
    try:
        data = tomllib.loads(read_small_file(path, max_bytes).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise EvinetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvinetError(
            f"{path} is not valid TOML: {error}; each line is like key = 1 or key = 'text'"
        ) from None
    if str(data.get("version", VERSION)) != str(VERSION):
        raise EvinetError(f"{path} has version {data['version']!r}; this evinet reads version {VERSION}")
    return data
