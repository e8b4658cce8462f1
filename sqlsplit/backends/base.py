"""The interface between query builders and a database."""

import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Self

from sqlglot import exp

from sqlsplit import feedback
from sqlsplit.backends import constants
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.table import Table
from sqlsplit.errors import EngineError, ParameterError, SourceError, suggest
from sqlsplit.sql import Expr, Query, commas, parsed

Row = tuple[Any, ...]
SCRATCH_PREFIX = "__sqlsplit_"
_MOST_FIGURES = 1_600  # PostgreSQL returns at most 1,664 columns.


class _Shared:
    """What the calls on one connection have in common."""

    def __init__(self) -> None:
        # A connection has one set of temporary tables and one pending result, so threads take turns on it.
        self.lock = threading.RLock()
        self.calls: set[int] = set()
        """A number for each call in progress. There are several when one call is made inside another."""


_shared: weakref.WeakValueDictionary[int, _Shared] = weakref.WeakValueDictionary()
_shared_lock = threading.Lock()


class Backend(ABC):
    """Runs statements, and removes its scratch objects when its `with` block ends."""

    dialect: ClassVar[Dialect]
    updates_in_place: ClassVar[bool]
    """Whether changing one column of a table is cheaper than writing the table again."""

    def __init__(self, con: object) -> None:
        with _shared_lock:
            self._shared = _shared.setdefault(id(con), _Shared())
        self._call = 0
        self._scratch: dict[str, str] = {}
        self._taken: set[str] = set()
        self._watched: list[tuple[str, Callable[[], object], object]] = []
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.enter_context(self._shared.lock)
            self._call = next(number for number in count() if number not in self._shared.calls)
            self._shared.calls.add(self._call)
            undo.callback(self._shared.calls.discard, self._call)
            undo.enter_context(self._working())
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        # If the connection is lost nothing can be undone, and the first error is the one to report.
        with suppress(*([EngineError] if failure[0] else [])), self._undo:
            # A source that changed explains whatever else went wrong.
            if isinstance(failure[1], Exception | None) and self._responds():
                self._check_sources()

    @abstractmethod
    def _working(self) -> AbstractContextManager[None]:
        """Prepares the connection, and afterwards leaves it as it was found."""

    def _responds(self) -> bool:
        return True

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
    def replace_table(self, table: exp.Table, query: Expr) -> None:
        """Write a table of the user's, whole or not at all. It is the engine's last work."""

    @abstractmethod
    def _reads(self, query: Expr, table: exp.Table) -> bool:
        """Also through views."""

    def parquet_table(self, path: str) -> tuple[Expr, bool]:
        """For an engine other than DuckDB, which reads files of all kinds."""
        raise SourceError(f"This database cannot read the file {path!r}. Name one of its tables, or leave it out.")

    def fetch_apart(self, query: Query) -> list[Row]:
        """Run a query that reads only files, where its failure cannot harm the caller's transaction."""
        return self.fetch(query)

    def scratch_folder(self) -> Path:
        """A new private folder, which lasts as long as the engine or its lazy result."""
        return Path(self._undo.enter_context(tempfile.TemporaryDirectory(prefix="sqlsplit-")))

    @abstractmethod
    def _execute(self, statement: str) -> list[Row]: ...

    def fetch(self, query: Query) -> list[Row]:
        return self._run(self.render(query))

    def stream(self, query: Query) -> Iterable[Row]:
        """For a result that may not fit in memory."""
        return self.fetch(query)

    def watch(self, name: str, state: Callable[[], object]) -> None:
        """Have the end of the work compare a source's state with what it is now."""
        self._watched.append((name, state, state()))

    def _check_sources(self) -> None:
        for name, state, before in self._watched:
            with suppress(SourceError):
                if state() == before:
                    continue
            raise SourceError(f"{name} changed or disappeared while it was read. Try again, or use a copy.")

    def fetch_pairs(self, query: Query) -> dict[Any, Any]:
        return dict(self.fetch(query))

    def aggregate(self, figures: Sequence[str], table: str) -> list[Any]:
        """The value of each aggregate over the table, however many they are."""
        batches = (figures[start : start + _MOST_FIGURES] for start in range(0, len(figures), _MOST_FIGURES))
        return [value for batch in batches for value in self.fetch(f"SELECT {commas(batch)} FROM {table}")[0]]

    def materialize(self, query: Query, purpose: str, *, size: float = 0) -> Table:
        """Store the query's rows. `purpose` goes into the table's name, and `size` is about how many bytes it takes."""
        self.create_large((table := self._new_table(purpose)).name, query, size)
        return table

    def define(self, query: Query, purpose: str) -> Table:
        """A view, which runs the query whenever it is read."""
        self.view((table := self._new_table(purpose)).name, query)
        return table

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        """A small table of values from Python."""
        self.load((table := self._new_table(purpose)).name, types, rows)
        return table

    def insert(self, table: Table, query: Query) -> None:
        self.append(table.name, query)

    def _new_table(self, purpose: str) -> Table:
        # An ExitStack runs its callback once, so a second `free` cannot hit the next table of that name.
        name, once = self._new_name(purpose), ExitStack()
        once.callback(self._free, name)
        return Table(name, once.close)

    def _new_name(self, purpose: str) -> str:
        """A freed name is used again, so that each level of a tree has the same templates and they are parsed once."""
        stem = f"call{self._call}_{purpose}" if self._call else purpose
        name = next(name for number in count(1) if (name := f"{stem}_{number}") not in self._taken)
        self._taken.add(name)
        return name

    def _free(self, name: str) -> None:
        self.drop(name)
        self._taken.discard(name)

    def write_table(self, name: str, table: exp.Table, query: Expr, marks: Sequence[str]) -> None:
        """Write a table of the user's. One that has the columns `marks` is an earlier output of the same kind."""
        self.replace_table(table, query)

    def create(self, name: str, query: Query) -> None:
        """Store the query's rows as `scratch.<name>`. The query may read the table that it replaces."""
        self._define("TABLE", name, query)

    def create_large(self, name: str, query: Query, size: float) -> None:
        """The same, for about `size` bytes that will be read many times."""
        self.create(name, query)

    def update(self, name: str, clauses: str) -> None:
        """Change `scratch.<name>` by the template that follows its name in an UPDATE."""
        self.fetch(f"UPDATE scratch.{name} {clauses}")

    def view(self, name: str, query: Query) -> None:
        self._define("VIEW", name, query)

    def append(self, name: str, query: Query) -> None:
        self._run(f"INSERT INTO {SCRATCH_PREFIX}{name} {self.render(query)}")

    def load(self, name: str, types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        self.create(name, self.dialect.table(constants.of_rows(types, rows)))

    def _check_not_read(self, table: exp.Table, query: Expr) -> None:
        if self._reads(query, table):
            raise ParameterError(f"{table.name!r} is also an input. Choose another table for the output.")

    def drop(self, name: str) -> None:
        if kind := self._scratch.get(name):
            self._run(f"DROP {kind} IF EXISTS {SCRATCH_PREFIX}{name}")
            del self._scratch[name]

    def render(self, query: Query) -> str:
        # Templates come back at every level of a tree. An expression may be a whole forest, and is not kept.
        render = _render_template if isinstance(query, str) else _render
        return render(query, self.dialect, feedback.showing_sql())

    def _define(self, kind: str, name: str, query: Query) -> None:
        if self._scratch.get(name, kind) != kind:
            self.drop(name)
        self._scratch[name] = kind
        self._run(f"CREATE OR REPLACE TEMPORARY {kind} {SCRATCH_PREFIX}{name} AS {self.render(query)}")

    def _run(self, statement: str) -> list[Row]:
        feedback.statement(statement)
        return self._execute(statement)


def no_such_table(parts: Sequence[str], catalog: Iterable[Sequence[str]]) -> SourceError:
    known = [".".join(entry[-len(parts) :]) for entry in catalog]
    remedy = suggest(".".join(parts), known) if known else "Pass the connection that holds it, as con."
    return SourceError(f"There is no table or view {'.'.join(parts)!r}. {remedy}")


def _render(given: Query, dialect: Dialect, pretty: bool) -> str:
    query = parsed(given).copy()
    for table in query.find_all(exp.Table):
        # Users' names are always quoted, so their own schema called scratch is left alone.
        if table.db == "scratch" and not table.args["db"].quoted:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name)))
            table.set("this", exp.to_identifier(SCRATCH_PREFIX + table.name))
            table.set("db", None)
    return dialect.render(query, pretty=pretty, copy=False)


_render_template = lru_cache(maxsize=128)(_render)
