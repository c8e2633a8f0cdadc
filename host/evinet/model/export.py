"""The fixed-point tables for a node, in the layout that `evinode.kernel_math` describes."""

import struct
from binascii import crc32
from math import log, log2

import numpy as np
from numpy.typing import NDArray

from evinet.errors import EvinetError
from evinet.model.fusing import commonality_lines
from evinet.model.limits import check_count
from evinet.model.parameters import Parameters
from evinet.model.views import Floats, Scales, View
from evinode import kernel, kernel_math

_HEADER_WORDS = 5


def _two_words(number: float, bias: int = 2**30) -> list[int]:
    stored = round(number) + bias
    if not 0 <= stored < 2 * bias:
        raise EvinetError("the model's numbers span too wide a range for a node's 32-bit arithmetic")
    return [stored >> 16, stored & 0xFFFF]


def _curves(classes: int) -> list[int]:
    unit, wide = np.linspace(0, 1, 129), np.linspace(0, 16, 257)
    curves = np.concatenate([np.log2(1 + unit), np.exp2(-unit), np.log2(1 + np.exp2(-wide))]) * 2**15
    lines = np.column_stack(commonality_lines(classes)).ravel() * 2**16
    return np.rint(np.concatenate([curves, lines])).astype(int).tolist()


def _features(scales: Scales) -> list[int]:
    words = []
    for linear, unit, origin in zip(scales.linear, scales.unit, scales.origin, strict=True):
        if linear:  # the unit is a power of two
            words += [1, 256 + 16 - round(log2(unit)), *_two_words(origin / unit * 2**16)]
        else:
            words += [0, 256, *_two_words(log2(unit) * 2**16)]
    return words


def _prototype(members: NDArray[np.bool_], centre: Floats, whitening: Floats, radius: float) -> list[int]:
    matrix = whitening / log(2)
    # Scale by 2**bits to fill 16 bits, or less if a far centre would not fit its two words.
    largest = max(np.abs(matrix).max(), np.abs(matrix @ centre).max() / 5, 2.0**-10)
    bits = int(np.floor(log2(32767 / largest)))
    entries = np.rint(matrix * 2.0**bits)
    # Rounding the matrix moves distances least around the part of the terms' range nearest to the centre.
    anchor = np.clip(centre, 0, 1)
    origins = (entries @ anchor + 2.0**bits * matrix @ (centre - anchor)) * 2**12
    # Rows come out in Q(12 + bits), their length in Q(16 + bits), and the kernel wants Q16.
    words = [int(members @ (1 << np.arange(len(members)))), round(log2(members.sum()) * 2**12)]
    words += [*_two_words(radius / log(2) * 2**16, bias=2**22), 32 - bits]
    for row, origin in enumerate(origins):
        words += _two_words(origin - (row + 1) / 2)  # each product is rounded down
        words += [int(entry) + 2**15 for entry in entries[row, row::-1]]
    return words


def _view(view: View) -> list[int]:
    if view.kind == "shares":
        terms = [kernel_math.TERM_SHARE * 16 + f for f in view.features] + [kernel_math.TERM_TOTAL * 16]
    else:
        floors = view.floors or (0,) * len(view.features)
        terms = [
            floor * 256 + kernel_math.TERM_LEVEL * 16 + f
            for floor, f in zip(floors, view.features, strict=True)
        ]
    words = [
        view.needs,
        int(view.fallback),
        len(terms),
        len(view.radius),
        round(view.reach / log(2) * 2**8),
        *terms,
    ]
    for prototype in zip(view.members, view.centres, view.whitening, view.radius, strict=True):
        words += _prototype(*prototype)
    return [1 + len(words), *words]


def node_tables(model: Parameters, model_id: bytes) -> bytes:
    curves, features = _curves(len(model.frame)), _features(model.scales)
    features_at = _HEADER_WORDS + len(curves)
    words = [
        len(model.frame),
        len(model.features),
        len(model.views),
        features_at,
        features_at + len(features),
    ]
    words += curves + features + [word for view in model.views for word in _view(view)]
    names = "\n".join(model.features).encode()
    names += b"\n" * (len(names) % 2)
    header = struct.pack(kernel.HEADER, kernel.MAGIC, kernel.FORMAT_VERSION, model_id, len(names), 0)[:-4]
    body = names + struct.pack(f"<{len(words)}H", *words)
    tables = header + struct.pack("<I", crc32(header + body)) + body
    check_count("bytes of tables", len(tables), 1, kernel.MAX_TABLE_BYTES)
    return tables
