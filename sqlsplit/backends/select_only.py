"""An engine on which SELECT may be the only right. A scratch table is then a query, which each statement repeats."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, ClassVar

from sqlsplit.backends import constants
from sqlsplit.backends.table import SCRATCH_PREFIX, Table
from sqlsplit.backends.warehouse import Warehouse
from sqlsplit.sql import Expr, Query, commas, sql

_NAME = re.compile(rf"{SCRATCH_PREFIX}\w+")


class SelectOnly(Warehouse):
    counts_in_place = True
    stores = False
    unstored: ClassVar[str] = ""
    """What tells the engine not to store a common table that is read twice."""

    def __init__(self, con: object) -> None:
        super().__init__(con)
        self._common: dict[str, tuple[str, list[str]]] = {}
        """By name, each with a hint and the queries for its rows. One reads only those before it."""
        self._numbers = count(1)
        self._may_change = False

    @property
    def memory(self) -> int:
        return 2**32  # A warehouse does not tell, and spills in good order.

    def define(self, query: Query, purpose: str) -> Table:
        return self._common_table(query, purpose, self.unstored)

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        return self.define(self.dialect.table(constants.of_rows(types, rows)), purpose)

    def materialize(self, query: Query, purpose: str, *, size: float = 0) -> Table:
        return self._stored(query, purpose, size) if self.stores else self._common_table(query, purpose, "")

    def insert(self, table: Table, query: Query) -> None:
        if table.name in self._common:
            hint, parts = self._common.pop(table.name)
            self._common[table.name] = hint, [*parts, f"SELECT * FROM ({super().render(query)}) AS more"]
        else:
            super().insert(table, query)

    def snapshot(self, source: Expr, purpose: str) -> Table:
        if self.stores:
            return super().snapshot(source, purpose)
        self._may_change = True
        return self.define(sql("SELECT * FROM $source", source=source), purpose)

    def watch_rows(self, table: Table, columns: Sequence[str]) -> None:
        if self._may_change:
            # Whole numbers add up to the same in any order.
            checksum = f"SELECT count(*), sum(hash({commas(columns)}) % {2**23 - 15}) FROM {table}"
            self.watch("The source", lambda: self.fetch(checksum))

    def render(self, query: Query) -> str:
        """With the common tables that it reads, directly or not."""
        statement = super().render(query)
        needed, defined = set(_NAME.findall(statement)), []
        for name, (hint, parts) in reversed(self._common.items()):
            if name in needed:
                rows = "\nUNION ALL ".join(parts)
                needed.update(_NAME.findall(rows))
                defined.append(f"{name} AS {hint}({rows})")
        if not defined:
            return statement
        listed = ",\n".join(reversed(defined))
        if own := re.match(r"WITH (RECURSIVE )?", statement):
            return f"{own[0]}{listed},\n{statement[own.end() :]}"
        return f"WITH {listed}\n{statement}"

    def _common_table(self, query: Query, purpose: str, hint: str) -> Table:
        """It is never freed, as a later one may read it."""
        name = f"{SCRATCH_PREFIX}{purpose}_query{next(self._numbers)}"
        self._common[name] = hint, [super().render(query)]
        return Table(name, lambda: None)
