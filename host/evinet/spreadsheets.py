"""Keeping users' text as text in a CSV file that a spreadsheet will open."""

import re

# What a spreadsheet would run on opening a CSV file. A dash or a signed number alone is harmless.
_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?![-\d.,]*([eE][-+]?\d+)?\s*$)")


def defuse_formula(text: str) -> str:
    """The text for a CSV cell, with an apostrophe before it if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) else text
