"""What is wrong with a computer's nodes now. Each trouble is logged when it begins and when it ends."""

import logging
import re
from collections import Counter
from typing import Literal

log = logging.getLogger(__name__)

Kind = Literal["program", "spool", "link", "answer", "monitor"]

# The gravest first.
_ALL_WELL: dict[Kind, str] = {
    "program": "every node runs again",
    "spool": "the spools can be written again",
    "link": "connected to the broker again",
    "answer": "the aggregator answers again",
    "monitor": "every monitor is read again",
}


class Troubles:
    """One thread calls `note`. Any may read `summary`."""

    def __init__(self) -> None:
        self.summary: str | None = None
        self._texts: dict[Kind, dict[str, str]] = {kind: {} for kind in _ALL_WELL}  # by node
        self._sufferers: Counter[str] = Counter()  # by the gist of a text

    def has(self, kind: Kind, node: str) -> bool:
        return node in self._texts[kind]

    def note(self, kind: Kind, node: str, text: str | None) -> None:
        """Say what trouble of this kind a node has now, if any. A text that many share is logged once."""
        texts = self._texts[kind]
        before = texts.get(node)
        if text == before:
            return
        if text:
            texts[node] = text
            if not self._sufferers[_gist(text)]:
                log.error("%s", text)
            self._sufferers[_gist(text)] += 1
        else:
            del texts[node]
            if kind == "monitor":
                log.warning("node %s reads its monitor again", node)
            elif not texts:
                log.warning("%s", _ALL_WELL[kind])
        if before:
            self._sufferers -= Counter([_gist(before)])
        self.summary = "; ".join(map(_first_of, filter(None, self._texts.values()))) or None


def _first_of(texts: dict[str, str]) -> str:
    others = len(texts) - 1
    return next(iter(texts.values())) + f" (and {others:,} more node{'s' * (others > 1)})" * bool(others)


def _gist(text: str) -> str:
    """Without the value that a wrong register gave, which differs at each reading."""
    return re.sub(r"\S+ is not a valid value", "", text)
