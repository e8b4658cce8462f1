"""Divides work that is too wide for one statement, or for one branch of it."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from sqlsplit.backends.base import Backend
from sqlsplit.backends.table import Table
from sqlsplit.sql import Query

T = TypeVar("T")
_MOST_SETS = 100  # Snowflake takes 128 grouping sets.


def in_branches(keys: Sequence[T], least: int) -> list[Sequence[T]]:
    """Deals out the keys that one statement groups by in turn, to the branches of its UNION."""
    branches = min(max(least, -(-len(keys) // _MOST_SETS)), len(keys))
    return [keys[branch::branches] for branch in range(branches)]


def materialize_all(backend: Backend, queries: Iterable[Query], purpose: str) -> Table:
    """The rows of one or more queries. Each has run before the next is asked for."""
    remaining = iter(queries)
    table = backend.materialize(next(remaining), purpose)
    for query in remaining:
        backend.insert(table, query)
    return table
