"""Runs under MicroPython: the kernel's step over preallocated float arrays, as the yardstick of its speed."""

from array import array
from math import exp, log, sqrt


def floats(items):
    return array("f", items)


class FloatStep:
    def __init__(self, model):
        self.units, self.n = floats(model["scales"]["unit"]), len(model["frame"])
        self.floor, self.slope = map(floats, model["lines"])
        self.views = [
            (
                view["kind"],
                view["features"],
                view["floors"],
                floats(x for centre in view["centres"] for x in centre),
                floats(
                    x for matrix in view["whitening"] for r, row in enumerate(matrix) for x in row[: r + 1]
                ),
                floats(view["radius"]),
                bytes(members.index(True) for members in view["members"]),
            )
            for view in model["views"]
            if not view["fallback"]
        ]
        self.values, self.amounts = floats([0] * len(self.units)), floats([0] * len(self.units))
        self.terms, self.offsets, self.p = floats([0] * 8), floats([0] * 8), floats([0] * self.n)
        self.q, self.sums = floats([0] * 2**self.n), floats([0] * 2**self.n)
        self.sizes = bytes(bin(b).count("1") for b in range(2**self.n))
        self.masses = floats([0] * 2**self.n)  # of every set: it is spared choosing the largest

    def _terms(self, kind, features, floors):
        terms, amounts, per_octave = self.terms, self.amounts, 1 / (32 * log(2))
        if kind == "shares":
            total = sum(amounts[f] for f in features)
            for i, f in enumerate(features):
                terms[i] = sqrt(amounts[f] / total)
            terms[len(features)] = log(total) * per_octave
            return len(features) + 1
        for i, f in enumerate(features):
            terms[i] = log(1 + amounts[f] / (1 << floors[i]) if floors else amounts[f]) * per_octave
        return len(features)

    def step(self):
        n, p, q, sums, terms, offsets = self.n, self.p, self.q, self.sums, self.terms, self.offsets
        floor, slope, sizes = self.floor, self.slope, self.sizes
        for f in range(len(self.values)):
            self.amounts[f] = 1 + self.values[f] / self.units[f]
        for b in range(len(q)):
            q[b] = 1
        for kind, features, floors, centres, matrices, radius, owner in self.views:
            count, at, total = self._terms(kind, features, floors), 0, 0
            for c in range(n):
                p[c] = 0
            for j in range(len(radius)):
                squares = 0
                for row in range(count):
                    offsets[row] = terms[row] - centres[j * count + row]
                    z = 0
                    for column in range(row + 1):
                        z += matrices[at] * offsets[column]
                        at += 1
                    squares += z * z
                f = 1 / (1 + exp(min(sqrt(squares) - radius[j], 80)))
                p[owner[j]] += f
                total += f
            for c in range(n):
                bit, share = 1 << c, p[c] / total
                for b in range(bit, 2 * bit):
                    sums[b] = sums[b - bit] + share
                    q[b] *= floor[sizes[b]] + slope[sizes[b]] * sums[b]
        for c in range(n):  # from commonalities to masses
            for b in range(len(q)):
                if b >> c & 1:
                    q[b - (1 << c)] -= q[b]
        surviving = sum(q) - q[0]
        for b in range(1, len(q)):
            self.masses[b] = q[b] / surviving
