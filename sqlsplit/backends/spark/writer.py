"""Replaces the rows of a Spark table.

Spark has no transactions, and deletes a table's files before it writes the new ones. So the old rows are first copied
to a backup table, which is dropped only once the table is whole again.
"""

import re
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from sqlglot import exp

from sqlsplit.backends import outputs
from sqlsplit.backends.base import Backend
from sqlsplit.backends.spark.errors import explaining
from sqlsplit.backends.table import Table
from sqlsplit.errors import EngineError
from sqlsplit.sql import Expr, column, commas, qualified


class SparkWriter(outputs.Writer):
    def __init__(self, backend: Backend, session: SparkSession, frame: Callable[[str], DataFrame]) -> None:
        super().__init__(backend)
        self._catalog, self._frame = session.catalog, frame

    def _existing(self, table: exp.Table) -> outputs.Existing | None:
        with explaining():
            if not self._catalog.tableExists(name := self._backend.render(table)):
                return None
            found = self._catalog.getTable(name)
        full = qualified([*filter(None, [found.catalog]), *(found.namespace or ()), found.name])
        is_view = found.isTemporary or found.tableType == "VIEW"
        return outputs.Existing(full, outputs.VIEW if is_view else _StoredTable(full, self._backend).obstacle())

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        statement, name = self._backend.render(query), self._backend.render(table)
        with explaining():
            if set(self._frame(statement).inputFiles()) & set(self._frame(f"TABLE {name}").inputFiles()):
                return True
            # A cached or empty table has no files in the plan, but its name is there.
            [(plans,)] = self._frame(f"EXPLAIN EXTENDED {statement}").collect()
        full_name = re.escape(".".join(part.name for part in table.parts))
        return bool(re.search(rf"Relation {full_name}\[", plans, re.IGNORECASE))

    def _replace_rows(self, table: exp.Table, rows: Table) -> None:
        try:
            _StoredTable(table, self._backend).replace_rows(rows.name)
        finally:
            # The caller's session remembers the table's old files.
            with suppress(PySparkException):
                self._catalog.refreshTable(self._backend.render(table))


class _StoredTable:
    def __init__(self, table: exp.Table, backend: Backend) -> None:
        self._table, self._run, self._dialect = table, backend.run, backend.dialect
        self._name = backend.dialect.render(table)

    @cached_property
    def _clauses(self) -> str:
        """The table's definition after its columns: the format, location, comment and properties."""
        [(definition,)] = self._run(f"SHOW CREATE TABLE {self._name}")
        return "".join(definition.partition("\nUSING ")[1:])

    def obstacle(self) -> str:
        details = {row[0]: row[1] for row in self._run(f"DESCRIBE EXTENDED {self._name}")}
        if self._table.catalog != "spark_catalog" or details.get("Provider", "").lower() not in ("parquet", "orc"):
            return "is not a Parquet or ORC table in Spark's own catalog, whose rows sqlsplit can replace safely"
        return outputs.PARENT if re.search("^PARTITIONED BY", self._clauses, re.MULTILINE) else ""

    def replace_rows(self, rows: str) -> None:
        place = [self._table.catalog, self._table.db, f"sqlsplit_backup_{uuid.uuid4().hex}"]
        backup = self._dialect.render(qualified(place))
        self._run(f"CREATE TABLE {backup} USING parquet AS TABLE {self._name}")
        try:
            # After Ctrl-C the pool waits for the write to end, so that it cannot run alongside the restore.
            with ThreadPoolExecutor(1) as writer:
                writer.submit(copy_context().run, self._fill, rows).result()
        except BaseException:
            try:
                self._fill(backup)
            except EngineError as error:
                raise EngineError(f"{error} The old rows of {self._name} are in the table {backup}.") from error
            self._run(f"DROP TABLE {backup}")
            raise
        self._run(f"DROP TABLE {backup}")

    def _fill(self, rows: str) -> None:
        old, new = self._declared(self._name) if self._exists() else {}, self._declared(rows)
        if not old or old.items() - new.items():
            # Spark can only add columns to such a table, so it is defined again, with the same clauses.
            create = f"CREATE TABLE {self._name} ({self._listed(new)}){self._clauses}"
            self._run(f"DROP TABLE IF EXISTS {self._name}")
            self._run(create)
        elif added := {name: type_ for name, type_ in new.items() if name not in old}:
            self._run(f"ALTER TABLE {self._name} ADD COLUMNS ({self._listed(added)})")
        self._run(f"INSERT OVERWRITE TABLE {self._name} ({outputs.column_list(new, self._dialect)}) TABLE {rows}")

    def _exists(self) -> bool:
        database = self._dialect.render(qualified([self._table.catalog, self._table.db]))
        return any(name == self._table.name for _, name, _ in self._run(f"SHOW TABLES IN {database}"))

    def _declared(self, table: str) -> dict[str, str]:
        return {name: type_ for name, type_, _ in self._run(f"DESCRIBE QUERY TABLE {table}")}

    def _listed(self, columns: dict[str, str]) -> str:
        return commas(f"{self._dialect.render(column(name))} {type_}" for name, type_ in columns.items())
