"""The example request of each endpoint, as a command for curl."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

_NAMES = {"site": "north", "name": "T1"}


def request_of(route: str, operation: Mapping[str, Any]) -> dict[str, Any]:
    """The `endpoints.example` of an operation in the OpenAPI description, or else its bare route."""
    path = re.sub(r"{(\w+)}", lambda found: _NAMES.get(found[1], found[1].upper()), route)
    return {"path": path, "json": None, "form": None, **operation.get("x-example", {})}


def curl_command(
    server: str, method: str, route: str, operation: Mapping[str, Any], needs_login: bool
) -> str:
    example = request_of(route, operation)
    has_body = example["json"] is not None or example["form"]
    verb = "" if method == ("post" if has_body else "get") else f"-X {method.upper()} "
    lines = [f"curl {verb}{shlex.quote(server + example['path'])}"]
    if needs_login:
        lines.append('-H "Authorization: Bearer $TOKEN"')
    if example["json"] is not None:
        lines += ["-H 'Content-Type: application/json'", f"-d {shlex.quote(json.dumps(example['json']))}"]
    if example["form"]:
        lines.append(
            " ".join(f"-F {shlex.quote(f'{key}={value}')}" for key, value in example["form"].items())
        )
    return " \\\n  ".join(lines)
