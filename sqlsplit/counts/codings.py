"""Gives each feature's values small integer codes, from 1. An ordered feature's codes keep its order."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.counts.bins import Bins, fit_bins
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.numbers import midpoint
from sqlsplit.engine.sql import bisect_case, chain, commas, double, sql, union

_QUANTILES_PER_BIN = 8
_SAMPLE_PER_BIN = 64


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


def choose_codings(dataset: Dataset, bins: int | None, *, exact: bool) -> tuple[Coding, ...]:
    """Without `bins`, ordered features keep only their raw values. It reads `scratch.examples`."""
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
        # A hash of the contents picks the same sample in any row order.
        step = max(1, int(dataset.tally.rows) // (bins * _SAMPLE_PER_BIN))
        sampled = f"hash(hash({commas(f'x{index}' for index in pending)})) % {step} = 0"
        quantiles = _quantiles(dataset, pending, sampled, bins)
        # Such a sample takes equal rows all or none, which misleads where values are few. Those are cheap to count.
        if step > 1 and (few := [index for index in pending if len(quantiles[index]) < 2 * bins]):
            quantiles |= _quantiles(dataset, few, "true", bins)
        codings |= {index: _coding(quantiles[index], bins, exact) for index in pending}
    return tuple(codings[index] for index in range(len(codings)))


def _quantiles(
    dataset: Dataset, features: list[int], where: str, bins: int
) -> dict[int, list[tuple[float, int, float]]]:
    """For each feature: values, how many quantiles each stands for, and its share of the rows.

    A value weighs at most one bin, so that a common one leaves bins for the rest. All are listed if they are few.
    """
    found: dict[int, list[tuple[float, int, float]]] = defaultdict(list)
    for start in range(0, len(features), 64):
        batch = features[start : start + 64]
        steps = {
            "sample": f"SELECT copies, {commas(f'x{index}' for index in batch)} FROM scratch.examples WHERE {where}",
            "tallies": union(
                f"SELECT {index} AS feature, CAST(x{index} AS DOUBLE) AS value, sum(copies) AS weight "
                f"FROM sample WHERE x{index} IS NOT NULL GROUP BY x{index}"
                for index in batch
            ),
            "capped": f"""
                SELECT feature, value, weight / whole AS share, least(weight, ceil(whole / {bins})) AS weight, kinds
                FROM tallies JOIN (
                    SELECT feature, sum(weight) AS whole, count(*) AS kinds FROM tallies GROUP BY feature
                ) AS totals USING (feature)""",
            "running": f"""
                SELECT *, sum(weight) OVER (PARTITION BY feature ORDER BY value ROWS UNBOUNDED PRECEDING) AS upto,
                    sum(weight) OVER (PARTITION BY feature) / {bins * _QUANTILES_PER_BIN} AS stride
                FROM capped""",
            "marked": "SELECT *, floor(upto / stride) - floor((upto - weight) / stride) AS marks FROM running",
        }
        result = (
            f"SELECT feature, value, marks, share FROM marked WHERE marks > 0 OR kinds <= {2 * bins} ORDER BY value"
        )
        for index, value, marks, share in dataset.engine.fetch(sql(chain(steps, result))):
            found[index].append((value, int(marks), share))
    return {index: found[index] for index in features}


def _coding(quantiles: list[tuple[float, int, float]], bins: int, exact: bool) -> Coding:
    if len(quantiles) <= bins and sum(share for _, _, share in quantiles) > 1 - 1e-13 * bins:
        return Coding(len(quantiles), tuple(value for value, _, _ in quantiles))
    if not quantiles:
        return Coding(1)
    common = [value for value, _, share in quantiles if share > max(0.05, 4 / bins)]
    fitted = fit_bins([value for value, marks, _ in quantiles for _ in range(marks)], common, bins)
    return Coding(fitted.count, bins=fitted, raw=exact)
