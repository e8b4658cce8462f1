"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.batches import in_branches, materialize_all
from sqlsplit.sql import bisect_case, commas, union


def list_categories(
    backend: Backend, rows: Table, aliases: Sequence[str], amounts: str, *, by_label: bool = True
) -> Table:
    """A table of `(alias, category, label)` with the sums `amounts`, or else without the label."""
    beside = ["label"] * by_label
    if backend.is_embedded:  # Its planning grows with the square of the columns.
        batches = (aliases[start : start + 20] for start in range(0, len(aliases), 20))
        return materialize_all(backend, (_query(rows, batch, amounts, beside) for batch in batches), "categories")
    if not backend.dialect.groups_sets_quickly:
        return backend.materialize(_by_pairs(rows, aliases, amounts, beside), "categories")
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


def _by_pairs(rows: Table, aliases: Sequence[str], amounts: str, beside: list[str]) -> str:
    places = list(map(str, range(len(aliases))))
    name, value = (
        bisect_case("place", places, list(map(form.format, aliases))) for form in ("'{}'", "CAST({} AS TEXT)")
    )
    return f"""
        SELECT {commas([f"{name} AS alias", "category", *beside, amounts])} FROM (
            SELECT *, {value} AS category FROM {rows} CROSS JOIN (VALUES ({"), (".join(places)})) AS places (place)
        ) AS pairs GROUP BY {commas(["place", "category", *beside])}"""
