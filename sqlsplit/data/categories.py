"""Lists the categories of many columns in one read of the rows."""

from collections.abc import Sequence

from sqlsplit.backends import Backend
from sqlsplit.sql import commas

_AT_ONCE = 48  # Spark groups by at most 64 columns.


def list_categories(
    backend: Backend, rows: str, aliases: Sequence[str], amounts: str = "", *, more: bool = False
) -> None:
    """Store `scratch.categories (alias, category)`, or add `more` to it.

    With `amounts`, a category has a row for each label, with those sums.
    """
    beside = ["label"] * bool(amounts)
    for start in range(0, len(aliases), _AT_ONCE):
        batch = aliases[start : start + _AT_ONCE]
        names = " ".join(f"WHEN grouping({alias}) = 0 THEN '{alias}'" for alias in batch)
        texts = commas(f"CAST({alias} AS TEXT)" for alias in batch)
        columns = [f"CASE {names} END AS alias", f"coalesce({texts}, NULL) AS category", *beside, amounts]
        query = f"""
            SELECT {commas(filter(None, columns))} FROM ({rows}) AS chosen
            GROUP BY GROUPING SETS ({commas(f"({commas([alias, *beside])})" for alias in batch)})"""
        (backend.append if start or more else backend.create)("categories", query)
