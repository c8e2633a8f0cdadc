"""Readings on flash, kept until the host acknowledges them.

    spool/state     1 | epoch | boot | dropped | oldest | CRC-32
    spool/<first>   version | length | series | CRC-32, then for each reading: record | CRC-32

A segment has the version of its records. Its length takes one byte in version 1, and two in version 2. So
version 1 firmware takes a version 2 heading for a damaged one, and skips that segment's numbers.

A segment is named after its first number and fills at most one flash block. A record's number follows from
its place, so it is left out, but its CRC covers it; and every CRC covers the segment's name. So nothing
passes in another's place. The newest segment is never removed: it holds the next number. Acknowledgements are
not written, so after a restart part of one segment may be sent again.
"""

import struct
from binascii import crc32

from . import const, wire
from .storage import Folder, check_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SEGMENT_BYTES = 4096
_STATE_VERSION = const(1)
_STATE = "<BqIII"
_MIN_RECORD_BYTES = const(26)
_READ_BYTES = const(256)  # at least the largest record
_ENOSPC = const(28)


def _crc(data: bytes, segment: int = 0) -> bytes:
    return struct.pack("<I", crc32(data, crc32(struct.pack("<I", segment))))


def _intact(data: bytes, segment: int = 0) -> bool:
    return len(data) > 4 and _crc(data[:-4], segment) == data[-4:]


def _encode_heading(series: wire.Series, first: int) -> bytes:
    version = 2 if series.channels else 1
    data = wire.encode_series(series, version)
    data = struct.pack("<BB" if version == 1 else "<BH", version, len(data)) + data
    return data + _crc(data, first)


def _path(first: int) -> str:
    return "spool/%d" % first


