"""One step from readings to fused masses, in 32-bit integers and arrays that the caller owns.

Qn means that an integer stands for itself / 2**n. Logarithms are base 2. Only non-negative numbers are
stored, because a pointer's reads are signed on a board and unsigned on a 64-bit port.

Viper does not accept `-> None`, so functions without a result have no return annotation.

The tables are 16-bit words:

    header      classes, features, views, and the offsets of the features and of the views
    curves      log2(1 + x) and 2**-x for x in 0..1, then log2(1 + 2**-x) for x in 0..16; all Q15
    cbf         for each size of set, the floor and the slope of its commonality (Q16)
    feature     linear?, exponent + 256, origin + 2**30 (two words)
    view        length, features needed, fallback?, terms, prototypes, reach (Q8); for each term, its
                floor * 256 + kind * 16 + feature; then the prototypes
    prototype   classes, log2 of their number (Q12), radius + 64 (Q16, two words), shift; then for each row of
                the triangular whitening matrix its origin + 2**30 (two words) and its entries + 2**15
"""

import sys

from evinode import const

if sys.implementation.name == "micropython":
    import micropython
else:
    from evinode.kernel_host import micropython, ptr16, ptr32

LOG2_CURVE = const(5)
EXP2_CURVE = const(134)
SOFTPLUS_CURVE = const(263)
CBF_TABLE = const(520)

TERM_LEVEL = const(0)
TERM_SHARE = const(1)
TERM_TOTAL = const(2)

# The work array: these regions, then one word for each set of classes, twice.
_LEVELS = const(0)
_TERMS = const(16)
_WHITENED = const(24)
_CLASSES = const(32)
_MEASURED = const(45)
_USED = const(46)
_BEYOND = const(47)
_SCORES = const(48)
WORK_SETS = const(176)

WHOLE = const(50000)  # a mass of one
MAX_SETS = const(16)  # in the output, the frame included

_BIAS = const(0x10000000)  # keeps a mass that rounding made negative above zero
_FAR = const(0x3FFFFFF)  # 1,024 in Q16: further than this is all the same


@micropython.viper
def _log2(tables: object, x: int) -> int:
    """log2(x) in Q16, for 0 < x < 2**30."""
    t = ptr16(tables)
    whole = 22
    while x >= 0x800000:
        x >>= 1
        whole += 1
    while x < 0x400000:
        x <<= 1
        whole -= 1
    at = LOG2_CURVE + ((x >> 15) & 127)
    return (whole << 16) + (t[at] << 1) + (((t[at + 1] - t[at]) * (x & 32767) + 8192) >> 14)


@micropython.viper
def _exp2(tables: object, work: object, first: int, end: int):
    """Replace each x in work[first:end] by 2**-x, both in Q16."""
    t = ptr16(tables)
    w = ptr32(work)
    while first < end:
        x = w[first]
        if x >= 0x110000:
            w[first] = 0
        else:
            at = EXP2_CURVE + ((x >> 9) & 127)
            y = (t[at] << 9) - (t[at] - t[at + 1]) * (x & 511)
            w[first] = ((y >> (7 + (x >> 16))) + 1) >> 1
        first += 1


@micropython.viper
def _softplus(tables: object, x: int) -> int:
    """log2(1 + 2**x), both in Q16."""
    t = ptr16(tables)
    rise = x
    if x < 0:
        rise = 0
        x = 0 - x
    if x >= 0x100000:
        return rise
    at = SOFTPLUS_CURVE + (x >> 12)
    return rise + (t[at] << 1) - (((t[at] - t[at + 1]) * (x & 4095) + 1024) >> 11)


@micropython.viper
def _levels(tables: object, values: object, work: object) -> int:
    """Turn the float32 readings into levels (Q21, below 1), and return the mask of those measured."""
    t = ptr16(tables)
    halves = ptr16(values)
    w = ptr32(work)
    measured = 0
    for f in range(t[1]):
        high = halves[2 * f + 1]
        exponent = (high >> 7) & 255
        if exponent == 255:  # NaN or infinity
            continue
        measured |= 1 << f
        # The reading is mantissa * 2**(exponent - 150).
        mantissa = 0x800000 | ((high & 127) << 16) | halves[2 * f]
        at = t[3] + 4 * f
        origin = ((t[at + 2] << 16) | t[at + 3]) - 0x3FFFFFFF - 1
        if t[at]:
            shift = exponent - 150 + t[at + 1] - 256
            if shift > 5:
                level = 0x3FFFFFFF
            elif shift >= 0:
                level = mantissa << shift
            elif shift > -26:
                level = ((mantissa >> (-1 - shift)) + 1) >> 1
            else:
                level = 0
            if high >> 15:
                level = 0 - level
            level -= origin
            if level < 0:
                level = 0
            if level > 65535:
                level = 65535
            level <<= 5
        elif high >> 15:
            level = 0
        else:
            # log2(1 + reading / floor) / 32
            level = int(_softplus(tables, int(_log2(tables, mantissa)) + ((exponent - 150) << 16) - origin))
            if level > 0x1FFFE0:
                level = 0x1FFFE0
        w[_LEVELS + f] = level
    return measured


