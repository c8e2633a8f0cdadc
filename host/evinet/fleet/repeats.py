"""Telling an imported reading that is new from one that is stored already, or that corrects a stored one."""

from collections import Counter, defaultdict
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
    corrections = defaultdict(list)
    for each in new:
        for identity in _identities_corrected_by(each):
            corrections[identity].append(each)
    replaceable = (each for each in stored if not each.replaced and _content(each) not in repeated)
    return new, {
        old.key
        for old in replaceable
        if old.key and any(_may_replace(each, old) for each in corrections.get(_identity(old), ()))
    }


def _may_replace(new: Imported, old: Imported) -> bool:
    """Without a sample number, only the values tell a correction from another sample of that day."""
    return bool(old.sample) or old.reading.values.items() <= new.reading.values.items()


def _content(each: Imported) -> tuple[object, ...]:
    reading = each.reading
    return reading.dated and reading.time_ms, each.sample, frozenset(reading.values.items()), each.is_partial


def _identity(stored: Imported) -> tuple[object, ...]:
    """What a later reading must share with a stored one to replace it. Empty if nothing can."""
    reading, day = stored.reading, stored.reading.time_ms // _DAY_MS
    if not reading.dated:
        return "undated", stored.sample or frozenset(reading.values.items())
    if stored.sample:
        return "numbered", day, stored.sample
    return ("unreadable", day) if stored.is_partial or not reading.values else ()


def _identities_corrected_by(new: Imported) -> Iterator[tuple[object, ...]]:
    reading, day = new.reading, new.reading.time_ms // _DAY_MS
    if reading.dated and reading.values:
        yield "undated", new.sample or frozenset(reading.values.items())
        yield "unreadable", day
        yield "numbered", day, new.sample
