"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.batches import in_branches, materialize_all
from sqlsplit.sql import commas, union


def list_categories(
    backend: Backend, rows: Table, aliases: Sequence[str], amounts: str, *, by_label: bool = True
) -> Table:
    """A table of `(alias, category, label)` with the sums `amounts`, or else without the label."""
    beside = ["label"] * by_label
    if backend is backend.local:  # Its planning grows with the square of the columns.
        batches = (aliases[start : start + 20] for start in range(0, len(aliases), 20))
        return materialize_all(backend, (_query(rows, batch, amounts, beside) for batch in batches), "categories")
    parts = in_branches(aliases, backend.least_branches)
    return backend.materialize(union(_query(rows, part, amounts, beside) for part in parts), "categories")


def _query(rows: Table, aliases: Sequence[str], amounts: str, beside: list[str]) -> str:
    # An engine may take the label and the target's own column, which comes first, for one. So that is tried last.
    tests = {alias: f"WHEN grouping({alias}) = 0 THEN" for alias in reversed(aliases)}
    names = " ".join(f"{test} '{alias}'" for alias, test in tests.items())
    texts = " ".join(f"{test} CAST({alias} AS TEXT)" for alias, test in tests.items())
    return f"""
        SELECT {commas([f"CASE {names} END AS alias", f"CASE {texts} END AS category", *beside, amounts])} FROM {rows}
        GROUP BY GROUPING SETS ({commas(f"({commas([alias, *beside])})" for alias in aliases)})"""
