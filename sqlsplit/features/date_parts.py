"""The weekday, hour and month of a date, as features."""

from collections.abc import Iterator
from typing import Literal

from sqlsplit.backends import Dialect
from sqlsplit.data.profile import Field
from sqlsplit.features.calendars import Calendar
from sqlsplit.schema.columns import Derivation, Feature
from sqlsplit.sql import Expr, named, sql

# The days that two cycles take, and the number of categories. Hours are ordered.
_PARTS: dict[Literal["weekday", "hour", "month"], tuple[int, int]] = {
    "weekday": (14, 7),
    "hour": (2, 0),
    "month": (730, 12),
}


def date_parts(calendar: Calendar, dialect: Dialect) -> Iterator[tuple[Field, Expr]]:
    """Those that come round at least twice in the training rows, each with its column."""
    date = calendar.field
    for part, (days, count) in _PARTS.items():
        if calendar.span >= days and (calendar.has_times or part != "hour"):
            categories = tuple(str(value) for value in range(1, count + 1))
            name, derived = f"{part}({date.feature.name})", Derivation(part, date.feature)
            feature = Feature(name, "INTEGER", not count, categories, derived=derived)
            field = Field(feature, f"{date.alias}_{part}", date.may_be_missing, count, None if count else (0, 23))
            yield field, named(dialect.date_part(part, sql(date.alias), date.feature.type), field.alias)
