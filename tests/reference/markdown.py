"""The little Markdown that the reference needs."""

import re


def table(header, rows):
    """Nothing, if there are no rows."""
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(header) + " |", "|---" * len(header) + "|", *lines]) if lines else ""


def _cell(text):
    return prose(text).replace("|", r"\|")


def prose(text):
    """One line, in which no `<` outside code can start a tag."""
    line = " ".join((text or "").split())
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", line)


def code(names):
    return ", ".join(f"`{name}`" for name in names)
