"""Gives each feature's values small integer codes, from 1. A missing value has the code 0."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlsplit.backends import Table
from sqlsplit.data.dataset import Dataset
from sqlsplit.growth.binning.bins import Bins, fit_bins
from sqlsplit.growth.binning.quantiles import Quantiles, quantiles_of
from sqlsplit.schema.numbers import midpoint
from sqlsplit.sql import bisect_case, double


@dataclass(frozen=True)
class Coding:
    """A code stands for one of the `categories`, one of the ordered `values`, or one of the `bins`."""

    size: int
    """The greatest code, or 0 when the feature has no codes."""
    ordered: bool = True
    categories: Sequence[str] = ()
    values: Sequence[float] = ()
    bins: Bins | None = None
    raw: bool = False
    """Whether rows keep the value itself, for exact thresholds."""
    droppable: int = 0
    """How many low bits a code can lose, and still differ from the 0 of a missing value."""
    has_missing: bool = True

    @cached_property
    def category_codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories, 1)}

    def named(self, codes: Iterable[int]) -> tuple[str, ...]:
        """The categories that have these codes, in order."""
        return tuple([self.categories[code - 1] for code in sorted(codes) if code])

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
        """The threshold between two neighbouring positions in a histogram, which are raw values or else codes."""
        if self.raw:
            return midpoint(cut, following)
        if self.bins:
            return self.bins.edge(int(cut + following - 1) // 2)
        return midpoint(self.values[int(cut) - 1], self.values[int(following) - 1])

    def code(self, threshold: float) -> int:
        """The greatest code that a value up to the threshold can have."""
        return self.bins.code(threshold) if self.bins else bisect_right(self.values, threshold)


def choose_codings(
    dataset: Dataset, numbers: Table, bins: int | None, *, exact: bool, finer: int = 1
) -> tuple[Coding, ...]:
    """`numbers` is the dataset in numbers. Without `bins`, ordered features keep only their raw values.

    For an exact search, each bin is cut into `finer`, which is a power of two.
    """
    codings: dict[int, Coding] = {}
    for index, field in enumerate(dataset.fields):
        if not field.feature.ordered:
            codings[index] = Coding(max(1, len(field.feature.categories)), False, field.feature.categories)
        elif bins is None:
            codings[index] = Coding(0, raw=True)
        elif field.span and field.spans_under(bins):
            values = range(field.span[0], field.span[1] + 1)
            codings[index] = Coding(len(values), values=values)
    if bins and (pending := [index for index in range(len(dataset.fields)) if index not in codings]):
        quantiles = quantiles_of(dataset, numbers, pending, bins)
        codings |= {index: _from_quantiles(quantiles[index], bins, exact, finer) for index in pending}
    return tuple(replace(codings[i], has_missing=field.may_be_missing) for i, field in enumerate(dataset.fields))


def _from_quantiles(quantiles: Quantiles, bins: int, exact: bool, finer: int) -> Coding:
    if len(quantiles) <= bins and sum(share for _, _, share in quantiles) > 1 - 1e-13 * bins:
        return Coding(len(quantiles), values=tuple(value for value, _, _ in quantiles))
    if not quantiles:
        return Coding(1)
    common = [value for value, _, share in quantiles if share > max(0.05, 4 / bins)]
    marked = [value for value, marks, _ in quantiles for _ in range(marks)]
    if not exact:
        fitted = fit_bins(marked, common, bins)
        return Coding(fitted.count, bins=fitted)
    # The lowest eighth of the codes stays unused, so that bins can be merged down to eight and none becomes 0.
    unused = max(1, (bins + 1) // 8)
    fitted = fit_bins(marked, common, bins + 1 - unused).finer(finer, first=unused * finer)
    return Coding(fitted.count, bins=fitted, raw=True, droppable=(unused * finer).bit_length() - 1)
