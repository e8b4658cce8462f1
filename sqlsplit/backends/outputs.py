"""Which of the user's tables may have their rows replaced, and how their columns are made to match the new rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlsplit.backends.dialect import Dialect
from sqlsplit.errors import ParameterError, listing
from sqlsplit.sql import column, commas

_MODEL_MARKS = {"format_version", "node", "model"}

VIEW = "is a view"
NOT_PLAIN = "is not a plain table whose rows sqlsplit can replace safely"
PARENT = "has partitions or child tables"
REFERENCED = "is referenced by a foreign key"
TRIGGERS = "has triggers"


@dataclass(frozen=True)
class Existing:
    """What a name stands for in the database."""

    table: exp.Table
    """Its full name, which no search path can redirect."""
    obstacle: str = ""
    """Why its rows cannot be replaced, whatever they are. It completes a sentence that starts with the name."""


def refused(name: str, reason: str) -> ParameterError:
    return ParameterError(f"{name!r} {reason}, so it is left as it is. Choose another name, or drop it first.")


def also_an_input(name: str) -> ParameterError:
    return ParameterError(f"{name!r} is also an input. Choose another table for the output.")


def check_is_earlier_output(name: str, columns: Collection[str], marks: Collection[str]) -> None:
    if absent := [mark for mark in marks if mark not in columns]:
        raise refused(name, f"is not an earlier output of this kind (it has no column {listing(absent)})")
    # A model's table has a `prediction` column too.
    if _MODEL_MARKS.issubset(columns) and _MODEL_MARKS.isdisjoint(marks):
        raise refused(name, "holds a model")


def alterations(table: str, old: Mapping[str, str], new: Mapping[str, str], dialect: Dialect) -> list[str]:
    """The statements that give an empty table the new columns and types. A column that stays keeps its place."""
    quoted = {name: dialect.render(column(name)) for name in [*old, *new]}
    changes = [f"DROP COLUMN {quoted[name]}" for name in old if name not in new]
    for name, type_ in new.items():
        if name not in old:
            changes.append(f"ADD COLUMN {quoted[name]} {type_}")
        elif old[name] != type_:
            changes.append(f"ALTER COLUMN {quoted[name]} TYPE {type_} USING NULL")
    return [f"ALTER TABLE {table} {change}" for change in changes]


def column_list(names: Collection[str], dialect: Dialect) -> str:
    return commas(dialect.render(column(name)) for name in names)
