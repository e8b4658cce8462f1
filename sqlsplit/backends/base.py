"""The interface between query builders and a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sqlsplit import feedback
from sqlsplit.backends import constants
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.table import SCRATCH_PREFIX, Table
from sqlsplit.backends.temporary import cleaning_up_on_sigterm, new_folder, remove_folder
from sqlsplit.backends.turns import turn_on
from sqlsplit.backends.watching import State, Watched
from sqlsplit.errors import EngineError, SourceError, suggest
from sqlsplit.sql import Expr, Query, commas, parsed, sql

if TYPE_CHECKING:
    from sqlsplit.backends.outputs import Writer

Row = tuple[Any, ...]


class Backend(ABC):
    """Runs statements, and removes its scratch objects when its `with` block ends."""

    dialect: Dialect
    updates_in_place: ClassVar[bool]
    """Whether changing one column of a table is cheaper than writing the table again."""
    stores = True
    """Whether it can keep scratch tables."""
    least_branches = 1
    """For an engine that runs grouping sets in one process, but the branches of a UNION in several."""
    shows_sql = True

    def __init__(self, con: object) -> None:
        self.watched = Watched()
        self._turn = turn_on(con)
        self._call = 0
        self._taken: set[str] = set()
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.enter_context(cleaning_up_on_sigterm())
            self._call = undo.enter_context(self._turn)
            undo.enter_context(self._working())
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        # If the connection is lost nothing can be undone, and the first error is the one to report.
        with suppress(*([EngineError] if failure[0] else [])), self._undo:
            # A source that changed explains whatever else went wrong.
            if isinstance(failure[1], Exception | None) and self._responds():
                self.watched.check()

    @abstractmethod
    def _working(self) -> AbstractContextManager[None]:
        """Pins the settings that would change a result, and afterwards leaves the connection as it was found."""

    @abstractmethod
    def user_settings(self) -> AbstractContextManager[None]:
        """Brings back, for a block, the settings that give the user's own views and queries their meaning."""

    def _responds(self) -> bool:
        return True

    @property
    def local(self) -> "Backend":
        """The DuckDB that works on this engine's sums. Whatever does not read the rows runs there."""
        return self

    @property
    def is_embedded(self) -> bool:
        """Whether the rows are in DuckDB too."""
        return self is self.local

    def collect(self, query: Query, types: Mapping[str, str]) -> Table:
        """The query's few rows, for one statement of `local` to read under an alias. `types` names its columns.

        DuckDB runs no statement for this, so the tables that the query reads must outlast the result.
        """
        return Table(f"(SELECT * FROM ({self.render(query)}) AS collected ({commas(types)}))", lambda: None)

    def counts_in_place(self, size: float) -> bool:
        """Whether a tree should rather count the source at each level than a working table of so many bytes."""
        return False

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """As the dialect's, for an engine that can do better by asking its server."""
        return self.dialect.known_place(value, options)

    def share(self, table: Table, types: Mapping[str, str]) -> Table:
        """The other way: a small table of `local`, for this engine to read."""
        return Table(table.name, lambda: None)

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
        """The same for a data frame or relation, which is registered under a name that has `name` in it."""

    @abstractmethod
    def lazy(self, query: Expr) -> Any:
        """A result that is computed when read, after the `with` block. It may read foreign tables only."""

    @abstractmethod
    def writer(self) -> "Writer":
        """What writes the user's own tables."""

    def parquet_table(self, path: str) -> tuple[Expr, bool]:
        """For an engine other than DuckDB, which reads files of all kinds."""
        raise SourceError(f"This database cannot read the file {path!r}. Name one of its tables, or leave it out.")

    def fetch_apart(self, query: Query) -> list[Row]:
        """Run a query that reads only files, where its failure cannot harm the caller's transaction."""
        return self.fetch(query)

    def scratch_folder(self) -> Path:
        """A new private folder, which lasts as long as the engine or its lazy result."""
        self._undo.callback(remove_folder, folder := new_folder())
        return Path(folder)

    @abstractmethod
    def _execute(self, statement: str) -> list[Row]: ...

    def fetch(self, query: Query) -> list[Row]:
        return self.run(self.render(query))

    def watch(self, name: str, state: State) -> None:
        """Have the end of the work compare a source's state with what it is now."""
        self.watched.add(name, state)
        self.watched.start()

    def watch_rows(self, table: Table, columns: Sequence[str]) -> None:  # noqa: B027
        """The same for the `label` and these columns, on an engine that could not take a `snapshot` of the source."""

    def fetch_pairs(self, query: Query) -> dict[Any, Any]:
        return dict(self.fetch(query))

    def aggregate(self, figures: Sequence[str], table: str) -> list[Any]:
        """The value of each aggregate over the table, however many they are."""
        # DuckDB's planning grows with their square. PostgreSQL returns at most 1,664 columns.
        most = 200 if self.is_embedded else 1_600
        batches = (figures[start : start + most] for start in range(0, len(figures), most))
        return [value for batch in batches for value in self.fetch(f"SELECT {commas(batch)} FROM {table}")[0]]

    def materialize(self, query: Query, purpose: str, *, size: float = 0) -> Table:
        """Store the query's rows. `purpose` goes into the table's name, and `size` is about how many bytes it takes."""
        return self.store(query, purpose, size)

    def store(self, query: Query, purpose: str, size: float = 0) -> Table:
        """The same, even on an engine that would rather repeat the query."""
        self._store((table := self._new_table(purpose)).name, query, size)
        return table

    def snapshot(self, source: Expr, purpose: str) -> Table:
        """Store the rows of the user's view, relation or query, as the user would see them on this connection."""
        with self.user_settings():
            return self.materialize(sql("SELECT * FROM $source", source=source), purpose)

    def define(self, query: Query, purpose: str) -> Table:
        """A view, which runs the query whenever it is read."""
        self._define((table := self._new_table(purpose)).name, query)
        return table

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        """A small table of values from Python."""
        return self.materialize(self.dialect.table(constants.of_rows(types, rows)), purpose)

    def insert(self, table: Table, query: Query) -> None:
        self.run(f"INSERT INTO {self._storage(table.name)} {self.render(query)}")

    def update(self, table: Table, clauses: str) -> None:
        """`clauses` is the template from SET on."""
        self.fetch(f"UPDATE {self._storage(str(table))} {clauses}")

    # These three are for an engine that `stores`.

    def _store(self, name: str, query: Query, size: float) -> None:
        raise NotImplementedError

    def _define(self, name: str, query: Query) -> None:
        raise NotImplementedError

    def _release(self, name: str) -> None:
        """Give back the memory and disk that a scratch table takes."""
        raise NotImplementedError

    def _storage(self, name: str) -> str:
        """The table that holds the rows of a scratch table."""
        return name

    def _new_table(self, purpose: str) -> Table:
        self.watched.start()
        # An ExitStack runs its callback once, so a second `free` cannot hit the next table of that name.
        name, once = self._new_name(purpose), ExitStack()
        once.callback(self._free, name)
        return Table(name, once.close)

    def _new_name(self, purpose: str) -> str:
        """A freed name is used again, so that each level of a tree has the same templates and they are parsed once."""
        stem = SCRATCH_PREFIX + (f"call{self._call}_{purpose}" if self._call else purpose)
        name = next(name for number in count(1) if (name := f"{stem}_{number}") not in self._taken)
        self._taken.add(name)
        return name

    def _free(self, name: str) -> None:
        self._release(name)
        self._taken.discard(name)

    def render(self, query: Query) -> str:
        # Templates come back at every level of a tree. An expression may be a whole forest, and is not kept.
        render = _render_template if isinstance(query, str) else _render
        return render(query, self.dialect, feedback.showing_sql())

    def run(self, statement: str) -> list[Row]:
        """Run a statement that is in the engine's own SQL."""
        return self._execute(self._shown(statement))

    def _shown(self, statement: str) -> str:
        if self.shows_sql:
            feedback.statement(statement)
        return statement


def no_such_table(parts: Sequence[str], catalog: Iterable[Sequence[str]]) -> SourceError:
    known = [".".join(entry[-len(parts) :]) for entry in catalog]
    remedy = suggest(".".join(parts), known) if known else "Pass the connection that holds it, as con or --db."
    return SourceError(f"There is no table or view {'.'.join(parts)!r}. {remedy}")


def _render(query: Query, dialect: Dialect, pretty: bool) -> str:
    return dialect.render(parsed(query), pretty=pretty)


_render_template = lru_cache(maxsize=128)(_render)
