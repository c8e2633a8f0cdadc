import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evinet.cli.output import Format, FormatOption, print_json_lines, print_table, remark
from evinet.errors import EvinetError

if TYPE_CHECKING:
    from evinet.boards.probing import Probe

app = typer.Typer()


@app.command()
def probe(
    what: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TYPE KEY=VALUE... | FILE.toml",
            help="A monitor, such as `opt100 address=192.168.1.50`, or a plant file or a node's settings.",
        ),
    ] = None,
    sensor: Annotated[str | None, typer.Option(help="A monitor, as `evinet flash` takes it.")] = None,
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this node of a plant file; repeatable.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Read a Modbus monitor once, and show each channel beside its raw registers. Nothing is stored."""
    import asyncio

    from evinet.boards import probing

    if bool(what) == bool(sensor):
        raise EvinetError("name one monitor, as in `evinet probe opt100 address=192.168.1.50`, or one file")
    devices = _devices(what or [sensor or ""], node or [])

    async def read_all() -> list["Probe"]:
        return await asyncio.gather(*(probing.probe(entry) for _, entry in devices))

    problems = []
    for (name, entry), found in zip(devices, asyncio.run(read_all()), strict=True):
        device = probing.describe_device(entry)
        if output is Format.json:
            print_json_lines({"node": name, "device": device} | each._asdict() for each in found.values)
        elif any(each.words for each in found.values):
            _print(found, f"{name}: {device}" if name else f"Read {device}")
        if found.problem:
            problems.append(f"{name}: {found.problem}" if name else found.problem)
    for problem in problems[:-1]:
        remark(f"error: {problem}")
    if problems:
        raise EvinetError(problems[-1])


def _devices(words: list[str], wanted: list[str]) -> list[tuple[str | None, dict[str, Any]]]:
    """Each Modbus device to read, with the name of its node if it comes from a plant file."""
    from evinet.boards.sensors import node_entries, parse_sensor
    from evinet.boards.settings import load_settings
    from evinet.polling.plant import plant_from, read_plant_file

    path = Path(words[0]) if len(words) == 1 and "=" not in words[0] and "." in words[0] else None
    content = read_plant_file(path) if path else {}
    devices: list[tuple[str | None, dict[str, Any]]] = []
    if path and "nodes" in content:
        plant = plant_from(path, content)
        if unknown := [name for name in wanted if name not in plant.tables]:
            raise EvinetError(f"{path} has no node {unknown[0]!r}")
        for name in plant.tables:
            if not wanted or name in wanted:
                devices += [(name, entry) for entry in plant.settings(name, ())["sensors"]]
    elif wanted:
        raise EvinetError("--node chooses among the [[nodes]] of a plant file")
    else:
        given = None if path else [parse_sensor(words[0] if len(words) == 1 else shlex.join(words))]
        sensors = load_settings(path, {"sensors": given}).sensors
        devices = [(None, entry) for entry in node_entries(sensors, None, (), on_computer=True)]
    devices = [(name, entry) for name, entry in devices if entry["driver"] == "modbus"]
    if not devices:
        raise EvinetError(f"{words[0]} names no Modbus device")
    return devices


def _print(found: "Probe", title: str) -> None:
    from evinet.channels import channel

    def in_hex(words: list[int] | None) -> str:
        return " ".join(f"{word:04X}" for word in words) if words else "-"

    rows = [
        (
            channel(each.channel).label,
            "-" if each.value is None else f"{each.value:.7g}",
            channel(each.channel).unit,
            each.register,
            in_hex(each.words),
            each.problem or ("at the top of its range" if each.saturated else ""),
        )
        for each in found.values
    ]
    rows += [("Status", "", "", address, in_hex(words), "") for address, words in found.status.items()]
    if found.low_word_first is not None:
        title += f", {'low' if found.low_word_first else 'high'} word first"
    print_table(("Channel", "Value", "Unit", "Register", "Raw (hex)", "Note"), rows, title)
