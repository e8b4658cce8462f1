"""Gives each feature's values small integer codes, from 1. An ordered feature's codes keep its order."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.counts.bins import Bins, fit_bins
from sqlsplit.counts.quantiles import Quantiles, quantiles_of
from sqlsplit.data.dataset import Dataset
from sqlsplit.schema.numbers import midpoint
from sqlsplit.sql import bisect_case, double


@dataclass(frozen=True)
class Coding:
    """At most one of `values` and `bins` is set; with neither, the feature is categories or is not coded."""

    size: int
    """The greatest code, or 0 when the feature has no codes."""
    values: Sequence[float] = ()
    """The value of each code, where each has one."""
    bins: Bins | None = None
    raw: bool = False
    """Whether the value itself is kept, for exact thresholds."""
    droppable: int = 0
    """How many low bits a code can lose, and still differ from the 0 of a missing value."""

    def sql(self, value: str) -> str:
        if self.bins:
            return self.bins.sql(value)
        if isinstance(self.values, range) and self.values:
            return f"CAST({value} AS BIGINT) - ({self.values.start - 1})"
        if self.values:
            limits = [double(limit) for limit in self.values[:-1]]
            code = bisect_case(value, limits, [str(code + 1) for code in range(self.size)])
            return f"CASE WHEN {value} IS NOT NULL THEN {code} END"
        return value

    def threshold(self, cut: float, following: float) -> float:
        """The threshold between two neighbouring positions, which are raw values or else codes."""
        if self.raw:
            return midpoint(cut, following)
        if self.bins:
            return self.bins.edge(int(cut + following - 1) // 2)
        return midpoint(self.values[int(cut) - 1], self.values[int(following) - 1])

    def code(self, threshold: float) -> int:
        """The greatest code that a value up to the threshold can have."""
        return self.bins.code(threshold) if self.bins else bisect_right(self.values, threshold)


def choose_codings(dataset: Dataset, bins: int | None, *, exact: bool, finer: int = 1) -> tuple[Coding, ...]:
    """Without `bins`, ordered features keep only their raw values. It reads `scratch.examples`.

    For an exact search, each bin is cut into `finer`, which is a power of two.
    """
    codings: dict[int, Coding] = {}
    for index, field in enumerate(dataset.fields):
        if not field.feature.ordered:
            codings[index] = Coding(max(1, len(field.feature.categories)))
        elif bins is None:
            codings[index] = Coding(0, raw=True)
        elif field.span and field.span[1] - field.span[0] < bins:
            values = range(field.span[0], field.span[1] + 1)
            codings[index] = Coding(len(values), values)
    if pending := [index for index in range(len(dataset.fields)) if index not in codings]:
        assert bins
        quantiles = quantiles_of(dataset, pending, bins)
        codings |= {index: _coding(quantiles[index], bins, exact, finer) for index in pending}
    return tuple(codings[index] for index in range(len(codings)))


def _coding(quantiles: Quantiles, bins: int, exact: bool, finer: int) -> Coding:
    if len(quantiles) <= bins and sum(share for _, _, share in quantiles) > 1 - 1e-13 * bins:
        return Coding(len(quantiles), tuple(value for value, _, _ in quantiles))
    if not quantiles:
        return Coding(1)
    common = [value for value, _, share in quantiles if share > max(0.05, 4 / bins)]
    marked = [value for value, marks, _ in quantiles for _ in range(marks)]
    if not exact:
        fitted = fit_bins(marked, common, bins)
        return Coding(fitted.count, bins=fitted)
    unused = max(1, (bins + 1) // 8)  # So that bins can be merged until there are eight.
    fitted = fit_bins(marked, common, bins + 1 - unused).finer(finer, first=unused * finer)
    return Coding(fitted.count, bins=fitted, raw=True, droppable=(unused * finer).bit_length() - 1)
