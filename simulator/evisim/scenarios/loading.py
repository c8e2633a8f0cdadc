"""Reading a scenario, and telling its author what is wrong with it."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evinet.errors import EvinetError
from evisim.scenarios.schema import VERSION, Mistake, Scenario

MAX_BYTES = 1_000_000

_PLAIN_WORDS = {
    "missing": "this key is required",
    "list_type": "should be a list, written [a, b] or as [[double-bracket]] tables",
    "model_type": "should be a table of keys and values",
    "dict_type": "should be a table of keys and values",
    "int_type": "should be a whole number",
    "string_type": "should be text in quotes",
    "date_type": "should be a date without quotes, such as 2026-01-01",
    "path_type": "should be a file's path in quotes",
    "too_short": "should hold at least one entry",
}


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_scenario(source: str | Path) -> Scenario:
    """Load a TOML file, or a built-in scenario by its name."""
    path = Path(source) if Path(source).is_file() else built_in().get(str(source), Path(source))
    if not path.is_file():
        raise EvinetError(f"{source}: no such file; the built-in scenarios are {', '.join(built_in())}")
    if path.stat().st_size > MAX_BYTES:
        raise EvinetError(f"{source}: a scenario may have at most {MAX_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EvinetError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    return parse_scenario(text, str(source), path.parent)


def parse_scenario(text: str, name: str = "scenario", folder: Path = Path()) -> Scenario:
    """Read a scenario from TOML text. The paths of logs start at `folder`."""
    try:
        given = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise EvinetError(f"{name}: not valid TOML: {error}") from None
    if "version" not in given:
        raise EvinetError(f"{name}: version is missing; begin the file with version = {VERSION}")
    if given["version"] != VERSION:
        raise EvinetError(
            f"{name}: version = {_as_text(given['version'])}: this evinet reads only version = {VERSION}"
        )
    with explained(name, given):
        scenario = Scenario.model_validate(given)
    transformers = [t.model_copy(update={"log": t.log and folder / t.log}) for t in scenario.transformers]
    return scenario.model_copy(update={"transformers": transformers})


@contextmanager
def explained(name: str, given: dict[str, Any]) -> Iterator[None]:
    """Turn a failed check of `given` into one line that names the key, the value and what is allowed."""
    try:
        yield
    except Mistake as mistake:
        raise EvinetError(f"{name}: {_locate(given, mistake.path)}{mistake}") from None
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = error.get("ctx", {}).get("error")
        allowed = cause or _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Input ")
        place = _locate(given, (*error["loc"], *getattr(cause, "path", ())))
        raise EvinetError(f"{name}: {place}{allowed}") from None


def _locate(given: Any, path: tuple[str | int, ...]) -> str:
    """Spell `path` and the value there. Entries of a list are counted from 1."""
    key = ""
    for step in path:
        key += f"[{step + 1}]" if isinstance(step, int) else f".{step}"
        given = given[step] if isinstance(step, int) or step in given else None
    value = "" if given is None else f" = {_as_text(given)}"
    return f"{key[1:]}{value}: ".replace("\n", " ") if key else ""


def _as_text(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."