@micropython.viper
def _terms(tables: object, work: object, view: int):
    """Compute a view's terms (Q16, below 1): levels, square roots of shares, and the level of the total."""
    t = ptr16(tables)
    w = ptr32(work)
    count = t[view + 3]
    total = -1
    for i in range(count):
        term = t[view + 6 + i]
        if term >> 4 == TERM_SHARE:
            level = w[_LEVELS + (term & 15)]
            if total < 0:
                total = level
            else:
                total += int(_softplus(tables, level - total))
    for i in range(count):
        term = t[view + 6 + i]
        level = w[_LEVELS + (term & 15)]
        if term >> 4 == TERM_SHARE:
            w[_TERMS + i] = (total - level) >> 1
            _exp2(tables, work, _TERMS + i, _TERMS + i + 1)
        elif term >> 4 == TERM_TOTAL:
            w[_TERMS + i] = (total + 16) >> 5
        else:
            if term >> 8:
                level = int(_softplus(tables, level - ((term >> 8) << 16)))
            w[_TERMS + i] = (level + 16) >> 5
        if w[_TERMS + i] > 65535:
            w[_TERMS + i] = 65535


@micropython.viper
def _scores(tables: object, work: object, view: int) -> int:
    """Store -log2 f of each prototype (Q16) and return the least, where f = 1 / (1 + 2**(d - radius))."""
    t = ptr16(tables)
    count = t[view + 3]
    at = view + 6 + count
    w = ptr32(work)
    least = _FAR
    for j in range(t[view + 4]):
        head = at
        at += 5
        largest = 0
        for row in range(count):
            z = 0x3FFFFFFF - ((t[at] << 16) | t[at + 1]) + 1
            at += 2
            column = _TERMS + row
            while column >= _TERMS:
                z += ((t[at] - 32768) * w[column]) >> 4
                at += 1
                column -= 1
            if z < 0:
                z = 0 - z
            w[_WHITENED + row] = z
            largest |= z
        # d = |z|, with z cut to 14 bits so that seven squares fit.
        cut = 1
        while largest >> cut >= 16384:
            cut += 1
        squares = 0
        root = 1
        for row in range(count):
            z = ((w[_WHITENED + row] >> (cut - 1)) + 1) >> 1
            squares += z * z
            root += z
        z = squares // root
        while z < root - 1:  # Newton's method, falling from the sum of the sides
            root = (root + z + 1) >> 1
            z = squares // root
        z = (root << 4) + (((squares - root * root) << 3) // root)
        cut += t[head + 4] - 32
        if cut < 0:
            z >>= 0 - cut
        elif z > _FAR >> cut:
            z = _FAR
        else:
            z <<= cut
        z = int(_softplus(tables, z + 0x400000 - ((t[head + 2] << 16) | t[head + 3])))
        w[_SCORES + j] = z
        if z < least:
            least = z
    return least


@micropython.viper
def _pignistic(tables: object, work: object, view: int) -> int:
    """Store a view's pignistic probabilities (Q15), and return -log2 of the sum of its f (Q16)."""
    t = ptr16(tables)
    w = ptr32(work)
    _terms(tables, work, view)
    least = int(_scores(tables, work, view))
    count = t[view + 3]
    first = view + 6 + count
    length = 5 + ((count * (count + 5)) >> 1)
    prototypes = t[view + 4]
    for j in range(prototypes):
        w[_SCORES + j] += (t[first + j * length + 1] << 4) - least
    _exp2(tables, work, _SCORES, _SCORES + prototypes)
    for c in range(t[0]):
        w[_CLASSES + c] = 0
    total = 0
    for j in range(prototypes):
        members = t[first + j * length]
        f = w[_SCORES + j]
        c = _CLASSES
        while members:
            if members & 1:
                w[c] += f
                total += f
            members >>= 1
            c += 1
    for c in range(t[0]):
        share = w[_CLASSES + c] << 7  # long division, a byte at a time
        w[_CLASSES + c] = ((share // total) << 8) + ((((share % total) << 7) // total) << 1) + 1
    return least + 0x100000 - int(_log2(tables, total))


@micropython.viper
def _conjoin(tables: object, work: object):
    """Multiply the commonalities (Q26) by those of the correlation belief function of the probabilities.

    That function's commonality is linear in p(B): q(B) = floor[|B|] + slope[|B|] p(B).
    """
    w = ptr32(work)
    t = ptr16(tables)
    sums = WORK_SETS + (1 << t[0])
    largest = 0
    for c in range(t[0]):
        largest |= w[WORK_SETS + (1 << c)]
    gain = 0
    while largest << gain < 0x2000000:
        gain += 1
    w[sums] = 0
    for c in range(t[0]):
        bit = 1 << c
        step = (1 << 20) + w[_CLASSES + c]  # |B| is counted above p(B), in the same word
        b = 0
        while b < bit:
            both = w[sums + b] + step
            w[sums + bit + b] = both
            at = CBF_TABLE + ((both >> 20) << 1)
            q = t[at] + ((t[at + 1] * (both & 0xFFFFF) + 16384) >> 15)
            at = WORK_SETS + bit + b
            old = w[at] << gain
            w[at] = (((old >> 13) * q) >> 3) + (((old & 8191) * q) >> 16)
            b += 1


@micropython.viper
def _masses(work: object, sets: int) -> int:
    """Turn each set's commonality into its mass plus 2**28, and return the mass that survives the conflict.

    A commonality is the mass of a set and of all its supersets, so they are taken off, one class at a time.
    """
    w = ptr32(work)
    for b in range(WORK_SETS, WORK_SETS + sets):
        w[b] += _BIAS
    bit = 1
    while bit < sets:
        b = bit
        while b < sets:  # over the sets that hold this class
            w[WORK_SETS + b - bit] += _BIAS - w[WORK_SETS + b]
            b = (b + 1) | bit
        bit <<= 1
    surviving = 0
    for b in range(WORK_SETS + 1, WORK_SETS + sets):
        surviving += w[b] - _BIAS
    return surviving


@micropython.viper
def _report(work: object, masses: object, sets: int, slots: int):
    """Fill `masses` with the largest focal sets, and put the rest on the frame."""
    w = ptr32(work)
    out = ptr16(masses)
    surviving = int(_masses(work, sets))
    shift = 0
    while surviving >> shift >= 0x800000:
        shift += 1
    surviving >>= shift
    for at in range(_SCORES, _SCORES + slots):
        w[at] = 0
    for members in range(1, sets - 1):
        mass = (w[WORK_SETS + members] - _BIAS) >> shift
        if mass > surviving:
            mass = surviving
        if mass > 0:
            mass *= 250  # WHOLE is 250 * 200: a long division in two steps, to stay within 32 bits
            mass = (mass // surviving) * 200 + ((mass % surviving) * 200 + (surviving >> 1)) // surviving
            entry = (mass << 10) | members
            at = _SCORES + slots  # insert it in a falling list, whose last entry drops out
            while at > _SCORES and w[at - 1] < entry:
                w[at] = w[at - 1]
                at -= 1
            w[at] = entry
    # Every set gives up as much as the largest one left out, so that sets which tie are treated alike.
    left_out = w[_SCORES + slots - 1] >> 10
    rest = WHOLE
    for at in range(slots):
        entry = w[_SCORES + at]
        mass = (entry >> 10) - left_out
        if mass > rest:
            mass = rest
        rest -= mass
        out[2 * at] = entry & 1023 if mass else 0
        out[2 * at + 1] = mass
    out[2 * slots - 2] = sets - 1
    out[2 * slots - 1] = rest


@micropython.viper
def begin(tables: object, values: object, work: object):
    """Start a step on the float32 `values`."""
    w = ptr32(work)
    w[_MEASURED] = int(_levels(tables, values, work))
    w[_USED] = 0
    w[_BEYOND] = 0
    for b in range(1 << ptr16(tables)[0]):
        w[WORK_SETS + b] = 0x4000000


@micropython.viper
def takes_part(work: object, needs: int, fallback: int) -> int:
    """1 for a view whose features were all measured; for a fallback, only if it brings an unused one."""
    w = ptr32(work)
    if needs & w[_MEASURED] == needs and (fallback == 0 or needs & w[_USED] != needs):
        return 1
    return 0


@micropython.viper
def add_view(tables: object, work: object, view: int):
    t = ptr16(tables)
    w = ptr32(work)
    w[_USED] |= t[view + 1]
    excess = int(_pignistic(tables, work, view)) - (t[view + 5] << 8)
    if excess > w[_BEYOND]:
        w[_BEYOND] = excess
    _conjoin(tables, work)


@micropython.viper
def finish(tables: object, work: object, masses: object) -> int:
    """Fill `masses`, with those of ignorance if no view took part, and return the novelty (Q16)."""
    t = ptr16(tables)
    w = ptr32(work)
    sets = 1 << t[0]
    _report(work, masses, sets, sets - 1 if sets <= MAX_SETS else MAX_SETS)
    # The open world's m({}) = 1 - sum of f, with each view's sum scaled by 2**reach.
    w[_SCORES] = w[_BEYOND]
    _exp2(tables, work, _SCORES, _SCORES + 1)
    if w[_SCORES] == 0:
        return 65535
    return 65536 - w[_SCORES]


@micropython.viper
def fuse(tables: object, values: object, work: object, masses: object) -> int:
    """A whole step, over tables that are all in memory."""
    t = ptr16(tables)
    begin(tables, values, work)
    view = t[4]
    for _ in range(t[2]):
        if int(takes_part(work, t[view + 1], t[view + 2])):
            add_view(tables, work, view)
        view += t[view]
    return int(finish(tables, work, masses))
