"""Runs statements on a psycopg connection, now or when a lazy result is read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.rows import tuple_row
from psycopg.types.numeric import FloatLoader

from sqlsplit import feedback
from sqlsplit.backends.base import Row
from sqlsplit.errors import EngineError, RoomError

if TYPE_CHECKING:
    import pandas as pd

_REMEDIES = {
    "25006": "All but predict need temporary tables, and so cannot run in a read-only transaction or on a standby.",
    "42501": "The role needs SELECT on the source, and TEMPORARY on the database.",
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
        with explaining(), self.con.transaction(), psycopg.Cursor(self.con, row_factory=tuple_row) as cursor:
            yield cursor.execute(self.statement, prepare=False)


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
