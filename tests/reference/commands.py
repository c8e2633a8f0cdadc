"""Every command with its arguments and options, as its `--help` has them."""

from collections import Counter
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer.main

from evinet.cli import build_app
from tests.reference.markdown import code, prose, table

_HEADER = ("Option", "Default", "Meaning")
_SHARED_BY = 3  # an option that is the same in this many commands is described once


@cache
def commands():
    """Each command, such as "nodes revoke", in the order of the help."""

    def under(group, prefix):
        for name, command in group.commands.items():
            if not command.hidden:
                yield prefix + name, command
                if hasattr(command, "commands"):
                    yield from under(command, f"{prefix}{name} ")

    return dict(under(typer.main.get_command(build_app()), ""))


def option_help(command):
    """The help of each of a command's options, by its flag."""
    return {flag: option.help for option in commands()[command].params for flag in option.opts}


def paragraphs():
    rows = {name: list(_rows(command)) for name, command in commands().items()}
    counts = Counter(row for each in rows.values() for row in each if row[0].startswith("`--"))
    commonest = {_flag(row): row for row, count in reversed(counts.most_common()) if count >= _SHARED_BY}
    shared = sorted(commonest.values())
    yield "## Commands"
    yield " · ".join(f"[{name}](#evinet-{name})" for name in rows if " " not in name)
    yield "With `--format json` a command prints JSON Lines, and says all else on standard error."
    yield "### Shared options"
    yield table(_HEADER, shared)
    for name, command in commands().items():
        yield f"{'####' if ' ' in name else '###'} evinet {name}"
        yield from map(prose, (command.help or "").split("\n\n"))
        yield table(_HEADER, [row for row in rows[name] if row not in shared])
        if flags := [_flag(row) for row in rows[name] if row in shared]:
            yield f"[Shared options](#shared-options): {code(flags)}."


def _flag(row):
    return row[0].strip("`").split()[0].rstrip("`,")


def _rows(command):
    types = get_type_hints(command.callback) if command.callback else {}
    for parameter in command.params:
        if not parameter.hidden:
            meaning = [parameter.help or ""]
            if parameter.multiple and "epeat" not in meaning[0]:
                meaning.append("Repeatable.")
            if parameter.envvar:
                meaning.append(f"Or set `{parameter.envvar}`.")
            yield _usage(parameter, types.get(parameter.name)), _default(parameter), " ".join(meaning)


def _usage(parameter, annotation):
    value = parameter.metavar or "|".join(_choices(annotation))
    if parameter.param_type_name == "argument":
        return f"`{value or parameter.name.upper()}`"
    if parameter.is_flag:
        return code([*parameter.opts, *parameter.secondary_opts])
    kinds = {annotation, *get_args(annotation)}
    value = value or ("PATH" if kinds & {Path, list[Path]} else "N" if kinds & {int, float} else "TEXT")
    return code(f"{flag} {value}" for flag in parameter.opts)


def _choices(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [str(each.value) for each in annotation]
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _default(parameter):
    default = parameter.default
    if parameter.required:
        return "required"
    if isinstance(default, bool):
        return "on" if default else ""
    if default is None or default in ("", (), []):
        return ""
    return f"{default:g}" if isinstance(default, float) else str(getattr(default, "value", default))
