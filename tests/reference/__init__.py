"""Makes docs/reference.md from the code: python -m tests.reference"""

from tests.reference import commands, http_api, json_keys, library, settings
from tests.support.manual import DOCS

PAGE = DOCS / "reference.md"

_TOP = """# Reference

[Commands](#commands) · [Site settings](#site-settings) · [Board settings](#board-settings) ·
[Sensors](#sensors) · [Plant files](#plant-files) · [Scenarios](#scenarios) · [Channels](#channels) ·
[JSON](#json) · [The HTTP API](#the-http-api) · [Python](#python)

`python -m tests.reference` makes this page from the code, so change the code and not the page."""


def page_text() -> str:
    parts = commands, settings, json_keys, http_api, library
    paragraphs = [_TOP, *(paragraph for part in parts for paragraph in part.paragraphs())]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
