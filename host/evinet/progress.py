"""How far a long job has got, for whoever wants to show it. By default nobody does."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

# Hears what is being done, and the share of it that is done, if that is known.
listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar("progress", default=None)


def report(task: str, share: float | None = None) -> None:
    if listen := listener.get():
        listen(task, share)


def counted(items: Iterable[Item], task: str, total: int | None = None) -> Iterator[Item]:
    """The same items, reported as they are taken."""
    total = len(items) if total is None and isinstance(items, Sized) else total
    for done, item in enumerate(items):
        report(task, done / total if total else None)
        yield item
    report(task, 1.0)
