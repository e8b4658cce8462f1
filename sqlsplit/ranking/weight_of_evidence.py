"""Weight of evidence, and the choice of the bins that hold the most of it. The rows have been counted already."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

MAX_BINS = 10
MIN_SHARE = 0.05
_SIGNIFICANT = 6.63  # Chance exceeds this chi-squared statistic, of one degree of freedom, once in a hundred times.
_MOST_PARTS = 64
_RARE_SHARE, _RARE_ROWS = 0.01, 10


@dataclass(frozen=True)
class Bin:
    """The classes' weights are on the scale where the average row weighs 1."""

    parts: tuple[Any, ...]
    """Its bands in order, or its categories. None stands for missing values."""
    rows: float
    positives: float
    negatives: float

    @property
    def rate(self) -> float:
        return self.positives / (self.positives + self.negatives)


def merged(bins: Iterable[Bin]) -> Bin:
    parts, *sums = zip(*((each.parts, each.rows, each.positives, each.negatives) for each in bins), strict=True)
    return Bin(tuple(part for own in parts for part in own), *map(math.fsum, sums))


def evidence(positives: float, negatives: float, whole: Bin) -> tuple[float, float]:
    """A bin's weight of evidence, ln(share of negatives / share of positives), and its information value.

    Where the bin lacks a class, both shares grow by half a row of that class. That keeps the sign, and is finite.
    """
    if not (whole.positives and whole.negatives):
        return 0.0, 0.0
    good, bad = negatives / whole.negatives, positives / whole.positives
    half_row = 0.0 if good and bad else 0.5 / (whole.positives if good else whole.negatives)
    weight = math.log((good + half_row) / (bad + half_row))
    return weight, (good - bad) * weight


Way = tuple[float, tuple[int, ...], float]
"""A way to bin the first few parts: its score, the ends of its bins, and its last bin's rate times the direction."""


def _undominated(ways: Iterable[Way]) -> list[Way]:
    """Without those that take more bins for no higher score."""
    kept: list[Way] = []
    for way in sorted(ways, key=lambda way: len(way[1])):
        if not kept or way[0] > kept[-1][0]:
            kept.append(way)
    return kept


@dataclass(frozen=True)
class Binning:
    whole: Bin
    evenness: float
    """Unequal weights make rates less certain, as if there were only this share of the rows."""
    max_bins: int = MAX_BINS
    min_share: float = MIN_SHARE
    monotone: bool = False

    def choose(self, parts: Mapping[Any, Bin], *, ordered: bool) -> list[Bin]:
        """The best bins of a feature's bands or categories, and then that of its missing values."""
        known = [parts[name] for name in sorted(parts.keys() - {None})]
        if known:
            known = known if ordered else self._by_rate(known)
            directions = (1, -1) if self.monotone and ordered else (0,)
            _, ends = max(self._best_ends(known, direction) for direction in directions)
            known = [merged(known[start:end]) for start, end in pairwise(ends)]
        return known + ([parts[None]] if None in parts else [])

    def _best_ends(self, parts: Sequence[Bin], direction: int) -> tuple[float, tuple[int, ...]]:
        """The greatest information value less a price for each bin, and where those bins start and end.

        Rates must rise for a `direction` of 1, and fall for -1. The search is dynamic programming.
        """
        whole = self.whole
        # Information value is about chi-squared × (1 / positives + 1 / negatives).
        price = _SIGNIFICANT / self.evenness * sum(1 / (total or 1) for total in (whole.positives, whole.negatives))
        least = min(self.min_share * whole.rows, sum(part.rows for part in parts)) - 1e-6
        # For each number of parts, the ways to bin them that may yet be best.
        ways: list[list[Way]] = [[(0.0, (0,), -math.inf)]]
        for end in range(1, len(parts) + 1):
            best: dict[tuple[int, int], Way] = {}
            rows = positives = negatives = 0.0
            for start in reversed(range(end)):
                part = parts[start]
                rows, positives, negatives = rows + part.rows, positives + part.positives, negatives + part.negatives
                if rows < least or not ways[start]:
                    continue
                gain = evidence(positives, negatives, whole)[1] - price
                rate = direction * positives / (positives + negatives)
                for score, ends, previous in ways[start]:
                    if len(ends) <= self.max_bins and previous <= rate:
                        # Without a direction, what may follow does not depend on where the last bin starts.
                        key = len(ends), start * direction
                        if key not in best or score + gain > best[key][0] + 1e-12:
                            best[key] = score + gain, (*ends, end), rate
            ways.append(list(best.values()) if direction else _undominated(best.values()))
        return max(ways[-1])[:2]

    def _by_rate(self, categories: Sequence[Bin]) -> list[Bin]:
        """A few dozen sets of categories, from the lowest rate to the highest.

        Sorted by their own rates, rare categories would look informative by chance. So they count as one, except those
        that differ from the whole by more than the luckiest of so many would.
        """
        few, luck = max(_RARE_SHARE * self.whole.rows, _RARE_ROWS), _SIGNIFICANT + 2 * math.log(len(categories))
        rare = {each for each in categories if each.rows < few and self._deviance(each) < luck}
        by_rate = defaultdict(list)
        for each in [each for each in categories if each not in rare] + ([merged(rare)] if rare else []):
            by_rate[round(each.rate, 12)].append(each)
        parts = [merged(by_rate[rate]) for rate in sorted(by_rate)]
        if len(parts) <= _MOST_PARTS:
            return parts
        bands = defaultdict(list)
        for part, upto in zip(parts, accumulate(part.rows for part in parts), strict=True):
            bands[int((upto - part.rows / 2) / self.whole.rows * _MOST_PARTS)].append(part)
        return [merged(band) for band in bands.values()]

    def _deviance(self, own: Bin) -> float:
        """The likelihood-ratio statistic (G²) for the difference between a bin's rate and that of all the rows."""
        weight, rate = own.positives + own.negatives, self.whole.rate
        pairs = (own.positives, weight * rate), (own.negatives, weight * (1 - rate))
        return (
            2 * self.evenness * sum(seen * math.log(seen / expected) for seen, expected in pairs if seen and expected)
        )
