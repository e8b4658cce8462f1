"""What one look at the rows tells about each column."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

from sqlsplit import limits
from sqlsplit.backends import Backend, Table
from sqlsplit.data.labelled import Totals
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.schema.numbers import fits_double, number, rank_number


@dataclass(frozen=True)
class Field:
    """A feature as it stands in the labelled rows."""

    feature: Feature
    alias: str
    may_be_missing: bool
    distinct: int = 0
    """For categories."""
    span: tuple[int, int] | None = None
    """The least and greatest value, for integers and dates."""
    present: int = 0
    """The records that have a value, if they have been counted."""
    ranked: bool = False
    """Whether its values are too fine for doubles, so that their ranks stand in for them."""
    rarest: float = 0
    """The rows of its rarest category."""
    stands_for: Feature | None = None
    """The model's feature, where this one holds whole numbers from 0 in its place."""
    thresholds: tuple[float | str, ...] = ()
    """For each of those numbers, the model's threshold that lies just above it."""

    def as_it_is(self) -> "Field":
        """For a model that reads this very column, whatever it was prepared from."""
        return replace(self, feature=replace(self.feature, name=self.alias, derived=None), stands_for=None)

    def spans_under(self, values: int) -> bool:
        """Whether it holds whole numbers, which are at most so many from the least to the greatest."""
        return bool(self.span and self.span[1] - self.span[0] < values)

    @property
    def group_key(self) -> str:
        """SQL to group by its values. As integers, DuckDB would give them an array as long as their span."""
        return f"CAST({self.alias} AS DOUBLE)" if self.span and self.feature.is_number else self.alias

    @property
    def number(self) -> str:
        """SQL for an ordered value as a number."""
        return rank_number(self.alias) if self.ranked else number(self.feature, self.alias)


def profile_ordered(backend: Backend, rows: str, columns: Mapping[Column, str], totals: Totals) -> dict[Column, Field]:
    """The figures often come straight from a file's statistics. To rule out a float's NaN would take a read."""
    profiled = {column: alias for column, alias in columns.items() if column.family != "float"}
    figures = []
    for column, alias in profiled.items():
        fits, spanned = fits_double(column, alias), column.family in ("integer", "date")
        ends = [f"CASE WHEN {fits} THEN {number(column, f'{end}({alias})')} END" for end in ("min", "max")]
        figures += [f"count({alias})", *(ends if spanned else ["NULL", "NULL"]), fits]
    found = iter(backend.aggregate(figures, rows))  # A truth may come as a number, and NULL is not false.
    fields = {}
    for column, alias in columns.items():
        present, least, greatest, fit = islice(found, 4) if column in profiled else (0, None, None, True)
        span = (int(least), int(greatest)) if least is not None and greatest is not None else None
        feature = Feature(column.name, column.type, ordered=True)
        fields[column] = Field(feature, alias, present < totals.records, span=span, present=present, ranked=fit == 0)
    return fields


def profile_categories(backend: Backend, categories: Table, columns: Mapping[Column, str]) -> dict[Column, Field]:
    """Columns with too many values come back without their categories."""
    found = defaultdict(list)
    for alias, *row in backend.fetch(f"""
        SELECT alias, CASE WHEN known <= {limits.CATEGORIES} THEN category END, count(category), count(*),
            min(CASE WHEN category IS NOT NULL THEN size END)
        FROM (
            SELECT alias, category, sum(copies) AS size, count(category) OVER (PARTITION BY alias) AS known
            FROM {categories} GROUP BY alias, category
        ) AS listed GROUP BY 1, 2"""):
        found[alias].append(row)
    fields = {}
    for column, alias in columns.items():
        values, known, groups, sizes = zip(*found[alias], strict=True)
        feature = Feature(column.name, column.type, False, column.sort(value for value in values if value is not None))
        rarest = min(filter(None, sizes), default=0)
        fields[column] = Field(feature, alias, sum(known) < sum(groups), sum(known), rarest=rarest)
    return fields


def near_twins(feature: Feature) -> list[str]:
    """The first categories that are probably one value, typed in different ways."""
    spellings = defaultdict(list)
    for category in feature.categories if feature.family == "text" else ():
        spellings[unicodedata.normalize("NFKC", category).casefold().strip().removesuffix(".")].append(category)
    return next((twins for twins in spellings.values() if len(twins) > 1), [])
