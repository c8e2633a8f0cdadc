"""A plant file: the monitors that one computer reads, each as a node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evinet.boards.probing import describe_device
from evinet.boards.settings import PolledNode, polled_settings
from evinet.boards.toml_files import read_toml
from evinet.errors import EvinetError
from evinet.site.names import check_asset_name, check_name

MAX_NODES = 2000
_MAX_BYTES = 4 << 20


@dataclass(frozen=True)
class Plant:
    """The [[nodes]] tables of a file, by node. The rest of a table is checked once its model is known."""

    path: Path
    tables: Mapping[str, Mapping[str, Any]]

    def asset(self, node: str) -> str:
        """The id or display name that the file gives."""
        return check_asset_name(self.tables[node]["asset"])

    def settings(self, node: str, features: Sequence[str]) -> dict[str, Any]:
        """The firmware's settings for a node whose model reads `features`."""
        try:
            return polled_settings(self.tables[node], features, self.path.parent)
        except EvinetError as error:
            raise EvinetError(f"{self.path}: {error}") from None


def read_plant(path: Path) -> Plant:
    return plant_from(path, read_plant_file(path))


def read_plant_file(path: Path) -> dict[str, Any]:
    return read_toml(path, _MAX_BYTES)


def plant_from(path: Path, content: Mapping[str, Any]) -> Plant:
    """Check the `content` of the file at `path`."""
    try:
        return Plant(path, _tables_by_node(content))
    except EvinetError as error:
        raise EvinetError(f"{path}: {error}") from None


def _tables_by_node(content: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    for key in content:
        if key == "sensors":
            raise EvinetError("write each sensor under [[nodes.sensors]], below its node")
        if key in PolledNode.model_fields and not isinstance(content[key], dict | list):
            raise EvinetError(f"{key} belongs to a node; write it below that node's [[nodes]]")
        if key not in ("version", "nodes"):
            raise EvinetError(f"{key!r:.40} is not a setting; begin each node with [[nodes]]")
    tables = content.get("nodes")
    if not tables:
        raise EvinetError("it lists no node; begin each with [[nodes]]")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise EvinetError("write each node under [[nodes]], in double brackets")
    if len(tables) > MAX_NODES:
        raise EvinetError(f"a plant file has at most {MAX_NODES:,} nodes; share them among gateways")
    by_node: dict[str, Mapping[str, Any]] = {}
    numbers: dict[str, int] = {}  # by name in lower case, since a node's folder is named after it
    for number, table in enumerate(tables, 1):
        name = table.get("node")
        where = f"node {name:.60}" if isinstance(name, str) and name else f"[[nodes]] number {number}"
        try:
            _check_names(table)
            if (first := numbers.setdefault(table["node"].lower(), number)) != number:
                raise EvinetError(f"[[nodes]] number {first} and number {number} have this name; change one")
        except EvinetError as error:
            raise EvinetError(f"{where}: {error}") from None
        by_node[table["node"]] = table
    return by_node


def _check_names(table: Mapping[str, Any]) -> None:
    for key in table:
        if key not in PolledNode.model_fields:
            raise EvinetError(
                f"{key:.40} is not a setting of a node; use {', '.join(PolledNode.model_fields)},"
                " and write a monitor's keys under [[nodes.sensors]]"
            )
    for key in ("node", "asset"):
        if not isinstance(table.get(key), str):
            raise EvinetError(f"{key} must be text in quotes" if key in table else f"{key} is missing")
    check_name("node", table["node"])
    check_asset_name(table["asset"])


def shared_monitors(settings: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """A line for each monitor whose same registers several nodes read, as after a careless copy."""
    readers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in settings:
        for entry in node["sensors"]:
            if entry["driver"] == "modbus":
                readers[describe_device(entry), str(entry["requests"])].append(node["node"])
    for (device, _), nodes in readers.items():
        if len(nodes) > 1:
            yield f"nodes {few_of(nodes)} read the same registers of {device}; check the address and unit"


def few_of(names: Sequence[str], most: int = 3) -> str:
    """Such as "m1, m2, m3 and 40 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
