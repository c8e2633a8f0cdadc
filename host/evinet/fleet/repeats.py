"""Telling an imported reading that is new from one that is stored already, or that corrects a stored one."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evinet.store.imports import Imported
from evinet.store.readings import ReadingKey

_DAY_MS = 86_400_000


def sort_out(
    offered: Sequence[Imported], stored: Sequence[Imported]
) -> tuple[list[Imported], set[ReadingKey]]:
    """Those of one asset's readings that are new, and the stored ones that they replace."""
    unmatched = Counter(map(_content, stored))
    new = []
    for each in offered:
        unmatched[content := _content(each)] -= 1
        if unmatched[content] < 0:
            new.append(each)
    repeated = set(map(_content, offered))
    corrected = {identity for each in new for identity in _identities_corrected_by(each)}
    replaceable = (each for each in stored if not each.replaced and _content(each) not in repeated)
    return new, {each.key for each in replaceable if each.key and _identity(each) in corrected}


def _content(each: Imported) -> tuple[object, ...]:
    reading = each.reading
    return reading.dated and reading.time_ms, each.sample, frozenset(reading.values.items())


def _identity(stored: Imported) -> tuple[object, ...] | None:
    """What a later reading must share with a stored one to replace it. None if nothing can."""
    reading, day = stored.reading, stored.reading.time_ms // _DAY_MS
    if not reading.dated:
        return "undated", stored.sample or frozenset(reading.values.items())
    if stored.sample:
        return "numbered", day, stored.sample
    return None if reading.values else ("unreadable", day)


def _identities_corrected_by(new: Imported) -> Iterator[tuple[object, ...]]:
    reading, day = new.reading, new.reading.time_ms // _DAY_MS
    if reading.dated and reading.values:
        yield "undated", new.sample or frozenset(reading.values.items())
        yield "unreadable", day
        yield "numbered", day, new.sample
