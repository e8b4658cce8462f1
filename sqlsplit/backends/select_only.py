"""An engine on which SELECT may be the only right. A scratch table is then a query, which each statement repeats."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, ClassVar

from sqlglot import exp

from sqlsplit.backends import constants
from sqlsplit.backends.table import SCRATCH_PREFIX, Table
from sqlsplit.backends.translation import with_steps_on_top
from sqlsplit.backends.warehouse import Warehouse
from sqlsplit.sql import Expr, Query, commas, parsed, sql

_NAME = re.compile(rf"{SCRATCH_PREFIX}\w+")
_HASHED_AT_ONCE = 24  # Trino compiles no long expression.
_WITH = re.compile("WITH (RECURSIVE )?")


@dataclass(frozen=True)
class _Common:
    """A common table, in the engine's own SQL."""

    rows: str
    hint: str
    steps: str
    """Its own common tables, where the engine cannot have them within it."""
    recursive: bool


class SelectOnly(Warehouse):
    stores = False
    unstored: ClassVar[str] = ""
    """What tells the engine not to store a common table that is read twice."""

    def __init__(self, con: object) -> None:
        super().__init__(con)
        self._common: dict[str, _Common] = {}
        """By name. Each reads only those before it."""
        self._numbers = count(1)
        self._may_change = False

    @property
    def memory(self) -> int:
        return 2**32  # A warehouse does not tell, and spills in good order.

    def counts_in_place(self, size: float) -> bool:
        return True

    def define(self, query: Query, purpose: str) -> Table:
        return self._common_table(query, purpose, self.unstored)

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        return self.define(self.dialect.table(constants.of_rows(types, rows)), purpose)

    def materialize(self, query: Query, purpose: str, *, size: float = 0) -> Table:
        return self.store(query, purpose, size) if self.stores else self._common_table(query, purpose, "")

    def insert(self, table: Table, query: Query) -> None:
        if common := self._common.pop(table.name, None):
            more = self._common_table(query, "more", "")
            self._common[table.name] = replace(common, rows=f"{common.rows}\nUNION ALL SELECT * FROM {more}")
        else:
            super().insert(table, query)

    def snapshot(self, source: Expr, purpose: str) -> Table:
        if self.stores:
            return super().snapshot(source, purpose)
        self._may_change = True
        return self.define(sql("SELECT * FROM $source", source=source), purpose)

    def watch_rows(self, table: Table, columns: Sequence[str]) -> None:
        if self._may_change and not self.watched:
            # Whole numbers add up to the same in any order.
            parts = (columns[start : start + _HASHED_AT_ONCE] for start in range(0, len(columns), _HASHED_AT_ONCE))
            sums = commas(f"sum(hash(label, {commas(part)}) % {2**23 - 15})" for part in parts)
            checksum = f"SELECT count(*), {sums} FROM {table}"
            self.watch("The source", lambda: self.fetch(checksum))

    def render(self, query: Query) -> str:
        """With the common tables that it reads, directly or not."""
        statement = super().render(query)
        needed, defined, recursive = set(_NAME.findall(statement)), [], False
        for name, common in reversed(self._common.items()):
            if name in needed:
                defined.append(f"{common.steps}{name} AS {common.hint}({common.rows})")
                needed.update(_NAME.findall(defined[-1]))
                recursive |= common.recursive
        if not defined:
            return statement
        own = _WITH.match(statement)
        start = "WITH RECURSIVE " if recursive or (own and own[1]) else "WITH "
        return start + ",\n".join(reversed(defined)) + (f",\n{statement[own.end() :]}" if own else f"\n{statement}")

    def _common_table(self, query: Query, purpose: str, hint: str) -> Table:
        """It is never freed, as a later one may read it."""
        name, steps, recursive = f"{SCRATCH_PREFIX}{purpose}_query{(number := next(self._numbers))}", "", False
        if not self.dialect.nests_recursion and parsed(query).find(exp.With):
            query = with_steps_on_top(parsed(query).copy(), f"_of{number}")
            clause = query.args["with_"].pop()
            steps, recursive = _WITH.sub("", super().render(clause), count=1) + ",\n", clause.recursive
        self._common[name] = _Common(super().render(query), hint, steps, recursive)
        return Table(name, lambda: None)
