"""Runs statements on a DuckDB connection, and looks after its transaction and settings."""

import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

import duckdb

from sqlsplit.backends.base import Row
from sqlsplit.backends.temporary import new_folder, remove_folder
from sqlsplit.errors import EngineError, RoomError, SourceError
from sqlsplit.sql import commas

# The settings that would change a result, with their standard values.
_STANDARD = {
    "Calendar": "gregorian",
    "TimeZone": "UTC",
    "default_collation": "",
    "default_null_order": "NULLS_LAST",
    "default_order": "ASCENDING",
    "dialect_compatibility_mode": "NONE",
    "disable_timestamptz_casts": "false",
    "errors_as_json": "false",
    "ieee_floating_point_ops": "true",
    "integer_division": "false",
    "preserve_identifier_case": "preserve_case",
    "preserve_insertion_order": "true",
}
_SYNONYMS = {"ASC": "ASCENDING", "Etc/UTC": "UTC"}
_ABORTED = " The open transaction is aborted: roll it back, and repeat its changes."


def open_database(path: str = ":memory:", *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A connection of our own, which spills to a private folder rather than to the current one."""
    folder = new_folder()
    try:
        con = duckdb.connect(path, read_only=read_only, config={"temp_directory": folder})
    except duckdb.Error as error:
        remove_folder(folder)
        raise SourceError(f"Cannot open the database {path!r}: {cause(error)}") from error
    weakref.finalize(con, remove_folder, folder)
    con.execute("SET enable_progress_bar = false")
    return con


class Connection:
    def __init__(self, con: duckdb.DuckDBPyConnection, worker: ThreadPoolExecutor) -> None:
        self._con, self._worker = con, worker

    def execute(self, statement: str) -> list[Row]:
        """The statement runs on another thread, because DuckDB does not notice Ctrl-C while it waits for its own."""
        with explaining(self._con):
            outcome = self._worker.submit(lambda: self._con.execute(statement).fetchall())
            try:
                return outcome.result()
            finally:
                while not outcome.done():
                    self._con.interrupt()
                    wait([outcome], timeout=0.05)

    def in_transaction(self) -> bool:
        return self.execute("SELECT txid_current()") == self.execute("SELECT txid_current()")

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """DuckDB has no savepoints, so a failure aborts the caller's open transaction, lest half be committed."""
        if self.in_transaction():
            try:
                yield
            except BaseException:
                self._abort()
                raise
            return
        try:
            self.execute("BEGIN")
            yield
            self.execute("COMMIT")
        except BaseException as error:
            with suppress(EngineError):  # A COMMIT that fails has ended the transaction already.
                self.execute("ROLLBACK")
            if isinstance(error, EngineError):
                raise type(error)(str(error).removesuffix(_ABORTED)) from error.__cause__
            raise

    def _abort(self) -> None:
        with suppress(EngineError):
            self.execute("SELECT error('sqlsplit failed in this transaction')")

    @contextmanager
    def standard_settings(self) -> Iterator[Mapping[str, str]]:
        """Yields the caller's own values of the settings that had to change."""
        found = self._read(_STANDARD)
        odd = {name: value for name, value in found.items() if _SYNONYMS.get(value, value) != _STANDARD[name]}
        for name in odd.keys() - self._changeable(odd).keys():
            raise EngineError(
                f"The connection's {name} is {odd[name]!r}, which would change results, and its configuration is "
                f"locked. Before you lock it, set {name} to {_STANDARD[name]!r} or list it in allowed_configs."
            )
        with self.using({name: _STANDARD[name] for name in odd}):
            yield odd

    @contextmanager
    def using(self, settings: Mapping[str, str]) -> Iterator[None]:
        """Sets those of the settings that are not locked, for this connection alone, until the block ends."""
        before = self._read(settings := self._changeable(settings))
        try:
            self._set(settings)
            yield
        finally:
            if before:
                self._restore(before)

    def _changeable(self, settings: Mapping[str, str]) -> Mapping[str, str]:
        if not settings:
            return settings
        lock = "SELECT current_setting('lock_configuration'), current_setting('allowed_configs')"
        [(locked, allowed)] = self.execute(lock)
        return {
            name: value for name, value in settings.items() if not locked or name.lower() in map(str.lower, allowed)
        }

    def _restore(self, before: Mapping[str, str]) -> None:
        # An aborted transaction takes no SET. Its changes are lost already, so another aborted one takes its place.
        if aborted := bool(fate(self._con)):
            self.execute("ROLLBACK")
        # A setting that came from the database must follow the database again, which a SET would prevent.
        self.execute("; ".join(f"RESET SESSION {name}" for name in before))
        self._set(dict(before.items() - self._read(before).items()))
        if aborted:
            self.execute("BEGIN")
            self._abort()

    def _read(self, settings: Mapping[str, str]) -> dict[str, str]:
        values = commas(f"CAST(current_setting('{name}') AS TEXT)" for name in settings)
        return dict(zip(settings, self.execute(f"SELECT {values}")[0], strict=True)) if settings else {}

    def _set(self, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self.execute(f"SET SESSION {name} = {quoted(value)}")


@contextmanager
def explaining(con: duckdb.DuckDBPyConnection | None = None) -> Iterator[None]:
    """Turns DuckDB's errors into ours. Given the connection, it also says what became of its transaction."""
    try:
        yield
    except duckdb.Error as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in str(error):
            remedy = "Raise DuckDB's memory_limit, free space on the disk, or use fewer threads."
            raise RoomError(f"DuckDB ran out of room: {cause(error)} {remedy}{fate(con)}") from error
        raise EngineError(f"DuckDB failed: {cause(error)}{fate(con)}") from error
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # DuckDB's report of Ctrl-C.
            raise
        raise KeyboardInterrupt from None


def fate(con: duckdb.DuckDBPyConnection | None) -> str:
    """A sentence to add to an error, if the connection's transaction is aborted."""
    try:
        if con:
            con.execute("SELECT 1").fetchall()
    except duckdb.Error as error:
        if "transaction is aborted" in str(error):
            return _ABORTED
    return ""


def cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!") + "."


def quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
