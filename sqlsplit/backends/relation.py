"""A lazy result on a server whose driver has none of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlsplit import feedback
from sqlsplit.backends.base import Row
from sqlsplit.errors import SourceError
from sqlsplit.sql import Expr, as_written

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Relation:
    """Rows that the server computes each time they are read. The methods are named as on a DuckDB relation."""

    con: Any
    statement: str
    run: Callable[[str], tuple[list[str], list[Row]]]
    """From a statement, its columns' names and its rows."""
    ordering: str = ""
    """Most engines ignore the order of a subquery, so it is kept for the outermost query."""

    def __repr__(self) -> str:
        return str(self.limit(20).df().to_string(index=False))

    def sql_query(self) -> str:
        return f"SELECT * FROM ({self.statement}) AS result {self.ordering}" if self.ordering else self.statement

    @property
    def columns(self) -> list[str]:
        return self.limit(0)._read()[0]

    def filter(self, condition: str) -> Relation:
        return self._then("*", f"WHERE {condition}")

    def select(self, columns: str) -> Relation:
        return replace(self._then(columns, self.ordering), ordering="")

    def order(self, columns: str) -> Relation:
        return replace(self, ordering=f"ORDER BY {columns}")

    def limit(self, count: int) -> Relation:
        return self._then("*", f"{self.ordering} LIMIT {count:d}")

    def show(self) -> None:
        print(self)

    def fetchall(self) -> list[Row]:
        return self._read()[1]

    def df(self) -> pd.DataFrame:
        import pandas as pd

        names, rows = self._read()
        return pd.DataFrame(rows, columns=names)

    def _then(self, columns: str, clause: str) -> Relation:
        return replace(self, statement=f"SELECT {columns} FROM ({self.statement}) AS result {clause}")

    def _read(self) -> tuple[list[str], list[Row]]:
        feedback.statement(statement := self.sql_query())
        return self.run(statement)


def as_table(rows: object, engine: str) -> Expr:
    if not isinstance(rows, Relation):
        raise SourceError(
            f"{engine} cannot read a {type(rows).__name__}. Name one of its tables or views, or leave out con."
        )
    return as_written(rows.sql_query())
