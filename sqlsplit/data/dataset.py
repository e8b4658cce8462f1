"""The rows to learn from, with what is known of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlsplit import feedback
from sqlsplit.backends import Backend, Dialect, Table
from sqlsplit.data.labelled import Totals
from sqlsplit.data.options import DataOptions, Roles
from sqlsplit.data.profile import Field
from sqlsplit.data.target import Scale
from sqlsplit.errors import DataError, listing
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.schema.numbers import rank_number, value_at
from sqlsplit.sql import Expr, commas, named, sql


@dataclass(frozen=True)
class Dataset:
    backend: Backend
    roles: Roles
    target: Feature
    """Its categories are the classes. A numeric target is ordered, and has none."""
    fields: tuple[Field, ...]
    totals: Totals
    aliases: Mapping[Column, str]
    options: DataOptions
    rows: str
    """A query for the rows: `label`, `weight`, `copies` (the frequency), and each column under its alias."""
    category_counts: Table | None = None
    """The rows of each category and label, if they were counted while the categories were listed."""
    scale: Scale | None = None
    """Of a numeric target."""
    missing_marks: tuple[str, ...] = ()
    positive: int | None = None
    """The place of the class that the user called positive."""
    notices: list[str] = field(default_factory=list)
    findings: dict[type, Any] = field(default_factory=dict)
    """By its type, what a search of all the rows found. Like the notices, it is shared with their parts."""
    is_part: bool = False
    """Whether the rows are a fold or a sample of those that the user gave."""
    original: "Dataset | None" = None
    """Where the features have been prepared for learning: the rows as a model reads them."""
    roots: tuple[Totals, ...] = ()
    """Where the rows are several parts, each for a tree of its own: the totals of each."""

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(found.feature for found in self.fields)

    @property
    def is_regression(self) -> bool:
        return self.target.ordered

    @property
    def label(self) -> Expr:
        """A row's label as a number: its class's place from 0, or the numeric target itself."""
        if self.is_regression:
            return sql("label")
        return sql("$place - 1", place=place_of(self.target, "label", self.backend.dialect))

    @property
    def classes(self) -> int:
        return len(self.target.categories)

    @property
    def positive_label(self) -> object:
        return None if self.positive is None else self.target.values[self.positive]

    @property
    def largest(self) -> Totals:
        """Of the rows that any one tree learns from."""
        return max(self.roots, key=lambda totals: totals.rows, default=self.totals)

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            feedback.notice(message)

    def with_rows(self, rows: str) -> "Dataset":
        """The same columns over other rows, such as a part of these."""
        [(records, total)] = self.backend.fetch(f"SELECT count(*), sum(copies) FROM ({rows}) AS chosen")
        totals = replace(self.totals, records=records, rows=total or 0)
        return replace(self, rows=rows, totals=totals, category_counts=None, is_part=True)

    def leave_out(self, columns: Sequence[Column], reason: str) -> None:
        """Tell the user. What a fold leaves out is no news."""
        if columns and not self.is_part:
            self.notice(f"Left out {listing((column.name for column in columns), most=50)}: {reason}.")

    def without(self, fields: Sequence[Field], reason: str) -> "Dataset":
        self.leave_out([field.feature for field in fields], reason)
        left_out = {field.alias for field in fields}
        if not (others := tuple(field for field in self.fields if field.alias not in left_out)):
            raise DataError(" ".join(["No column is left to learn from.", *self.notices]))
        return replace(self, fields=others)

    def is_whole(self, field: Field) -> bool:
        fractions = f"SELECT 1 FROM ({self.rows}) AS chosen WHERE {field.alias} <> floor({field.alias}) LIMIT 1"
        return field.feature.family == "integer" or not self.backend.fetch(fractions)

    def without_groups(self) -> "Dataset":
        """The same rows, taken as independent of each other and of time."""
        return replace(self, roles=replace(self.roles, group=None, time=None), options={**self.options, "group": False})

    def in_numbers(self, *carried: str) -> Table:
        """A view of the rows in numbers: the root `node`, the `label`, and feature i as `x<i>`.

        A category is its place from 1, and a missing value is NULL.
        """
        values = [named(self._number(found), f"x{index}") for index, found in enumerate(self.fields)]
        node = "node" if self.roots else "0 AS node"
        columns = commas([node, "$label AS label", "weight", "copies", *carried, "$numbers"])
        template = f"SELECT {columns} FROM ({self.rows}) AS chosen"
        return self.backend.define(sql(template, label=self.label, numbers=values), "numbers")

    def values_at(self, index: int, thresholds: set[float]) -> dict[float, float | str]:
        """Thresholds on `x<index>` as values of the feature itself."""
        found = self.fields[index]
        if found.stands_for:
            return {threshold: found.thresholds[int(threshold)] for threshold in thresholds}
        if not found.ranked:
            return {threshold: value_at(found.feature, threshold) for threshold in thresholds}
        ranks = f"SELECT {rank_number(found.alias)} AS place, {found.alias} FROM ({self.rows}) AS chosen"
        wanted = commas(map(int, thresholds))
        query = f"SELECT DISTINCT place, CAST({found.alias} AS TEXT) FROM ({ranks}) AS ranks WHERE place IN ({wanted})"
        values = self.backend.fetch_pairs(query)
        return {threshold: values[int(threshold)] for threshold in thresholds}

    def _number(self, found: Field) -> Expr:
        if not found.feature.ordered:
            return self.backend.known_place(sql(found.alias), found.feature.literals)
        return sql(found.number)


def place_of(feature: Feature, alias: str, dialect: Dialect) -> Expr:
    return dialect.known_place(sql(alias), feature.literals)
