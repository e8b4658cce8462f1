"""Bins that follow a column's distribution and cost only arithmetic.

A search among 255 quantiles would cost twenty times as much as a division. So the column is cut into a few pieces, and
in each the code follows a hyperbola, which is steep where the values are dense. Most columns need two to four pieces.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise

from sqlsplit.sql import double

_CROWDING = 2.5  # How many times its fair share of the rows one bin may hold.
_MARGIN = 1e-6  # In bins. It keeps rounding from pushing a piece's ends into its neighbours.
_FLATTEST = 1e-3  # A hyperbola that bends less would lose digits.


@dataclass(frozen=True)
class Piece:
    """The values above `low` and up to `high`, in `count` bins that follow the code `offset`."""

    low: float
    high: float
    count: int = 1
    pole: float = math.nan
    """Where the hyperbola is vertical, which is outside the piece."""
    offset: int = 0

    @cached_property
    def _curve(self) -> tuple[float, float]:
        first, last = 1 / (self.low - self.pole), 1 / (self.high - self.pole)
        scale = (self.count - 2 * _MARGIN) / (first - last)
        return self.offset + _MARGIN + scale * first, scale

    def code(self, value: float) -> int:
        if self.count == 1:
            return self.offset + 1
        level, scale = self._curve
        return math.ceil(level - scale / (value - self.pole))

    def edge(self, code: int) -> float:
        """The greatest double in the bin, found with the very arithmetic that the database uses."""
        if code >= self.offset + self.count:
            return self.high
        level, scale = self._curve
        near = self.pole + scale / (level - code)
        inside, outside, reach = near, near, math.ulp(near)
        while not self.code(inside) <= code < self.code(outside):
            inside, outside, reach = max(near - reach, self.low), min(near + reach, self.high), 64 * reach
        while inside < (middle := inside / 2 + outside / 2) < outside:
            inside, outside = (middle, outside) if self.code(middle) <= code else (inside, middle)
        return inside

    def sql(self, value: str) -> str:
        """The code before it is rounded up."""
        if self.count == 1:
            return double(self.offset + 1)
        level, scale = self._curve
        return f"{double(level)} - {double(scale)} / ({value} - {double(self.pole)})"


@dataclass(frozen=True)
class Bins:
    pieces: tuple[Piece, ...]
    _edges: dict[int, float] = field(default_factory=dict, compare=False, repr=False)

    @property
    def count(self) -> int:
        return self.pieces[-1].offset + self.pieces[-1].count

    def sql(self, value: str) -> str:
        """The code, or NULL for NULL."""

        def among(pieces: Sequence[Piece]) -> str:
            if len(pieces) == 1:
                return pieces[0].sql(value)
            # Each test halves the bins, so that most rows pass few tests.
            middle = (pieces[0].offset + pieces[-1].offset + pieces[-1].count) / 2
            half = min(range(1, len(pieces)), key=lambda place: abs(pieces[place].offset - middle))
            limit, last = double(pieces[half].low), pieces[-1]
            # NULL fails every test and so ends in the last piece, whose code may be a constant.
            rest = f"WHEN {value} > {limit} THEN" if pieces[half] is self.pieces[-1] and last.count == 1 else "ELSE"
            return f"CASE WHEN {value} <= {limit} THEN {among(pieces[:half])} {rest} {among(pieces[half:])} END"

        return f"ceil({among(self.pieces)})" if self.count > 1 else f"CASE WHEN {value} IS NOT NULL THEN 1e0 END"

    def finer(self, times: int, first: int) -> "Bins":
        """Each bin becomes a run of so many codes, from `first`. A piece of one bin uses only the first of its run."""
        return Bins(
            tuple(
                replace(
                    piece, count=piece.count * times if piece.count > 1 else 1, offset=first - 1 + piece.offset * times
                )
                for piece in self.pieces
            )
        )

    def code(self, value: float) -> int:
        return self.pieces[bisect_left(self.pieces, value, key=lambda piece: piece.high)].code(value)

    def edge(self, code: int) -> float:
        if code not in self._edges:
            piece = self.pieces[bisect_left(self.pieces, code, key=lambda piece: piece.offset + piece.count)]
            self._edges[code] = piece.edge(code)
        return self._edges[code]


def fit_bins(quantiles: Sequence[float], common: Sequence[float], most: int) -> Bins:
    """At most `most` bins, from several quantiles a bin. Each `common` value gets a bin to itself."""
    walls = {wall for value in common for wall in (math.nextafter(value, -math.inf), value)}
    quantiles = [value for value in quantiles if value not in walls]
    share = max(1, math.ceil(len(quantiles) / (most - len(walls))))
    limits = [-math.inf, *sorted(walls - {math.inf})[: most - 1], math.inf]
    pieces = [
        piece
        for low, high in pairwise(limits)
        for piece in _even_pieces(low, high, [value for value in quantiles if low < value <= high], share)
    ]
    while sum(piece.count for piece in pieces) > most:
        pieces = _give_up_a_bin(pieces)
    offsets = accumulate((piece.count for piece in pieces), initial=0)
    return Bins(tuple(replace(piece, offset=offset) for piece, offset in zip(pieces, offsets, strict=False)))


def _even_pieces(low: float, high: float, inside: list[float], share: int) -> list[Piece]:
    count = len(inside) // share
    if count <= 1 or inside[0] == inside[-1]:
        return [Piece(low, high)]
    middle = inside[count // 2 * share - 1]
    if count > _CROWDING and (piece := _bent_at(middle, low, high, count)):
        # A bin is crowded if it holds two different values that many quantiles lie between.
        values = inside[:: math.ceil(share / 2)]
        pairs = zip(values, values[int(2 * _CROWDING) :], strict=False)
        if all(first == later or piece.code(first) < piece.code(later) for first, later in pairs):
            return [piece]
    if math.isinf(low) != math.isinf(high):
        # The values may end abruptly, which a curve that runs to infinity cannot follow. So the tail gets one bin.
        middle = inside[share - 1] if math.isinf(low) else inside[-share - 1]
    middle = min(middle, inside[bisect_left(inside, inside[-1]) - 1])
    lower = [value for value in inside if value <= middle]
    return _even_pieces(low, middle, lower, share) + _even_pieces(middle, high, inside[len(lower) :], share)


def _bent_at(middle: float, low: float, high: float, count: int) -> Piece | None:
    """The piece that has half its bins on each side of `middle`, if its arithmetic is safe from overflow."""
    below, above = middle - low, high - middle
    is_open = math.isinf(below + above)
    # PostgreSQL fails where a quotient rounds to zero, as a tiny one over a huge outlier would.
    if not (1e-9 if is_open else 1e-290) < min(below, above) < 1e280:
        return None
    bend = 1 / below - 1 / above
    pole = middle - 2 / math.copysign(max(abs(bend), _FLATTEST / min(below, above)), bend)
    return None if low <= pole <= high else Piece(low, high, count, pole)


def _give_up_a_bin(pieces: list[Piece]) -> list[Piece]:
    widest = max(pieces, key=lambda piece: piece.count)
    if widest.count > 1:
        return [replace(piece, count=piece.count - 1) if piece is widest else piece for piece in pieces]
    return [*pieces[:-2], Piece(pieces[-2].low, pieces[-1].high)]
