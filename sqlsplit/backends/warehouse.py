"""An engine on a server. It only counts: its sums come back to an embedded DuckDB, which does the rest."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path

from sqlsplit.backends.base import Backend, Row
from sqlsplit.backends.duckdb.backend import DuckDB
from sqlsplit.backends.table import Table
from sqlsplit.sql import Query, commas, text

_ROWS_AT_ONCE = 10_000


class Warehouse(Backend):
    updates_in_place = False

    @cached_property
    def local(self) -> Backend:
        embedded = DuckDB(None)
        embedded.shows_sql = False
        return self._undo.enter_context(embedded)

    @cached_property
    def _transit(self) -> Path:
        return self.scratch_folder() / "transit"

    def collect(self, query: Query, types: Mapping[str, str]) -> Table:
        try:
            return self.local.materialize(self._download(query, types, self._transit), "collected")
        finally:
            self._transit.unlink(missing_ok=True)

    def share(self, table: Table, types: Mapping[str, str]) -> Table:
        return self.upload(types, self.local.fetch(f"SELECT {commas(types)} FROM {table}"), "shared")

    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        """Writes the query's rows to the file, a few at a time. Returns DuckDB's query for them."""
        return download_as_json(self.stream(query), types, file)


def download_as_json(rows: Iterable[Row], types: Mapping[str, str], file: Path) -> str:
    remaining = iter(rows)
    with file.open("w", encoding="utf-8") as lines:
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            print(json.dumps(dict(zip(types, zip(*batch, strict=True), strict=True)), default=str), file=lines)
    lists = commas(f"{name}: '{type_}[]'" for name, type_ in types.items())
    return f"""
        SELECT {commas(f"unnest({name}) AS {name}" for name in types)}
        FROM read_json({text(str(file)).sql("duckdb")}, columns = {{{lists}}}, format = 'newline_delimited')"""
