"""The interface between query builders and a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

from sqlglot import exp

from sqlsplit import feedback
from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr
from sqlsplit.errors import SourceError

Row = tuple[Any, ...]
SCRATCH_PREFIX = "__sqlsplit_"


class Engine(ABC):
    """Runs statements, and removes its scratch objects when its `with` block ends."""

    dialect: ClassVar[str]
    updates_in_place: ClassVar[bool]
    """Whether changing one column of a table is cheaper than writing the table again."""

    def __init__(self) -> None:
        self._scratch: dict[str, str] = {}
        self._watched: list[tuple[str, Callable[[], object], object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        try:
            self._drop_all()
        except KeyboardInterrupt:
            self._drop_all()
            raise

    def _drop_all(self) -> None:
        for name in reversed(list(self._scratch)):
            self.drop(name)

    @property
    @abstractmethod
    def memory(self) -> int:
        """The bytes that the database may use."""

    @abstractmethod
    def columns(self, table: Expr) -> dict[str, str]:
        """The table's column names and types, the types in DuckDB's spelling."""

    @abstractmethod
    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        """A table or view by name, and whether it is cheap and safe to read more than once."""

    @abstractmethod
    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        """The same for a data frame or relation, which becomes `scratch.<name>`."""

    @abstractmethod
    def lazy(self, query: Expr) -> Any:
        """A result that is computed when read, after the `with` block. It may read foreign tables only."""

    @abstractmethod
    def fetch_apart(self, query: Expr) -> list[Row]:
        """Run a query that reads only files, where its failure cannot harm the caller's transaction."""

    @abstractmethod
    def scratch_folder(self) -> Path:
        """A new private folder, which lasts as long as the engine or its lazy result."""

    @abstractmethod
    def _execute(self, statement: str) -> list[Row]: ...

    def fetch(self, query: Expr) -> list[Row]:
        return self._run(self.render(query))

    def watch(self, name: str, state: Callable[[], object]) -> None:
        """Have `check_sources` compare a source's state with what it is now."""
        self._watched.append((name, state, state()))

    def check_sources(self) -> None:
        for name, state, before in self._watched:
            with suppress(SourceError):
                if state() == before:
                    continue
            raise SourceError(f"{name} changed or disappeared while it was read. Try again, or use a copy.")

    def fetch_pairs(self, query: Expr) -> dict[Any, Any]:
        return dict(self.fetch(query))

    def create(self, name: str, query: Expr) -> None:
        """Store the query's rows as `scratch.<name>`. The query may read the table that it replaces."""
        self._define("TABLE", name, query)

    def view(self, name: str, query: Expr) -> None:
        self._define("VIEW", name, query)

    def append(self, name: str, query: Expr) -> None:
        self._run(f"INSERT INTO {SCRATCH_PREFIX}{name} {self.render(query)}")

    def load(self, name: str, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        self.create(name, dialects.inline_table(types, rows, self.dialect))

    def replace_table(self, table: Expr, query: Expr) -> None:
        """Write a table of the user's, whole or not at all."""
        self._run(f"CREATE OR REPLACE TABLE {self.render(table)} AS {self.render(query)}")

    def drop(self, name: str) -> None:
        if kind := self._scratch.get(name):
            self._run(f"DROP {kind} IF EXISTS {SCRATCH_PREFIX}{name}")
            del self._scratch[name]

    def render(self, query: Expr) -> str:
        return _render(_Same(query), self.dialect, feedback.showing_sql())

    def _define(self, kind: str, name: str, query: Expr) -> None:
        if self._scratch.get(name, kind) != kind:
            self.drop(name)
        self._scratch[name] = kind
        self._run(f"CREATE OR REPLACE TEMPORARY {kind} {SCRATCH_PREFIX}{name} AS {self.render(query)}")

    def _run(self, statement: str) -> list[Row]:
        feedback.statement(statement)
        return self._execute(statement)


class _Same:
    """Compares expressions by identity, so that a statement that runs at every level is rendered once."""

    def __init__(self, query: Expr) -> None:
        self.query = query

    def __hash__(self) -> int:
        return id(self.query)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.query is self.query


@lru_cache(maxsize=128)
def _render(key: _Same, dialect: str, pretty: bool) -> str:
    query = key.query.copy()
    for table in query.find_all(exp.Table):
        # Users' names are always quoted, so their own schema called scratch is left alone.
        if table.db == "scratch" and not table.args["db"].quoted:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name)))
            table.set("this", exp.to_identifier(SCRATCH_PREFIX + table.name))
            table.set("db", None)
    return dialects.render(query, dialect, pretty=pretty, copy=False)
