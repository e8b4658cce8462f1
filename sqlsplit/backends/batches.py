"""Fills one table by several statements, for work that is too wide for one."""

from collections.abc import Iterable, Iterator, Mapping

from sqlsplit.backends.base import Backend
from sqlsplit.backends.table import Table
from sqlsplit.sql import Query


def materialize_all(backend: Backend, queries: Iterable[Query], purpose: str) -> Table:
    """The rows of one or more queries. Each has run before the next is asked for."""
    remaining = iter(queries)
    table = backend.materialize(next(remaining), purpose)
    for query in remaining:
        backend.insert(table, query)
    return table


def collect_all(backend: Backend, queries: Iterable[Query], types: Mapping[str, str], purpose: str) -> Table:
    """The same as a table of `backend.local`."""

    def collected() -> Iterator[str]:
        for query in queries:
            with backend.collect(query, types) as rows:
                yield f"SELECT * FROM {rows}"

    return materialize_all(backend.local, collected(), purpose)
