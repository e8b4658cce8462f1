"""The PostgreSQL engine.

All its work is one transaction, or a savepoint in the caller's, that is rolled back at the end unless it wrote a table.
That removes the scratch tables and settings whatever happens, and an error never aborts the caller's transaction.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from sqlglot import exp

from sqlsplit.backends import outputs
from sqlsplit.backends.base import Row, no_such_table
from sqlsplit.backends.dialect import FEW_OPTIONS
from sqlsplit.backends.postgres.dialect import PostgresDialect
from sqlsplit.backends.postgres.results import STANDARD_SETTINGS, explaining, quoted, result, run, set_local
from sqlsplit.backends.relation import Relation, as_table
from sqlsplit.backends.select_only import SelectOnly
from sqlsplit.backends.table import Table
from sqlsplit.errors import EngineError, ParameterError, SourceError
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, Query, call, commas, qualified, sql, text

_NAME_BYTES = 63
_WORK_KILOBYTES = 64 * 1024
_SETTINGS = STANDARD_SETTINGS | {
    "timezone": "UTC",
    "client_min_messages": "warning",
    # The planner knows little of scratch tables, so it is told to join as the queries are written, and by hashing.
    "jit": "off",
    "enable_nestloop": "off",
    "enable_sort": "off",
    "join_collapse_limit": "1",
    "from_collapse_limit": "1",
    "default_statistics_target": "5",
    "parallel_tuple_cost": "1",  # So its workers add the rows up, rather than pass them on to one that does.
}
# The user's own query needs the user's zone, and a planner that is free to choose.
_FOR_OUR_QUERIES = [name for name in _SETTINGS if re.match("timezone|enable_|parallel_|.*_collapse_", name)]
_POWERS = """
    SELECT current_setting('transaction_read_only') = 'off' AND has_database_privilege(current_database(), 'TEMP'),
        greatest(current_setting('max_parallel_workers_per_gather')::int, 1)"""
_LARGEST_TABLE = 2**14
_OBSTACLES = {
    outputs.VIEW: "relkind IN ('v', 'm')",
    outputs.PARENT: "relkind = 'p' OR c.oid IN (SELECT inhparent FROM pg_inherits)",
    outputs.NOT_PLAIN: "relkind <> 'r'",
    outputs.REFERENCED: "c.oid IN (SELECT confrelid FROM pg_constraint)",
    outputs.TRIGGERS: "c.oid IN (SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal)",
    "has rules": "c.oid IN (SELECT ev_class FROM pg_rewrite)",
    "has row security that applies to this role": "row_security_active(c.oid)",
}

_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "numeric": "NUMERIC",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time without time zone": "TIME",
    "time with time zone": "TIME WITH TIME ZONE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "text": "VARCHAR",
    "uuid": "VARCHAR",
}
_TEXT_CATEGORIES = "SEI"  # Strings, enums and network addresses.


class Postgres(SelectOnly):
    """It counts in place even where it may store, as it reads no temporary table in parallel."""

    dialect = PostgresDialect()
    unstored = "NOT MATERIALIZED "

    def __init__(self, con: psycopg.Connection[Any]) -> None:
        if not isinstance(con, psycopg.Connection):
            raise ParameterError(f"con must be a psycopg Connection, not {type(con).__name__}.")
        super().__init__(con)
        self._con = con
        self._scratch: dict[str, list[Row]] = {}
        """The columns of each scratch table, freed or not."""
        self._own_settings: dict[str, str] = {}

    @contextmanager
    def _working(self) -> Iterator[None]:
        status = self._con.info.transaction_status
        if status == TransactionStatus.INERROR:
            raise EngineError("The connection's open transaction is aborted: roll it back first.")
        with explaining(), self._con.transaction(force_rollback=True) as self._transaction:
            if status == TransactionStatus.IDLE:  # Every read of the source then sees the same rows.
                self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            work_mem = f"{max(self._work_kilobytes(), _WORK_KILOBYTES)}kB"
            self._own_settings = set_local(self._con, _SETTINGS | {"work_mem": work_mem})
            [(self.stores, self.least_branches)] = self._execute(_POWERS)
            yield

    def snapshot(self, source: Expr, purpose: str) -> Table:
        if not self.stores:  # The user's query is then part of every statement.
            set_local(self._con, {"timezone": self._own_settings["timezone"]})
        return super().snapshot(source, purpose)

    @contextmanager
    def user_settings(self) -> Iterator[None]:
        ours = set_local(self._con, {name: self._own_settings[name] for name in _FOR_OUR_QUERIES})
        try:
            yield
        finally:
            if self._responds():
                set_local(self._con, ours)

    def watch(self, name: str, state: Callable[[], object]) -> None:
        """A table is read in one snapshot."""
        if self._may_change:
            super().watch(name, state)

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """A text's hash picks its place from a table of bytes, several times as fast as any search for it."""
        if FEW_OPTIONS < len(options) < 256 and options[0].is_string:
            listed = commas(f"hashtext({self.render(option)})" for option in options)
            [(hashes,)] = self._execute(f"SELECT ARRAY[{listed}]")
            hashes = [each & (2**31 - 1) for each in hashes]
            for size in range(len(hashes), _LARGEST_TABLE):
                if len(places := {each % size: place for place, each in enumerate(hashes, 1)}) == len(hashes):
                    table = call("decode", text(bytes(places.get(at, 0) for at in range(size)).hex()), text("hex"))
                    at = sql(f"($hashed & {2**31 - 1}) % {size}", hashed=call("hashtext", value))
                    return call("get_byte", table, at)
        return super().known_place(value, options)

    def _keep_changes(self) -> None:
        for name in self._scratch:
            self._run(f"DROP TABLE IF EXISTS {name}")
        set_local(self._con, self._own_settings)  # They would last until the caller's transaction ends.
        self._transaction.force_rollback = False

    def _responds(self) -> bool:
        return self._con.info.transaction_status == TransactionStatus.INTRANS

    @cached_property
    def memory(self) -> int:
        # Each sort or hash of a statement may take work_mem, and spills in good order beyond it.
        return self._work_kilobytes() * 1024 * 32

    def _work_kilobytes(self) -> int:
        [(kilobytes,)] = self._execute("SELECT pg_size_bytes(current_setting('work_mem'))::int8 / 1024")
        return int(kilobytes)

    def columns(self, table: Expr) -> dict[str, str]:
        try:
            with explaining(), self._con.transaction():
                shape = self._shape(self.render(sql("SELECT * FROM $source", source=table)))
        except EngineError as error:
            raise SourceError(f"Cannot read the source. {error}") from error
        known = f"""
            SELECT oid::int8, format_type(oid, NULL), typcategory FROM pg_type
            WHERE oid = ANY('{{{",".join(str(oid) for _, oid, *_ in shape)}}}')"""
        types = {oid: _duckdb_type(name, category) for oid, name, category in self._execute(known)}
        return {
            name: f"DECIMAL({digits},{scale})" if scale is not None and 0 <= scale <= digits <= 38 else types[oid]
            for name, oid, digits, scale, _ in shape
        }

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        if found := self._find(parts, "relkind IN ('r', 'p', 'm')"):
            # In the caller's transaction at READ COMMITTED, each statement would see another snapshot.
            [(isolation,)] = self._execute("SHOW transaction_isolation")
            return qualified(found[:2]), found[2] and isolation in ("repeatable read", "serializable")
        listed = """
            SELECT current_database(), nspname, relname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')"""
        raise no_such_table(parts, self._execute(listed))

    def _find(self, parts: Sequence[str], facts: str) -> Row | None:
        """The schema and name of the table or view, and then the facts about its row `c` in pg_class."""
        # A name that was created without quotes is stored in lower case.
        for spelling in (parts, [part.lower() for part in parts]):
            for found in self._execute(f"""
                SELECT nspname, relname, {facts} FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
                WHERE c.oid = {self._oid(qualified(spelling))}"""):
                return found
        return None

    def _oid(self, table: Expr) -> str:
        return f"to_regclass({quoted(self.render(table))})"

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        return as_table(rows, "PostgreSQL"), False

    def lazy(self, query: Expr) -> Relation:
        _check_column_names(query)
        return Relation(self._con, self.render(query), partial(result, self._con))

    def write_table(self, name: str, table: exp.Table, query: Expr, marks: Sequence[str]) -> None:
        for part in table.parts:
            _check_length(part.name, "Choose a shorter one.")
        _check_column_names(query)
        super().write_table(name, table, query, marks)

    def _existing(self, table: exp.Table) -> outputs.Existing | None:
        cases = " ".join(f"WHEN {test} THEN {quoted(obstacle)}" for obstacle, test in _OBSTACLES.items())
        found = self._find([part.name for part in table.parts], f"CASE {cases} ELSE '' END")
        return outputs.Existing(qualified(found[:2]), found[2]) if found else None

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        [(plan,)] = self._execute(f"EXPLAIN (VERBOSE, FORMAT JSON) {self.render(query)}")
        listed = quoted(json.dumps(plan))
        scans = f"""
            SELECT 1 FROM jsonb_path_query({listed}, 'strict $.** ? (exists (@."Relation Name"))') AS s
            WHERE to_regclass(format('%I.%I', s ->> 'Schema', s ->> 'Relation Name')) = {self._oid(table)}"""
        return bool(self._execute(scans))

    def _scans(self, table: exp.Table) -> int:
        counted = (
            f"SELECT seq_scan + coalesce(idx_scan, 0) FROM pg_stat_xact_all_tables WHERE relid = {self._oid(table)}"
        )
        return int(self._execute(counted)[0][0])

    def _replace_rows(self, table: exp.Table, rows: Table) -> None:
        name, new_rows = self.render(table), exp.table_(rows.name)
        self._run(f"TRUNCATE ONLY {name}")
        old, new = self._declared(table), self._declared(new_rows)
        for change in outputs.alterations(name, old, new, self.dialect):
            self._run(change)
        self._run(f"INSERT INTO {name} ({outputs.column_list(new, self.dialect)}) TABLE {self.render(new_rows)}")

    def _declared(self, table: Expr) -> dict[str, str]:
        """The columns' types in PostgreSQL's own spelling."""
        listed = f"""
            SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = {self._oid(table)} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return dict(self._execute(listed))

    def _store(self, name: str, query: Query, size: float) -> None:
        statement = self.render(query)
        freed, self._scratch[name] = self._scratch.get(name), self._shape(statement)
        if freed == self._scratch[name]:
            self._run(f"INSERT INTO {name} {statement}")
        else:
            if freed:
                self._run(f"DROP TABLE {name}")
            self._run(f"CREATE TEMPORARY TABLE {name} AS {statement}")
        self._run(f"ANALYZE {name}")

    def _release(self, name: str) -> None:
        """A dropped table would keep its disk space and locks until the rollback, so it is emptied and used again."""
        self._run(f"TRUNCATE {name}")

    def _sent(self, found: Column) -> Expr:
        value = super()._sent(found)
        return value if found.family else exp.Var(this=f"(to_json({self.render(value)}) #>> '{{}}')")

    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        statement = self._shown(f"COPY ({self.render(query)}) TO STDOUT (FORMAT csv)")
        with (
            explaining(),
            psycopg.Cursor(self._con) as cursor,
            cursor.copy(statement) as rows,
            file.open("wb") as lines,
        ):
            lines.writelines(rows)
        columns = commas(f"{name}: '{type_}'" for name, type_ in types.items())
        return f"""
            SELECT * FROM read_csv(
                {quoted(str(file))}, columns = {{{columns}}}, auto_detect = false, header = false,
                quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false
            )"""

    def _shape(self, statement: str) -> list[Row]:
        with explaining(), psycopg.Cursor(self._con) as cursor:
            cursor.execute(f"SELECT * FROM ({statement}) AS shape LIMIT 0", prepare=False)
            return [(c.name, c.type_code, c.precision, c.scale, c.display_size) for c in cursor.description or ()]

    def _execute(self, statement: str) -> list[Row]:
        return run(self._con, statement)


def _check_column_names(query: Expr) -> None:
    for alias in query.find_all(exp.Alias):
        _check_length(alias.alias, "Shorten the label or the prefix.")


def _check_length(name: str, remedy: str) -> None:
    if len(name.encode()) > _NAME_BYTES:
        raise ParameterError(f"PostgreSQL would cut the name {name!r} at {_NAME_BYTES} bytes. {remedy}")


def _duckdb_type(name: str, category: str) -> str:
    if category == "A":
        return f"{_TYPES.get(name.removesuffix('[]'), name)}[]"
    return _TYPES.get(name, "VARCHAR" if category in _TEXT_CATEGORIES else name)
