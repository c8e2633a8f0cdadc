"""Telling an imported reading that is new from one that is stored already, or that corrects a stored one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from evinet.store.imports import Imported
from evinet.store.readings import ReadingKey

_DAY_MS = 86_400_000


def new_and_replaced(
    offered: Sequence[Imported], stored: Sequence[Imported]
) -> tuple[list[Imported], set[ReadingKey]]:
    """Those of one asset's readings that are new, and the stored ones that they replace."""
    unmatched, repeated, new = Counter(map(_content, stored)), set(), []
    for each in offered:
        if (content := _content(each)) in unmatched:
            repeated.add(content)
        if unmatched[content]:
            unmatched[content] -= 1
        else:
            new.append(each)
    replaceable = defaultdict(list)
    for old in stored:
        if not old.replaced and (identity := _identity(old)) and _content(old) not in repeated:
            replaceable[identity].append(old)
    return new, {
        old.key
        for each in new
        for identity in _identities_corrected_by(each)
        for old in replaceable.get(identity, ())
        if old.key and _may_replace(each, old)
    }


def _may_replace(new: Imported, old: Imported) -> bool:
    """Without a sample number, only the values tell a correction from another sample of that day."""
    return bool(old.sample) or old.reading.values.items() <= new.reading.values.items()


def _content(each: Imported) -> tuple[object, ...]:
    reading = each.reading
    return reading.dated and reading.time_ms, each.sample, each.is_partial, _values(each)


def _values(each: Imported) -> tuple[object, ...]:
    """Each channel followed by its value. A set of pairs would take six times the memory."""
    return tuple(chain.from_iterable(sorted(each.reading.values.items())))


def _identity(stored: Imported) -> tuple[object, ...]:
    """What a later reading must share with a stored one to replace it. Empty if nothing can."""
    reading, day = stored.reading, stored.reading.time_ms // _DAY_MS
    if not reading.dated:
        return "undated", stored.sample or _values(stored)
    if stored.sample:
        return "numbered", day, stored.sample
    return ("unreadable", day) if stored.is_partial or not reading.values else ()


def _identities_corrected_by(new: Imported) -> Iterator[tuple[object, ...]]:
    reading, day = new.reading, new.reading.time_ms // _DAY_MS
    if reading.dated and reading.values:
        yield "undated", new.sample or _values(new)
        yield "unreadable", day
        yield "numbered", day, new.sample
