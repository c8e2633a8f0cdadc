"""One step from readings to a mass function, in 32-bit integers and in arrays that the caller owns.

`begin` turns the readings into levels. `add_view` measures their distance to one view's prototypes, and fuses
that view's masses with the others'. `finish` writes the largest focal sets. The host's evinet.model does
the same in floats.

Qn means that an integer stands for itself / 2**n. Logarithms are base 2. Only non-negative numbers are
stored, because a pointer's reads are signed on a board and unsigned on a 64-bit port. Viper does not accept
`-> None`, so functions without a result have no return annotation. `t` points to the tables, `w` to the work.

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

# Places in the tables. A constant whose name starts with an underscore takes no memory on a board.
_CLASS_COUNT = const(0)
_FEATURE_COUNT = const(1)
_FEATURES_AT = const(3)
_LOG2_CURVE = const(5)
_EXP2_CURVE = const(134)
_SOFTPLUS_CURVE = const(263)
_CBF_LINES = const(520)

# Places in a view, and in a prototype.
_TERM_COUNT = const(3)
_PROTOTYPE_COUNT = const(4)
_REACH = const(5)
_FIRST_TERM = const(6)
_LOG2_MEMBERS = const(1)
_RADIUS = const(2)
_SHIFT = const(4)
_FIRST_ROW = const(5)

TERM_LEVEL = const(0)
TERM_SHARE = const(1)
TERM_TOTAL = const(2)

# Places in the work array.
_LEVELS = const(0)  # one for each feature
_TERMS = const(16)  # the view's coordinates
_WHITENED = const(24)  # and those as one prototype sees them
_PROBABILITIES = const(32)  # one for each class
_NEXT_VIEW = const(44)  # how far `next_view` has come
_MEASURED = const(45)  # a bit for each feature that has a reading
_USED = const(46)  # and for each that a view has used
_BEYOND = const(47)  # the furthest that the sample lies beyond a view's reach
_SCORES = const(48)  # one for each prototype; in the end, the largest sets
WORK_SETS = const(176)  # a commonality for each set of classes, and then a sum for each

MAX_SETS = const(16)  # in the output, the frame included
WHOLE = const(50000)  # a mass of one, in the output

_BIAS = const(0x10000000)  # keeps a mass above zero where rounding made it negative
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
    at = _LOG2_CURVE + ((x >> 15) & 127)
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
            at = _EXP2_CURVE + ((x >> 9) & 127)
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
    at = _SOFTPLUS_CURVE + (x >> 12)
    return rise + (t[at] << 1) - (((t[at] - t[at + 1]) * (x & 4095) + 1024) >> 11)


@micropython.viper
def _levels(tables: object, values: object, work: object) -> int:
    """Turn the float32 readings into levels (Q21, below 1), and return the mask of those measured."""
    t = ptr16(tables)
    halves = ptr16(values)
    w = ptr32(work)
    measured = 0
    for f in range(t[_FEATURE_COUNT]):
        high = halves[2 * f + 1]
        exponent = (high >> 7) & 255
        if exponent == 255:  # NaN or infinity
            continue
        measured |= 1 << f
        # The reading is mantissa * 2**(exponent - 150).
        mantissa = 0x800000 | ((high & 127) << 16) | halves[2 * f]
        at = t[_FEATURES_AT] + 4 * f
        origin = ((t[at + 2] << 16) | t[at + 3]) - 0x3FFFFFFF - 1
        if t[at]:  # a linear scale, whose unit is a power of two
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
        elif high >> 15:  # a negative reading on a logarithmic scale
            level = 0
        else:
            # log2(1 + reading / unit) / 32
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
    count = t[view + _TERM_COUNT]
    total = -1  # the log of the sum of the features that have shares
    for i in range(count):
        term = t[view + _FIRST_TERM + i]
        if term >> 4 == TERM_SHARE:
            level = w[_LEVELS + (term & 15)]
            if total < 0:
                total = level
            else:
                total += int(_softplus(tables, level - total))
    for i in range(count):
        term = t[view + _FIRST_TERM + i]
        level = w[_LEVELS + (term & 15)]
        if term >> 4 == TERM_SHARE:
            w[_TERMS + i] = (total - level) >> 1
            _exp2(tables, work, _TERMS + i, _TERMS + i + 1)
        elif term >> 4 == TERM_TOTAL:
            w[_TERMS + i] = (total + 16) >> 5
        else:
            if term >> 8:  # flatten out below a floor
                level = int(_softplus(tables, level - ((term >> 8) << 16)))
            w[_TERMS + i] = (level + 16) >> 5
        if w[_TERMS + i] > 65535:
            w[_TERMS + i] = 65535


@micropython.viper
def _scores(tables: object, work: object, view: int) -> int:
    """Store -log2 f of each prototype (Q16) and return the least, where f = 1 / (1 + 2**(d - radius))."""
    t = ptr16(tables)
    count = t[view + _TERM_COUNT]
    at = view + _FIRST_TERM + count
    w = ptr32(work)
    least = _FAR
    for j in range(t[view + _PROTOTYPE_COUNT]):
        head = at
        at += _FIRST_ROW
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
        # The distance is the length of z, which is cut to 14 bits so that seven squares fit.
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
        while z < root - 1:  # Newton's method, starting from a sum that is too large
            root = (root + z + 1) >> 1
            z = squares // root
        # Four more bits of the root, from its remainder; then undo the cut and the matrix's scale.
        z = (root << 4) + (((squares - root * root) << 3) // root)
        cut += t[head + _SHIFT] - 32
        if cut < 0:
            z >>= 0 - cut
        elif z > _FAR >> cut:
            z = _FAR
        else:
            z <<= cut
        z -= ((t[head + _RADIUS] << 16) | t[head + _RADIUS + 1]) - 0x400000
        z = int(_softplus(tables, z))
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
    count = t[view + _TERM_COUNT]
    first = view + _FIRST_TERM + count
    length = _FIRST_ROW + ((count * (count + 5)) >> 1)
    prototypes = t[view + _PROTOTYPE_COUNT]
    for j in range(prototypes):  # each f is taken relative to the largest, and split among its classes
        w[_SCORES + j] += (t[first + j * length + _LOG2_MEMBERS] << 4) - least
    _exp2(tables, work, _SCORES, _SCORES + prototypes)
    for c in range(t[_CLASS_COUNT]):
        w[_PROBABILITIES + c] = 0
    total = 0
    for j in range(prototypes):
        members = t[first + j * length]
        f = w[_SCORES + j]
        c = _PROBABILITIES
        while members:
            if members & 1:
                w[c] += f
                total += f
            members >>= 1
            c += 1
    for c in range(t[_CLASS_COUNT]):
        share = w[_PROBABILITIES + c] << 7  # long division, a byte at a time
        w[_PROBABILITIES + c] = ((share // total) << 8) + ((((share % total) << 7) // total) << 1) + 1
    return least + 0x100000 - int(_log2(tables, total))


@micropython.viper
def _conjoin(tables: object, work: object):
    """Multiply the commonalities (Q26) by those of the correlation belief function of the probabilities.

    That function's commonality is linear in p(B): q(B) = floor[|B|] + slope[|B|] p(B).
    """
    w = ptr32(work)
    t = ptr16(tables)
    sums = WORK_SETS + (1 << t[_CLASS_COUNT])
    largest = 0
    for c in range(t[_CLASS_COUNT]):
        largest |= w[WORK_SETS + (1 << c)]
    gain = 0  # products shrink with every view, so they are scaled up again
    while largest << gain < 0x2000000:
        gain += 1
    w[sums] = 0
    for c in range(t[_CLASS_COUNT]):
        bit = 1 << c
        step = (1 << 20) + w[_PROBABILITIES + c]  # one word holds both |B|, from bit 20 up, and p(B)
        b = 0
        while b < bit:
            both = w[sums + b] + step
            w[sums + bit + b] = both
            at = _CBF_LINES + ((both >> 20) << 1)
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
            entry = (mass << 10) | members  # a frame has at most 10 classes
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
    """Start a step on the float32 `values`, from total ignorance."""
    w = ptr32(work)
    w[_MEASURED] = int(_levels(tables, values, work))
    w[_NEXT_VIEW] = 0
    w[_USED] = 0
    w[_BEYOND] = 0
    for b in range(1 << ptr16(tables)[_CLASS_COUNT]):
        w[WORK_SETS + b] = 0x4000000


@micropython.viper
def next_view(index: object, work: object) -> int:
    """The place of the next view in `Kernel`'s index that takes part, or 0 if there is none.

    All of its features must have been measured. A fallback must also bring one that no view has used.
    """
    w = ptr32(work)
    views = ptr16(index)
    at = w[_NEXT_VIEW]
    while views[at]:
        needs = views[at + 1]
        if needs & w[_MEASURED] == needs and (views[at + 2] == 0 or needs & w[_USED] != needs):
            w[_USED] |= needs
            break
        at += 3
    w[_NEXT_VIEW] = at + 3
    return views[at]


@micropython.viper
def add_view(tables: object, work: object, view: int):
    """Fuse the view that starts at the word `view` of the tables with those before it."""
    w = ptr32(work)
    beyond = int(_pignistic(tables, work, view)) - (ptr16(tables)[view + _REACH] << 8)
    if beyond > w[_BEYOND]:
        w[_BEYOND] = beyond
    _conjoin(tables, work)


@micropython.viper
def finish(tables: object, work: object, masses: object) -> int:
    """Fill `masses` with pairs of a set and its mass, and return the novelty (Q16)."""
    w = ptr32(work)
    sets = 1 << ptr16(tables)[_CLASS_COUNT]
    _report(work, masses, sets, sets - 1 if sets <= MAX_SETS else MAX_SETS)
    # The open world's m({}) = 1 - sum of f, with each view's sum scaled by 2**reach.
    _exp2(tables, work, _BEYOND, _BEYOND + 1)
    if w[_BEYOND] == 0:
        return 65535
    return 65536 - w[_BEYOND]


def step_in_memory(
    tables: object, start: int, index: object, values: object, work: object, masses: object
) -> int:
    """`Kernel.step` as one function, for simulations to compile. `start` is the tables' place in the file."""
    begin(tables, values, work)
    place = next_view(index, work)
    while place:
        add_view(tables, work, (place - start) >> 1)
        place = next_view(index, work)
    return finish(tables, work, masses)
