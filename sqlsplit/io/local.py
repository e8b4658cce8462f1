"""Opens the connection that a call's options name and, with `local=True`, brings a warehouse's rows to DuckDB."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlsplit import checks, feedback
from sqlsplit.backends import Backend, connect
from sqlsplit.backends.warehouse import Warehouse
from sqlsplit.io.sources import open_source
from sqlsplit.schema.columns import Column, folded
from sqlsplit.schema.names import listed
from sqlsplit.sql import named, sql

Choice = Callable[[Sequence[Column]], set[Column]]
_LEFT_BEHIND = "NOT DOWNLOADED"


@contextmanager
def connected(source: object, options: Mapping[str, Any], needed: Choice) -> Iterator[tuple[Backend, object]]:
    """The engine to work on, and the source as `open_source` finds it there. Only the `needed` columns are brought."""
    checks.one_of("local", options.get("local"), (False, True, None))
    backend = connect(options.get("con"), source)
    if not (options.get("local") and isinstance(backend, Warehouse)):
        with backend:
            yield backend, source
        return
    with connect(None) as embedded:
        with backend:
            feedback.progress("Downloading", 0)
            opened = open_source(backend, source)
            chosen = needed(opened.columns)
            brought = [column for column in opened.columns if column in chosen and column.family]
            file = embedded.scratch_folder() / "rows.parquet"
            # With no column to bring, the call goes on, to fail with the name of the one that is missing.
            table = backend.download(opened.table, brought, file) if brought else sql("SELECT 1")
        # The other columns keep their names, for the options that name them, and get a type that nothing reads.
        others = {c: Column(c.name, _LEFT_BEHIND) if c.family else c for c in opened.columns if c not in brought}
        empty = [named(exp.Null(), column.name, quoted=True) for column in others]
        table = sql("SELECT $columns FROM $table", columns=[exp.Star(), *empty], table=table)
        columns = tuple(others.get(column, column) for column in opened.columns)
        yield embedded, replace(opened, table=table, columns=columns, repeatable=True)


def columns_named(*names: object) -> Choice:
    """Chooses the columns that have these names. Options that are not set, such as None or False, are passed over."""

    def choice(columns: Sequence[Column]) -> set[Column]:
        wanted = {folded(name) for name in listed(columns, names) if isinstance(name, str)}
        return {column for column in columns if folded(column.name) in wanted}

    return choice