class Spool:
    """Holds the numbers from `oldest` up to, and without, `next`. Opening it counts one boot."""

    def __init__(self, storage: Folder, capacity: int, urandom: "Callable[[int], bytes]") -> None:
        self._storage = storage
        self._max_segments = capacity // SEGMENT_BYTES
        self._segments = sorted([int(name) for name in storage.names("spool") if name.isdigit()])
        state = storage.read("spool/state")
        if _intact(state):
            check_version("the spool", state[0])
        # Without its state or its last segment a spool cannot tell which numbers it has used.
        if _intact(state) and self._segments and len(state) == struct.calcsize(_STATE) + 4:
            _, self.epoch, self.boot, self.dropped, self.oldest = struct.unpack_from(_STATE, state, 0)
        else:
            self.epoch, self.boot, self.dropped, self.oldest = struct.unpack("<q", urandom(8))[0], 0, 0, 1
        self.boot += 1
        self.next: int = self.oldest
        self._series: "wire.Series | None" = None  # of the last segment, while it can be continued
        self._free = 0
        if self._segments:
            self._find_end()
            self._release(max(self.oldest, self._segments[0]))
        self._save()

    def _save(self) -> None:
        state = struct.pack(_STATE, _STATE_VERSION, self.epoch, self.boot, self.dropped, self.oldest)
        self._storage.write("spool/state", state + _crc(state))

    def _heading(self, first: int) -> "tuple[wire.Series | None, int]":
        """A segment's series and the size of its heading, or (None, 0) if that is damaged."""
        data = self._storage.read(_path(first), 0, 3)
        if len(data) < 3:
            return None, 0
        version = data[0]
        series_at = 2 if version == 1 else 3
        size = series_at + int.from_bytes(data[1:series_at], "little") + 4
        data = self._storage.read(_path(first), 0, size) if size < SEGMENT_BYTES else b""
        if not _intact(data, first):
            return None, 0
        if version != 2:
            check_version("the spool", version)
        return wire.decode_series(data, series_at, version)[0], size

    def _find_end(self) -> None:
        """Work out `next` from the last segment. Any bytes that could be a reading use up its number."""
        first = self._segments[-1]
        series, start = self._heading(first)
        size = self._storage.size(_path(first))
        count, torn = divmod(size - start, wire.record_size(series) if series else _MIN_RECORD_BYTES)
        end = first + count + (torn > 0)
        self._series = None if torn or end < self.next else series
        self._free = SEGMENT_BYTES - size
        self.next = max(self.next, end)

    def append(self, records: "list[tuple[wire.Series, bytes]]") -> None:
        """Number and write (series, record) pairs, taking each from the list once it is safe on flash."""
        while records:
            series = records[0][0]
            size = wire.record_size(series)
            heading, put = b"", self._storage.append
            if series != self._series or self._free < size:
                self._series = None  # if memory runs short now, the next attempt must write the heading
                heading = _encode_heading(series, self.next)
                self._free = SEGMENT_BYTES - len(heading)
                if self._segments and self._segments[-1] == self.next:
                    put = self._storage.write  # it holds no record, but perhaps another heading
                else:
                    self._segments.append(self.next)
            count = 1
            while count < min(len(records), self._free // size) and records[count][0] == series:
                count += 1
            data = bytearray(len(heading) + count * size)
            data[: len(heading)] = heading
            for i in range(count):
                fields, at = records[i][1][4:], len(heading) + i * size
                crc = _crc(struct.pack("<I", self.next + i) + fields, self._segments[-1])
                data[at : at + size] = fields + crc
            try:
                put(_path(self._segments[-1]), data)
            except OSError as error:
                before = self.next
                self._find_end()
                del records[: self.next - before]  # only littlefs is sure to have written none
                # The last segment may not exist yet, and then the one before it holds the next number.
                if error.errno != _ENOSPC or len(self._segments) <= 2:
                    raise
                self._drop(self._segments[1])
                continue
            self._series = series
            self._free -= count * size
            self.next += count
            del records[:count]
        while len(self._segments) > self._max_segments:
            self._drop(self._segments[1])

    def read(self, first: int, limit: int, into: memoryview) -> "tuple[int, int, int]":
        """Fill `into` with a series and up to `limit` of its records, from `first` or the oldest held.

        Return (first, count, bytes filled). A damaged record ends the run. Once it is the oldest, it is
        dropped and counted. If not even one record fits, return (first, 0, bytes needed).
        """
        while True:
            first = max(first, self.oldest)
            if first >= self.next:
                return self.next, 0, 0
            index = len(self._segments) - 1
            while self._segments[index] > first:
                index -= 1
            base = self._segments[index]
            end = self._segments[index + 1] if base != self._segments[-1] else self.next
            series, start = self._heading(base)
            if series:
                size = wire.record_size(series)
                start += (first - base) * size
                encoded = wire.encode_series(series)
                at = len(encoded)
                if at + size > len(into):
                    return first, 0, at + size
                into[:at] = encoded
                most = min(end - first, limit, (len(into) - at) // size)
                count = self._restore(base, start, first, size, into[at : at + most * size])
                if count:
                    return first, count, at + count * size
                if start < self._storage.size(_path(base)):
                    end = first + 1
            if first == self.oldest:
                self._drop(end)
            first = self.oldest

    def _restore(self, base: int, start: int, first: int, size: int, into: memoryview) -> int:
        """Turn stored records into the wire's, as far as they are intact, and count them."""
        piece = _READ_BYTES // size * size
        for at in range(0, len(into), size):
            offset = at % piece
            if not offset:
                data = self._storage.read(_path(base), start + at, min(piece, len(into) - at))
            stored = data[offset : offset + size]
            record = struct.pack("<I", first + at // size) + stored[:-4]
            if len(stored) < size or _crc(record, base) != stored[-4:]:
                return at // size
            into[at : at + size] = record
        return len(into) // size

    def acknowledge(self, number: int) -> None:
        if self.oldest <= number < self.next:
            self._release(number + 1)

    def _drop(self, oldest: int) -> None:
        if oldest > self.oldest:
            self.dropped += oldest - self.oldest
            self.oldest = oldest
            self._save()  # before removing, so that no reading disappears uncounted
        self._release(self.oldest)

    def _release(self, oldest: int) -> None:
        self.oldest = oldest
        while len(self._segments) > 1 and self._segments[1] <= oldest:
            if len(self._segments) == 2 and self._segments[1] == self.next:
                break  # the last segment is empty, and may not be on flash
            self._storage.remove(_path(self._segments[0]))
            del self._segments[0]
