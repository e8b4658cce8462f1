"""Runs statements on a psycopg connection, now or when a lazy result is read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.rows import tuple_row
from psycopg.types.numeric import FloatLoader

from sqlsplit import feedback
from sqlsplit.backends.base import Row
from sqlsplit.errors import EngineError, RoomError
from sqlsplit.sql import commas, text

if TYPE_CHECKING:
    import pandas as pd

# These settings decide how a statement is parsed and how values are printed.
STANDARD_SETTINGS = {
    "array_nulls": "on",
    "bytea_output": "hex",
    "client_encoding": "UTF8",
    "datestyle": "ISO",
    "extra_float_digits": "3",
    "intervalstyle": "postgres",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "transform_null_equals": "off",
}
_REMEDIES = {
    "2BP01": "Change or drop whatever depends on the column that the output no longer has.",
    "25006": "All but predict need temporary tables, and so cannot run in a read-only transaction or on a standby.",
    "42501": "The role needs SELECT on the source and TEMPORARY on the database, and should own a table it writes.",
    "54011": "Use fewer columns or classes.",
    "54000": "Use fewer columns or classes.",
}


@dataclass(frozen=True, repr=False)
class Relation:
    """Rows that PostgreSQL computes each time they are read. The methods are named as on a DuckDB relation."""

    con: psycopg.Connection[Any]
    statement: str

    def __repr__(self) -> str:
        return str(self.limit(20).df().to_string(index=False))

    def sql_query(self) -> str:
        return self.statement

    @property
    def columns(self) -> list[str]:
        with self.limit(0)._read() as cursor:
            return [column.name for column in cursor.description or ()]

    def filter(self, condition: str) -> Relation:
        return self._then("*", f"WHERE {condition}")

    def select(self, columns: str) -> Relation:
        return self._then(columns)

    def order(self, columns: str) -> Relation:
        return self._then("*", f"ORDER BY {columns}")

    def limit(self, count: int) -> Relation:
        return self._then("*", f"LIMIT {count:d}")

    def show(self) -> None:
        print(self)

    def fetchall(self) -> list[Row]:
        with self._read() as cursor:
            return cursor.fetchall()

    def df(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.fetchall(), columns=self.columns)

    def _then(self, columns: str, clause: str = "") -> Relation:
        return replace(self, statement=f"SELECT {columns} FROM ({self.statement}) AS result {clause}")

    @contextmanager
    def _read(self) -> Iterator[psycopg.Cursor[Row]]:
        feedback.statement(self.statement)
        with explaining(), self.con.transaction(force_rollback=True):
            set_local(self.con, STANDARD_SETTINGS)
            with psycopg.Cursor(self.con, row_factory=tuple_row) as cursor:
                yield cursor.execute(self.statement, prepare=False)


def set_local(con: psycopg.Connection[Any], settings: Mapping[str, str]) -> dict[str, str]:
    """Change settings until the transaction ends. Returns the values that they had."""
    [before] = run(con, f"SELECT {commas(f'current_setting({quoted(name)})' for name in settings)}")
    changes = (f"set_config({quoted(name)}, {quoted(value)}, true)" for name, value in settings.items())
    run(con, f"SELECT {commas(changes)}")
    # Under the client encoding SQL_ASCII, the driver returns text as bytes.
    return {name: old.decode() if isinstance(old, bytes) else old for name, old in zip(settings, before, strict=True)}


def quoted(value: str) -> str:
    return text(value).sql("postgres")


def run(con: psycopg.Connection[Any], statement: str) -> list[Row]:
    with explaining(), psycopg.Cursor(con, row_factory=tuple_row) as cursor:
        cursor.adapters.register_loader("numeric", FloatLoader)  # The sum of integers is one.
        cursor.execute(statement, prepare=False)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause, state = str(error).partition("\n")[0].rstrip("."), error.sqlstate or ""
        if state.startswith("53"):
            raise RoomError(f"PostgreSQL ran out of room: {cause}. Free memory or disk on the server.") from error
        raise EngineError(f"PostgreSQL failed: {cause}. {_REMEDIES.get(state, '')}".rstrip()) from error
