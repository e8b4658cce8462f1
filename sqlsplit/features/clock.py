"""Keeps a tree from learning single days by heart. The *clock* is the date by which the rows came in.

Where each day has its own luck, such as its weather, a thousand rows of one day are one observation of that luck. So
the date, and every column that follows it, may be cut only where the *days* give evidence for a cut.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from statistics import fmean

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.profile import Field
from sqlsplit.features.calendars import DAY, Calendar, day_of
from sqlsplit.schema.columns import Feature
from sqlsplit.schema.numbers import midpoint, value_at
from sqlsplit.sql import bisect_case, commas, double

_FEWEST_DAYS_A_SIDE = 5
_FOLLOWS = 0.8  # The share of a column's variance that the day must explain.
_LASTING = 0.75  # The share of a level's movement that must be in one direction.


@dataclass(frozen=True)
class Lucky(Field):
    """A column that follows the clock, as it is. What it tells of a day's luck holds only for days that were seen."""

    last: float | None = None
    """In the clock's own column: the end of the last of those days."""


def by_days(dataset: Dataset, clock: Calendar) -> tuple[list[Field], list[str]]:
    """The fields, with those that follow the clock made coarse or left out, and SQL for the new columns."""
    values, fields, columns, dropped = _daily_values(dataset, clock), [], [], []
    # A level that came and went says nothing of later rows, so then no column may stand for the date.
    _, levels = _segments(clock.days, clock.levels)
    lasting = abs(levels[-1] - levels[0]) > _LASTING * sum(abs(after - before) for before, after in pairwise(levels))
    for field in dataset.fields:
        series = values.get(field.alias, ())
        recurs = _recurs(series, ordered=field.feature.ordered)
        if not series or (not field.feature.ordered and (recurs or lasting)):
            fields.append(field)
        elif (recurs or lasting) and (cuts := _segments(series, clock.means if recurs else clock.levels)[0]):
            coarse, column = _coarse(field, cuts, whole_days=field == clock.field)
            fields.append(coarse)
            columns.append(column)
        else:
            dropped.append(field.feature)
    dataset.leave_out(dropped, _reason(clock))
    return fields, columns


def by_days_and_luck(dataset: Dataset, clock: Calendar) -> tuple[list[Field], list[str]]:
    """As `by_days`, and then the ordered columns that it left out or made coarse once more, marked as `Lucky`."""
    fields, columns = by_days(replace(dataset, is_part=True), clock)
    end = clock.days[-1] if clock.field.feature.family == "date" else (clock.days[-1] + 1) * DAY - 1
    followers = [field for field in dataset.fields if field not in fields]
    dataset.leave_out([field.feature for field in followers if not field.feature.ordered], _reason(clock))
    if not dataset.is_part:
        name, last = clock.field.feature.name, str(value_at(clock.field.feature, end))[:10]
        dataset.notice(f"Whole days of {name!r} differ by luck. The model uses that only for days up to {last}.")
    return fields + [
        Lucky(**vars(field), last=end if field == clock.field else None) for field in followers if field.feature.ordered
    ], columns


def _reason(clock: Calendar) -> str:
    return (
        f"whole days of {clock.field.feature.name!r} differ by luck, and these would only learn the past days by "
        "heart. Pass time=False to use them anyway"
    )


def _daily_values(dataset: Dataset, clock: Calendar) -> dict[str, Sequence[float]]:
    """By alias, each day's mean of the columns that hardly vary within a day."""
    others = [field for field in dataset.fields if field != clock.field and not field.ranked]
    found: dict[str, Sequence[float]] = {clock.field.alias: clock.days}
    for start in range(0, len(others), 500):
        batch = others[start : start + 500]
        finite = [
            f"CASE WHEN abs(CAST(x{i} AS DOUBLE)) < 1e100 THEN CAST(x{i} AS DOUBLE) END"
            for i in range(1, len(batch) + 1)
        ]
        figures = commas(f"count({value}), avg({value}), var_pop({value})" for value in finite)
        with replace(dataset, fields=(clock.field, *batch)).in_numbers() as numbers:
            listed = dataset.backend.fetch(f"""
                SELECT {day_of(clock.field, "x0")}, {figures} FROM {numbers}
                WHERE x0 IS NOT NULL GROUP BY 1 ORDER BY 1""")
        _, *columns = zip(*listed, strict=True)
        for field, sizes, means, variances in zip(batch, columns[::3], columns[1::3], columns[2::3], strict=True):
            if min(sizes) and max(sizes) > 1:
                within = sum(n * variance for n, variance in zip(sizes, variances, strict=True))
                centre = fmean(means, sizes)
                overall = within + sum(n * (mean - centre) ** 2 for n, mean in zip(sizes, means, strict=True))
                if within / (sum(sizes) - len(sizes)) < (1 - _FOLLOWS) * overall / sum(sizes):
                    found[field.alias] = [float(f"{mean:.9g}") for mean in means]
    return found


def _recurs(series: Sequence[float], *, ordered: bool) -> bool:
    """Whether a daily value comes round at least twice."""
    steps = [after - before for before, after in pairwise(series) if after != before]
    if ordered:
        return min(sum(step > 0 for step in steps), sum(step < 0 for step in steps)) >= 2
    return len(steps) + 1 >= 2 * len(set(series))


def _segments(series: Sequence[float], labels: Sequence[float]) -> tuple[list[float], list[float]]:
    """Thresholds on a daily value, by binary segmentation of the days at BIC's price, and the mean between them."""
    values, means = zip(*sorted(zip(series, labels, strict=True)), strict=True)
    sums, squares = (list(accumulate((mean**power for mean in means), initial=0.0)) for power in (1, 2))

    def error(start: int, end: int) -> float:
        return max(float(squares[end] - squares[start] - (sums[end] - sums[start]) ** 2 / (end - start)), 1e-12)

    ends, pending = [0, len(means)], [(0, len(means))]
    while pending:
        start, end = pending.pop()
        places = [
            at
            for at in range(start + _FEWEST_DAYS_A_SIDE, end - _FEWEST_DAYS_A_SIDE + 1)
            if values[at - 1] < values[at]
        ]
        if places:
            left, at = min((error(start, at) + error(at, end), at) for at in places)
            if (end - start) / 2 * math.log(error(start, end) / left) > 1.5 * math.log(len(means)):
                ends.append(at)
                pending += [(start, at), (at, end)]
    ends.sort()
    levels = [(sums[end] - sums[start]) / (end - start) for start, end in pairwise(ends)]
    return [midpoint(values[at - 1], values[at]) for at in ends[1:-1]], levels


def _coarse(field: Field, cuts: list[float], *, whole_days: bool) -> tuple[Field, str]:
    """A field that only says between which of the cuts a value lies."""
    if whole_days and field.feature.family == "timestamp":
        cuts = [(math.floor(cut) + 1) * DAY - 1 for cut in cuts]
    alias, value = f"{field.alias}_period", field.number
    period = bisect_case(value, list(map(double, cuts)), [str(place) for place in range(len(cuts) + 1)])
    thresholds = tuple(value_at(field.feature, cut) for cut in cuts)
    stand_in = Feature(field.feature.name, "INTEGER", ordered=True)
    coarse = Field(
        stand_in, alias, field.may_be_missing, span=(0, len(cuts)), stands_for=field.feature, thresholds=thresholds
    )
    return coarse, f"CASE WHEN {value} IS NOT NULL THEN {period} END AS {alias}"
