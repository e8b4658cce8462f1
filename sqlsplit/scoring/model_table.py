"""Keeps a large model's constants in a table, so that the query that scores with it stays short."""

import copy
from collections.abc import Iterator

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.io.table_names import new_table
from sqlsplit.sql import Expr, column, commas, named, sql

_PLACE = "sqlsplit_place"


class ModelTable:
    """Each table or array that a scorer asks `dialect` for becomes a numbered part of one table."""

    def __init__(self, name: str, dialect: Dialect) -> None:
        self._name, self._plain = new_table(name, dialect), dialect
        self._parts: list[Columns] = []
        self.dialect = copy.copy(dialect)
        vars(self.dialect).update(table=self._table, array=self._array)

    def _table(self, columns: Columns) -> Expr:
        # A column's name says its type, as one name may have another type in another part.
        stored = {name: f"{name}_{listed.type.lower().replace('[]', 's')}" for name, listed in columns.items()}
        self._parts.append({stored[name]: listed for name, listed in columns.items()})
        read = [named(exp.column(stored[name]), name) for name in columns]
        return sql(f"SELECT $read FROM $table WHERE part = {len(self._parts)}", read=read, table=self._name)

    def _array(self, listed: Constants) -> Expr:
        rows = self._table({_PLACE: Constants("INT", range(len(listed.values))), "item": listed})
        return exp.Subquery(this=self._plain.gathered(rows, "item", _PLACE))

    def statements(self) -> list[str]:
        """They create and fill the table, once the query has been built."""
        if not self._parts:  # A small model is written into the query.
            return []
        dialect = self._plain
        types = {"part": "INT"} | {name: listed.type for part in self._parts for name, listed in part.items()}
        declared = commas(f"{dialect.render(column(name))} {dialect.type_name(type_)}" for name, type_ in types.items())
        inserts = [insert for number, part in enumerate(self._parts, 1) for insert in self._inserts(number, part)]
        return [dialect.create_table.format(dialect.render(self._name), declared), *inserts]

    def _inserts(self, number: int, part: Columns) -> Iterator[str]:
        dialect = self._plain
        names = commas(dialect.render(column(name)) for name in ("part", *part))
        for rows in dialect.table_in_parts(part):
            query = sql(f"SELECT {number}, listed.* FROM $rows AS listed", rows=rows)
            yield f"INSERT INTO {dialect.render(self._name)} ({names}) {dialect.render(query)}"
