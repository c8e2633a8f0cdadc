"""The keys of every TOML file that users write, from the classes that check them, and the known channels."""

import json
from datetime import date
from enum import Enum
from math import isfinite
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from evinet.boards import sensors
from evinet.boards.settings import PolledNode
from evinet.boards.settings import Settings as BoardSettings
from evinet.channels import CHANNELS
from evinet.site.settings import Settings as SiteSettings
from evisim.scenarios.schema import Scenario
from tests.reference.commands import option_help
from tests.reference.markdown import code, table

_SENSORS = list(dict.fromkeys(sensors.TYPES.values()))


def paragraphs():
    yield "## Site settings"
    yield "`settings.toml` in a [site's](site.md) folder holds options of `serve`. The command line wins."
    yield from _tables(SiteSettings)
    yield "## Board settings"
    yield "The file of [`flash`](flashing.md) and `update`, of up to 64 KB. Paths start from its folder."
    yield from _tables(BoardSettings)
    yield "## Sensors"
    yield "Give each [sensor](sensors.md) as a `[[sensors]]` table, or as `--sensor 'TYPE key=value ...'`."
    for sensor in _SENSORS:
        yield f"### Type {', '.join(name for name, each in sensors.TYPES.items() if each is sensor)}"
        yield from _tables(sensor, leave_out="type")
    yield "## Plant files"
    yield "Each [monitor](monitors.md) is a `[[nodes]]` table, with [`[[nodes.sensors]]`](#sensors) under it."
    yield from _tables(PolledNode)
    yield "## Scenarios"
    yield "The file of [`simulate` and `plan`](simulator.md)."
    yield from _tables(Scenario)
    yield "## Channels"
    yield "A value outside its range counts as not measured. Any other name is a channel of your own."
    yield table(("Name", "Measures", "Unit", "Range"), map(_channel_row, CHANNELS.values()))


def _channel_row(known):
    valid = f"{known.low:,.10g} to {known.high:,.10g}" if isfinite(known.high) else "any"
    return code([known.name]), known.title, known.unit, valid


def _keys_of(model):
    """The (key, field, meaning) of each key. A site's settings mean what the options of `serve` do."""
    options = option_help("serve") if model is SiteSettings else {}
    for name, field in model.model_fields.items():
        yield field.alias or name, field, field.description or options.get("--" + name.replace("_", "-"), "")


def _inner_tables(annotation):
    """The classes of the tables that a key holds, except sensors, which have a section of their own."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [] if annotation in _SENSORS else [annotation]
    return [model for inner in get_args(annotation) for model in _inner_tables(inner)]


def _tables(model, leave_out="", prefix="", shown=None):
    """A table of the model's keys, and then one for each table within it."""
    shown = {} if shown is None else shown
    keys = [each for each in _keys_of(model) if each[0] != leave_out]
    rows = [(code([key]), _default(field), _allowed(field), meaning) for key, field, meaning in keys]
    yield table(("Key", "Default", "Allowed", "Meaning"), rows)
    for key, field, _ in keys:
        for inner in _inner_tables(field.annotation):
            path = prefix + key + ".NAME" * (get_origin(field.annotation) is dict)
            heading = f"`[[{path}]]`" if get_origin(field.annotation) is list else f"`[{path}]`"
            if inner in shown:
                yield f"{heading} has the keys of {shown[inner]}."
            else:
                shown[inner] = heading
                yield f"{heading}:"
                yield from _tables(inner, prefix=path + ".", shown=shown)


def _default(field):
    default = field.default
    if field.is_required():
        return "required"
    if isinstance(default, tuple) and len(set(default)) == 1:  # a range that holds one number
        default = default[0]
    if isinstance(default, bool) or (default and isinstance(default, str)):
        return code([json.dumps(default)])
    if isinstance(default, int | float):
        return f"{default:g}"
    return str(default) if isinstance(default, date) else ""


def _allowed(field):
    if choices := _choices(field.annotation):
        return code(choices)
    bounds = {
        name: getattr(rule, name)
        for rule in [*field.metadata, *_inner_rules(field.annotation)]
        for name in ("ge", "gt", "le", "max_length")
        if hasattr(rule, name)
    }
    if {"ge", "le"} <= bounds.keys():
        return f"{bounds['ge']:,} to {bounds['le']:,}"
    words = {"ge": "at least", "gt": "above", "le": "at most", "max_length": "up to"}
    return ", ".join(f"{words[name]} {bound:,}" for name, bound in bounds.items())


def _inner_rules(annotation):
    """The bounds inside a type such as `Annotated[int, Field(ge=0)] | None`."""
    annotated = (inner for inner in get_args(annotation) if hasattr(inner, "__metadata__"))
    rules = [rule for inner in annotated for rule in inner.__metadata__]
    return [bound for rule in rules for bound in getattr(rule, "metadata", [rule])]


def _choices(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [each.value for each in annotation]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]
