"""Bins that follow a column's distribution and cost only arithmetic.

A search among 255 quantiles would cost twenty times as much as a multiplication. So the column is cut into a
few pieces over which it is spread about evenly, and each piece into bins of equal width.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlsplit.sql import bisect_case, double

_CROWDING = 2.5  # How many times its fair share of the rows one bin may hold.


@dataclass(frozen=True)
class Piece:
    """The values above `low` and up to `high`, in `count` bins that follow the code `offset`."""

    low: float
    high: float
    count: int
    offset: int

    @property
    def scale(self) -> float:
        # Just under the true scale, so that rounding cannot push `high` into the next piece.
        return self.count / (self.high - self.low) * (1 - 1e-12)

    def code(self, value: float) -> int:
        return self.offset + (math.ceil((value - self.low) * self.scale) if self.count > 1 else 1)

    def sql(self, value: str) -> str:
        if self.count == 1:
            return double(self.offset + 1)
        return f"ceil(({value} - {double(self.low)}) * {double(self.scale)}) + {double(self.offset)}"


@dataclass(frozen=True)
class Bins:
    pieces: tuple[Piece, ...]

    @property
    def count(self) -> int:
        return self.pieces[-1].offset + self.pieces[-1].count

    def sql(self, value: str) -> str:
        """The code, or NULL for NULL. Most rows fall through two tests to the piece with the most bins."""
        core = max(self.pieces, key=lambda piece: piece.count)
        below, above = self.pieces[: self.pieces.index(core)], self.pieces[self.pieces.index(core) + 1 :]
        cases = []
        for side, test in ((below, f"<= {double(core.low)}"), (above, f"> {double(core.high)}")):
            if side:
                limits = [double(piece.high) for piece in side[:-1]]
                cases.append(f"WHEN {value} {test} THEN {bisect_case(value, limits, [p.sql(value) for p in side])}")
        rest = "ELSE" if core.count > 1 else f"WHEN {value} IS NOT NULL THEN"
        return f"CASE {' '.join(cases)} {rest} {core.sql(value)} END"

    def finer(self, times: int, first: int) -> "Bins":
        """Each bin becomes a run of so many codes, from `first`. Only those of evenly spread pieces use them all."""
        return Bins(
            tuple(
                Piece(p.low, p.high, p.count * times if p.count > 1 else 1, first - 1 + p.offset * times)
                for p in self.pieces
            )
        )

    def code(self, value: float) -> int:
        return self.pieces[bisect_left(self.pieces, value, key=lambda piece: piece.high)].code(value)

    def edge(self, code: int) -> float:
        """The greatest double in the bin, found with the very arithmetic that the database uses."""
        piece = self.pieces[bisect_left(self.pieces, code, key=lambda piece: piece.offset + piece.count)]
        if code == piece.offset + piece.count:
            return piece.high
        inside, outside = piece.low, piece.high
        while inside < (middle := inside / 2 + outside / 2) < outside:
            inside, outside = (middle, outside) if piece.code(middle) <= code else (inside, middle)
        return inside


def fit_bins(quantiles: Sequence[float], common: Sequence[float], most: int) -> Bins:
    """At most `most` bins, from several quantiles a bin. Each `common` value gets a bin to itself."""
    walls = {wall for value in common for wall in (math.nextafter(value, -math.inf), value)}
    quantiles = [value for value in quantiles if value not in walls]
    share = max(1, math.ceil(len(quantiles) / (most - len(walls))))
    # The outermost bins are open-ended, so outliers stretch nothing.
    walls |= set(quantiles[share - 1 : share] + quantiles[-share - 1 : -share])
    limits = [-math.inf, *sorted(walls - {math.inf})[: most - 1], math.inf]
    spans = [
        span
        for low, high in pairwise(limits)
        for span in _even_spans(low, high, [value for value in quantiles if low < value <= high], share)
    ]
    while sum(count for _, _, count in spans) > most:
        spans = _give_up_a_bin(spans)
    pieces: list[Piece] = []
    for low, high, count in spans:
        pieces.append(Piece(low, high, count, pieces[-1].offset + pieces[-1].count if pieces else 0))
    return Bins(tuple(pieces))


def _even_spans(low: float, high: float, inside: list[float], share: int) -> list[tuple[float, float, int]]:
    count = len(inside) // share
    if count <= 1 or inside[0] == inside[-1]:
        return [(low, high, 1)]
    if 1e-290 < high - low < 1e290:
        trial = Piece(low, high, count, 0)
        if count > _CROWDING and max(Counter(map(trial.code, inside)).values()) <= _CROWDING * share:
            return [(low, high, count)]
    middle = min(inside[count // 2 * share - 1], max(value for value in inside if value < inside[-1]))
    lower = [value for value in inside if value <= middle]
    return _even_spans(low, middle, lower, share) + _even_spans(middle, high, inside[len(lower) :], share)


def _give_up_a_bin(spans: list[tuple[float, float, int]]) -> list[tuple[float, float, int]]:
    widest = max(range(len(spans)), key=lambda place: spans[place][2])
    low, high, count = spans[widest]
    if count > 1:
        return [*spans[:widest], (low, high, count - 1), *spans[widest + 1 :]]
    return [*spans[:-2], (spans[-2][0], spans[-1][1], 1)]
