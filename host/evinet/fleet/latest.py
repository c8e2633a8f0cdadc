"""Which of a node's spools speak for it now."""

from collections.abc import Iterable

from evinet.fleet.judging import twin_label
from evinet.store.nodes import Stream


def latest_streams(streams: Iterable[Stream]) -> dict[str, Stream]:
    """Of one node's streams, the one with the latest reading, under the node's name.

    While two boards run under that name, the other one has a say too, under a label of its own.
    """
    speaking = sorted(
        (stream for stream in streams if stream.latest),
        key=lambda stream: stream.latest.time_ms if stream.latest else 0,
        reverse=True,
    )
    if not speaking:
        return {}
    newest, *older = speaking
    found = {newest.node: newest}
    if older and (newest.twin_ms or older[0].twin_ms):
        found[twin_label(newest.node)] = older[0]
    return found
