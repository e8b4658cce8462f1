"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Iterator, Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.sql import commas

_AT_ONCE = 48  # Spark groups by at most 64 columns.


def list_categories(backend: Backend, rows: Table, aliases: Sequence[str], amounts: str = "") -> Table:
    """A table of `(alias, category)`. With `amounts`, a category has a row for each `label`, with those sums."""
    return materialize_all(backend, _queries(rows, aliases, amounts), "categories")


def _queries(rows: Table, aliases: Sequence[str], amounts: str) -> Iterator[str]:
    beside = ["label"] * bool(amounts)
    for start in range(0, len(aliases), _AT_ONCE):
        batch = aliases[start : start + _AT_ONCE]
        names = " ".join(f"WHEN grouping({alias}) = 0 THEN '{alias}'" for alias in batch)
        texts = commas(f"CAST({alias} AS TEXT)" for alias in batch)
        columns = [f"CASE {names} END AS alias", f"coalesce({texts}, NULL) AS category", *beside, amounts]
        yield f"""
            SELECT {commas(filter(None, columns))} FROM {rows}
            GROUP BY GROUPING SETS ({commas(f"({commas([alias, *beside])})" for alias in batch)})"""
