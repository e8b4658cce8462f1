"""Replaces the rows of a PostgreSQL table."""

import json
from collections.abc import Callable, Sequence

from sqlglot import exp

from sqlsplit.backends import outputs
from sqlsplit.backends.base import Backend
from sqlsplit.backends.postgres import catalog
from sqlsplit.backends.postgres.catalog import oid
from sqlsplit.backends.postgres.results import quoted, run
from sqlsplit.backends.table import Table
from sqlsplit.errors import ParameterError
from sqlsplit.sql import Expr, qualified

_NAME_BYTES = 63
_OBSTACLES = {
    outputs.VIEW: "relkind IN ('v', 'm')",
    outputs.PARENT: "relkind = 'p' OR c.oid IN (SELECT inhparent FROM pg_inherits)",
    outputs.NOT_PLAIN: "relkind <> 'r'",
    outputs.REFERENCED: "c.oid IN (SELECT confrelid FROM pg_constraint)",
    outputs.TRIGGERS: "c.oid IN (SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal)",
    "has rules": "c.oid IN (SELECT ev_class FROM pg_rewrite)",
    "has row security that applies to this role": "row_security_active(c.oid)",
}


class PostgresWriter(outputs.Writer):
    def __init__(self, backend: Backend, con: catalog.Connection, commit: Callable[[], None]) -> None:
        super().__init__(backend)
        self._con, self._commit = con, commit

    def write(self, name: str, table: exp.Table, query: Expr, marks: Sequence[str]) -> None:
        for part in table.parts:
            _check_length(part.name, "Choose a shorter one.")
        check_column_names(query)
        super().write(name, table, query, marks)
        self._commit()

    def _existing(self, table: exp.Table) -> outputs.Existing | None:
        cases = " ".join(f"WHEN {test} THEN {quoted(obstacle)}" for obstacle, test in _OBSTACLES.items())
        found = catalog.find(self._con, [part.name for part in table.parts], f"CASE {cases} ELSE '' END")
        return outputs.Existing(qualified(found[:2]), found[2]) if found else None

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        [(plan,)] = run(self._con, f"EXPLAIN (VERBOSE, FORMAT JSON) {self._backend.render(query)}")
        listed = quoted(json.dumps(plan))
        scans = f"""
            SELECT 1 FROM jsonb_path_query({listed}, 'strict $.** ? (exists (@."Relation Name"))') AS s
            WHERE to_regclass(format('%I.%I', s ->> 'Schema', s ->> 'Relation Name')) = {oid(table)}"""
        return bool(run(self._con, scans))

    def _scans(self, table: exp.Table) -> int:
        counted = f"SELECT seq_scan + coalesce(idx_scan, 0) FROM pg_stat_xact_all_tables WHERE relid = {oid(table)}"
        return int(run(self._con, counted)[0][0])

    def _replace_rows(self, table: exp.Table, rows: Table) -> None:
        backend, name = self._backend, self._backend.render(table)
        backend.run(f"TRUNCATE ONLY {name}")
        old, new = catalog.declared(self._con, table), catalog.declared(self._con, exp.table_(rows.name))
        for change in outputs.alterations(name, old, new, backend.dialect):
            backend.run(change)
        backend.run(f"INSERT INTO {name} ({outputs.column_list(new, backend.dialect)}) TABLE {rows}")


def check_column_names(query: Expr) -> None:
    for alias in query.find_all(exp.Alias):
        _check_length(alias.alias, "Shorten the label or the prefix.")


def _check_length(name: str, remedy: str) -> None:
    if len(name.encode()) > _NAME_BYTES:
        raise ParameterError(f"PostgreSQL would cut the name {name!r} at {_NAME_BYTES} bytes. {remedy}")
