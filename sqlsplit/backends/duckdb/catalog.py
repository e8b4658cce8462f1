"""What DuckDB's catalog says of the user's tables."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from sqlsplit.backends import outputs
from sqlsplit.backends.base import Row
from sqlsplit.backends.duckdb.connection import Connection, quoted
from sqlsplit.sql import Expr, column, commas, qualified

HASHED_ROWS = 100_000
"""Up to this size, hashing a whole table takes no longer than listing its storage."""


class Entry(NamedTuple):
    """A table or view."""

    database: str
    schema: str
    name: str
    kind: str
    """`view`, or for a table the type of its database, such as `duckdb` or `sqlite`."""

    @property
    def table(self) -> exp.Table:
        return qualified(self[:3])

    @property
    def in_schema(self) -> str:
        """A condition on a catalog function's rows."""
        return f"database_name = {quoted(self.database)} AND schema_name = {quoted(self.schema)}"

    @property
    def is_table(self) -> str:
        return f"{self.in_schema} AND table_name = {quoted(self.name)}"


class Index(NamedTuple):
    name: exp.Table
    definition: Expr

    @property
    def columns(self) -> set[str]:
        return {found.name.lower() for found in self.definition.find_all(exp.Column)}

    @property
    def drop(self) -> str:
        return f"DROP INDEX {self.name.sql('duckdb')}"

    def create_on(self, table: exp.Table) -> str:
        create = self.definition.copy()
        create.this.set("table", table.copy())
        create.set("exists", True)
        return create.sql("duckdb")


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def entries(self) -> list[Entry]:
        listed = """
            SELECT database_name, schema_name, table_name, type
            FROM duckdb_tables() JOIN duckdb_databases() USING (database_name)
            UNION ALL SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views() WHERE NOT internal"""
        return [Entry(*row) for row in self._execute(listed)]

    def find(self, parts: Sequence[str]) -> Entry | None:
        """What the name means in a query."""
        entries = {_folded(entry[:3]): entry for entry in self.entries()}
        names = (_folded([*place, parts[-1]]) for place in self._places(parts[:-1]))
        return next((entries[name] for name in names if name in entries), None)

    def _places(self, qualifiers: Sequence[str]) -> list[Sequence[str]]:
        """The databases and schemas in which DuckDB looks for a name, in order."""
        if len(qualifiers) == 2:
            return [qualifiers]
        [(current, setting)] = self._execute("SELECT current_database(), current_setting('search_path')")
        listed = [[current, *_parts(entry)][-2:] for entry in re.findall(r'(?:"[^"]*"|[^,])+', setting)]
        path: list[Sequence[str]] = [["temp", "main"], *listed, [current, "main"]]
        if not qualifiers:
            return path
        # A single qualifier is a schema, or else a database.
        [given] = qualifiers
        as_schema = [place for place in path if _folded(place[1:]) == _folded(qualifiers)]
        as_database = [place for place in listed if _folded(place[:1]) == _folded(qualifiers)]
        return [*(as_schema or [[current, given]]), *(as_database or [[given, "main"]])]

    def obstacle(self, entry: Entry) -> str:
        if entry.kind != "duckdb":
            return outputs.VIEW if entry.kind == "view" else outputs.NOT_PLAIN
        # A foreign key cannot reach into another schema.
        refers = f"{entry.in_schema} AND lower(referenced_table) = lower({quoted(entry.name)})"
        if self._execute(f"FROM duckdb_constraints() WHERE {refers}"):
            return outputs.REFERENCED
        return outputs.TRIGGERS if self._execute(f"FROM duckdb_triggers() WHERE {entry.is_table}") else ""

    def declared(self, table: exp.Table) -> dict[str, str]:
        return {name: type_ for name, type_, *_ in self._execute(f"DESCRIBE {table.sql('duckdb')}")}

    def indexes(self, table: exp.Table) -> list[Index]:
        entry = Entry(table.catalog, table.db, table.name, "duckdb")
        listed = self._execute(f"SELECT index_name, sql FROM duckdb_indexes() WHERE {entry.is_table}")
        return [Index(qualified([*entry[:2], name]), sqlglot.parse_one(text, read="duckdb")) for name, text in listed]

    def is_read_by(self, statement: str, table: exp.Table) -> bool:
        # The optimised plan leaves out a table whose statistics show that no row will pass.
        with self._connection.using({"explain_output": "all"}):
            plans = self._execute(f"EXPLAIN (FORMAT json) {statement}")
        scanned = {_folded(_parts(name)) for _, plan in plans for name in _scans(json.loads(plan))}
        return _folded([part.name for part in table.parts]) in scanned

    def fingerprint(self, entry: Entry) -> list[Row]:
        """Differs once the table's rows have changed.

        A large table is not read. New rows and checkpoints show in its list of storage segments, and deletions in its
        count. An update leaves only a flag on a segment, so the columns that have such a flag are hashed.
        """
        table = entry.table.sql("duckdb")
        if self._execute(f"SELECT count(*) FROM {table}")[0][0] <= HASHED_ROWS:
            return self._execute(f"SELECT sum(hash(rowid, *COLUMNS(*))) FROM {table}")
        [(segments, updated)] = self._execute(f"""
            SELECT sum(hash(*COLUMNS(*))), list(DISTINCT column_name) FILTER (has_updates)
            FROM pragma_storage_info({quoted(table)})""")
        values = commas(["rowid", *(column(name).sql("duckdb") for name in sorted(updated or ()))])
        identity = f"SELECT table_oid FROM duckdb_tables() WHERE {entry.is_table}"
        return [segments, *self._execute(f"SELECT ({identity}), count(*), sum(hash({values})) FROM {table}")]


def _scans(steps: list[dict[str, Any]]) -> Iterator[str]:
    steps = list(steps)
    for step in steps:
        steps += step["children"]
        if table := step["extra_info"].get("Table"):
            yield table


def _parts(name: str) -> list[str]:
    return next(csv.reader([name], delimiter="."))


def _folded(parts: Sequence[str]) -> tuple[bytes, ...]:
    """DuckDB ignores the case of ASCII letters only."""
    return tuple(part.encode().lower() for part in parts)
