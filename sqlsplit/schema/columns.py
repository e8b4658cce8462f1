"""A column's type, and what follows from it.

Python holds a category, a label or a date as the text that the database prints for it, which loses nothing.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from sqlglot import exp

from sqlsplit.errors import DataError, ParameterError, suggest
from sqlsplit.sql import Expr, cast, constant, text

Family = Literal["integer", "float", "decimal", "date", "time", "timestamp", "interval", "boolean", "text"]

FAMILIES: dict[Family, str] = {
    "integer": r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)",
    "float": r"FLOAT|DOUBLE",
    "decimal": r"DECIMAL\([0-9]{1,2},[0-9]{1,2}\)",
    "date": r"DATE",
    "time": r"TIME(_NS| WITH TIME ZONE)?",
    "timestamp": r"TIMESTAMP(_S|_MS|_NS| WITH TIME ZONE)?",
    "interval": r"INTERVAL",
    "boolean": r"BOOLEAN",
    "text": r"VARCHAR",
}
_MOMENTS: dict[Family, Callable[[str], object]] = {
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timestamp": dt.datetime.fromisoformat,
}
CALENDAR_NAMES = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
READ_AS_TEXT = r"""ENUM\(.*\)|UUID|VARCHAR COLLATE .*|"?NULL"?"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """The type's name in DuckDB, whichever engine holds the column."""
    ambiguity: str = field(default="", compare=False, repr=False, kw_only=True)
    """Why a file's column that had to be read as text may be meant as numbers or dates."""

    @classmethod
    def of(cls, name: str, type_: str) -> "Column":
        if type_ == "NUMERIC":  # PostgreSQL's number of any length.
            return cls(name, "DOUBLE")
        return cls(name, "VARCHAR" if re.fullmatch(READ_AS_TEXT, type_, re.DOTALL) else type_)

    @cached_property
    def family(self) -> Family | None:
        """None for nested and binary types, which a tree cannot test."""
        return next((family for family, types in FAMILIES.items() if re.fullmatch(types, self.type)), None)

    @property
    def is_number(self) -> bool:
        return self.family in ("integer", "float", "decimal")

    @property
    def is_long_decimal(self) -> bool:
        """Whether it may have more digits than a double."""
        return self.family == "decimal" and int(self.type[len("DECIMAL(") :].partition(",")[0]) > 15

    @property
    def is_moment(self) -> bool:
        return self.family in ("date", "time", "timestamp")

    @property
    def has_order(self) -> bool:
        return self.family not in ("boolean", "text", None)

    def literal(self, value: str) -> Expr:
        if self.type == "VARCHAR":
            return text(value)
        if self.type == "BOOLEAN":
            return exp.Boolean(this=value == "true")
        return constant(int(value)) if self.family == "integer" else cast(text(self.spelt(value)), self.type)

    def spelt(self, value: str) -> str:
        """A value's text in a form that no setting gives another meaning."""
        # Under PostgreSQL's interval style sql_standard, a minus sign at the very start negates every field.
        return f"0 weeks {value}" if self.family == "interval" and re.match("-[0-9]+ [a-z]", value) else value

    def parse(self, value: str) -> Any:
        """The Python value that the text stands for. Where Python has none, as for an infinite date, the text."""
        match self.family:
            case "boolean":
                return value == "true"
            case "integer":
                return int(value)
            case "float":
                return float(value)
            case "decimal":
                return Decimal(value)
            case "date" | "timestamp" | "time" if self.type not in ("TIMESTAMP_NS", "TIME_NS"):
                with suppress(ValueError):
                    return _MOMENTS[self.family](value)
        return value

    def printed(self, value: str) -> str:
        """A value's text as DuckDB prints it. Each engine has its own way with floats."""
        return repr(float(value)) if self.family == "float" else value

    def sort(self, values: Iterable[str]) -> tuple[str, ...]:
        """Numbers by size and all else by code point, whatever the database's collation."""
        return tuple(sorted(map(self.printed, values), key=Decimal if self.is_number else None))


@dataclass(frozen=True)
class Feature(Column):
    ordered: bool
    categories: tuple[str, ...] = ()
    read_as: Expr | None = None
    """While a column of another type is scored: an expression on its `$value` that is comparable with the model's."""
    derived: "Derivation | None" = None
    """For a feature that is worked out from a column. Its own name is for people, and its type is INTEGER."""

    @property
    def base(self) -> "Feature":
        """The column that it reads, as a feature."""
        return self.derived.base if self.derived else self

    def with_base(self, base: "Feature") -> "Feature":
        return replace(self, derived=replace(self.derived, base=base)) if self.derived else base

    @property
    def is_rank(self) -> bool:
        return self.derived is not None and self.derived.kind == "rank"

    @property
    def is_whole(self) -> bool:
        """Whether the values at hand are whole numbers. A scored column of another type need not hold such."""
        return self.family == "integer" and not self.read_as

    @property
    def named_values(self) -> dict[str, str]:
        """For a truth, a weekday or a month: every category that there can be, and what people call it."""
        if self.family == "boolean":
            return {"false": "False", "true": "True"}
        names = CALENDAR_NAMES.get(self.derived.kind, ()) if self.derived else ()
        return {str(number): name for number, name in enumerate(names, 1)}

    @cached_property
    def values(self) -> list[Any]:
        """The categories as Python values."""
        return [self.parse(category) for category in self.categories]

    @property
    def literals(self) -> list[Expr]:
        return [self.literal(category) for category in self.categories]


@dataclass(frozen=True)
class Derivation:
    """A part of a date, or the `rank` of a category: its place, from 1, in the base's `categories`.

    Weekdays run from 1 for Monday, and months from 1 for January. A timestamp with a zone is taken in UTC.
    """

    kind: Literal["weekday", "hour", "month", "rank"]
    base: Feature
    unlisted: float = 0
    """The rank of any other category, which lies between two places."""


def find(columns: Iterable[Column], name: object, role: str) -> Column:
    """The column of that name. An exact match wins, then one in another letter case or Unicode form."""
    if not isinstance(name, str):
        shown = f"a {type(name).__name__} of values" if getattr(name, "ndim", 0) else repr(name)
        raise ParameterError(f"{role} must be the name of a column, not {shown}.")
    by_name = {column.name: column for column in columns}
    if name in by_name:
        return by_name[name]
    for candidate, column in by_name.items():
        if folded(candidate) == folded(name):
            return column
    raise DataError(f"The source has no column {name!r} ({role}). {suggest(name, by_name)}")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
