"""Follows the target from day to day, to find a date whose days have their own luck, or over which it drifts."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.profile import Field, profile_ordered
from sqlsplit.features.signals import signals
from sqlsplit.sql import commas, double

DAY = 86_400 * 10**6
_FEWEST_DAYS = 30
_FEWEST_ROWS_A_DAY = 5


@dataclass(frozen=True)
class Calendar:
    """The label's mean on each day of one date column."""

    field: Field
    days: Sequence[int]
    """Counted from 1970."""
    rows: Sequence[float]
    means: Sequence[float]
    variance: float
    """Of one row."""
    has_times: bool

    @property
    def span(self) -> int:
        return self.days[-1] - self.days[0] + 1

    @property
    def levels(self) -> list[float]:
        """The means without what comes back each week and, given two years, each year."""
        levels = _less_cycle(self.means, self.days, lambda day: day % 7)
        return _less_cycle(levels, self.days, lambda day: day % 365.25 // 30.44) if self.span >= 730 else levels

    @property
    def luck(self) -> float:
        """The overdispersion of days: how much more neighbours differ than their few rows explain, in standard errors.

        No single day counts for much, so that a lasting change is not taken for luck.
        """
        pairs = zip(pairwise(self.levels), pairwise(self.rows), strict=True)
        steps = [min((a - b) ** 2 / (self.variance * (1 / m + 1 / n)), 9) for (a, b), (m, n) in pairs]
        return (fmean(steps) - 1) / math.sqrt(3 / len(steps))

    @property
    def drift(self) -> float:
        """The same for all differences between days."""
        levels = self.levels
        centre = fmean(levels, self.rows)
        spread = fmean(
            rows * (level - centre) ** 2 / self.variance for rows, level in zip(self.rows, levels, strict=True)
        )
        return (spread - 1) / math.sqrt(2 / len(levels))

    @property
    def can_be_judged(self) -> bool:
        return len(self.days) >= _FEWEST_DAYS and self.variance > 1e-12


def calendars(dataset: Dataset) -> list[Calendar]:
    """One for each date or timestamp, the `time` column included, and each signal of the target."""
    fields = list(dataset.fields)
    if (time := dataset.roles.time) and time.name not in {feature.name for feature in dataset.features}:
        rows = f"({dataset.rows}) AS chosen"
        fields += profile_ordered(dataset.backend, rows, {time: dataset.aliases[time]}, dataset.totals).values()
    found = []
    for field in fields:
        if field.feature.ordered and field.feature.family in ("date", "timestamp") and not field.ranked:
            day, moment = day_of(field, "x0"), "x0" if field.feature.family == "timestamp" else "0"
            sums = commas(f"sum(copies * {each}), sum(copies * {each} * {each})" for each in signals(dataset))
            with replace(dataset, fields=(field,)).in_numbers() as numbers:
                listed = dataset.backend.fetch(f"""
                    SELECT {day}, sum(copies), min({moment}), max({moment}), {sums}
                    FROM {numbers} WHERE x0 IS NOT NULL GROUP BY 1 ORDER BY 1""")
            if not listed:
                continue
            days, sizes, firsts, lasts, *totals = zip(*listed, strict=True)
            has_times = len({int(moment) % DAY for moment in firsts + lasts}) > 1
            for own, squares in zip(totals[::2], totals[1::2], strict=True):
                means = [round(total / size, 9) for total, size in zip(own, sizes, strict=True)]
                variance = round(sum(squares) / sum(sizes) - (sum(own) / sum(sizes)) ** 2, 9)
                found.append(Calendar(field, list(map(int, days)), sizes, means, variance, has_times))
    return found


def find_clock(found: Sequence[Calendar]) -> Calendar | None:
    """The date whose days have their own luck, if one does."""
    return max((each for each in found if each.can_be_judged and each.luck > 4), key=lambda c: c.luck, default=None)


def find_drift(found: Sequence[Calendar]) -> Calendar | None:
    """The clock or, failing that, a date with many rows a day over which the target changes."""
    busy = [each for each in found if each.can_be_judged and fmean(each.rows) >= _FEWEST_ROWS_A_DAY]
    return find_clock(found) or max((each for each in busy if each.drift > 4), key=lambda c: c.drift, default=None)


def day_of(field: Field, number: str) -> str:
    return number if field.feature.family == "date" else f"floor({number} / {double(DAY)})"


def _less_cycle(means: Sequence[float], days: Sequence[int], phase: Callable[[int], Hashable]) -> list[float]:
    by_phase = defaultdict(list)
    for day, mean in zip(days, means, strict=True):
        by_phase[phase(day)].append(mean)
    usual = {key: fmean(listed) for key, listed in by_phase.items()}
    return [mean - usual[phase(day)] for day, mean in zip(days, means, strict=True)]
