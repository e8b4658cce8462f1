"""Writes the user's own tables: a new one, or the rows of an earlier output."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlsplit.backends.base import Backend
from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.table import Table
from sqlsplit.errors import ParameterError, listing
from sqlsplit.sql import Expr, column, commas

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


class Writer:
    """An engine that can replace a table's rows safely fills in the methods from `_existing` on."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def write(self, name: str, table: exp.Table, query: Expr, marks: Sequence[str]) -> None:
        """Create a table of the user's, or replace the rows of an earlier output, which has the columns `marks`.

        The table gets the rows that `lazy` would give. This is the backend's last work.
        """
        backend = self._backend
        backend.watched.drop_waiting()
        backend.watched.check()
        with backend.user_settings():
            if existing := self._existing(table):
                self._replace(name, existing, query, marks)
            else:
                backend.run(backend.dialect.create_as.format(backend.render(table), backend.render(query)))
        backend.watched.clear()

    def write_constants(self, name: str, table: exp.Table, columns: Columns, marks: Sequence[str]) -> None:
        """The same for rows from Python."""
        self.write(name, table, self._backend.dialect.table(columns), marks)

    def _replace(self, name: str, existing: Existing, query: Expr, marks: Sequence[str]) -> None:
        table = existing.table
        if existing.obstacle:
            raise _refused(name, existing.obstacle)
        if self._reads(query, table):
            raise _also_an_input(name)
        _check_is_earlier_output(name, self._backend.columns(table), marks)
        scans = self._scans(table)
        with self._backend.store(query, "output") as rows:
            if self._scans(table) != scans:
                raise _also_an_input(name)
            self._backend.watched.check()
            self._replace_rows(table, rows)

    def _existing(self, table: exp.Table) -> Existing | None:
        """What the name would mean as a source. With None, the engine is left to refuse a name that is taken."""
        return None

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        """Whether the query's plan reads the table, directly or not."""
        raise NotImplementedError

    def _scans(self, table: exp.Table) -> int:
        """How often the table has been read, on an engine that counts. That shows a read that no plan shows."""
        return 0

    def _replace_rows(self, table: exp.Table, rows: Table) -> None:
        """Give the table these rows and their columns. After a failure it must have its old ones."""
        raise NotImplementedError


def _refused(name: str, reason: str) -> ParameterError:
    return ParameterError(f"{name!r} {reason}, so it is left as it is. Choose another name, or drop it first.")


def _also_an_input(name: str) -> ParameterError:
    return ParameterError(f"{name!r} is also an input. Choose another table for the output.")


def _check_is_earlier_output(name: str, columns: Collection[str], marks: Collection[str]) -> None:
    if absent := [mark for mark in marks if mark not in columns]:
        raise _refused(name, f"is not an earlier output of this kind (it has no column {listing(absent)})")
    # A model's table has a `prediction` column too.
    if _MODEL_MARKS.issubset(columns) and _MODEL_MARKS.isdisjoint(marks):
        raise _refused(name, "holds a model")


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
