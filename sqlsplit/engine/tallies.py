"""Tallies many columns in one statement. This is most of the work of learning, and each engine has its best shape."""

from collections.abc import Mapping

from sqlsplit.engine.sql import commas, union

_UNSIGNED = {8: "UTINYINT", 16: "USMALLINT", 32: "UINTEGER"}
_CACHED_COUNTS = 2**16


def tally_each(rows: str, codes: Mapping[int, tuple[str, int]], amounts: list[str], places: int, dialect: str) -> str:
    """A template for `(place, key, code, amounts...)`, which groups the query `rows` by `place` and each code in turn.

    A code comes with its number of bits, and is never NULL. Without amounts, the rows are counted as `weight`.
    """
    sums = commas(f"sum({name}) AS {name}" for name in amounts) or "count(*) AS weight"
    if dialect == "postgres":  # Grouping sets fill all their hash tables in one pass.
        columns = commas(["place", *amounts, *(f"CAST({code} AS INT) AS c{key}" for key, (code, _) in codes.items())])
        return f"""
            SELECT place, CASE {" ".join(f"WHEN c{key} IS NOT NULL THEN {key}" for key in codes)} END AS key,
                coalesce({commas(f"c{key}" for key in codes)}) AS code, {sums}
            FROM (SELECT {columns} FROM ({rows}) AS seated) AS coded
            GROUP BY GROUPING SETS ({commas(f"(c{key}, place)" for key in codes)})"""
    if dialect == "spark":  # One narrow key stays in the generated hash table.
        cells = commas(f"(CAST(place AS BIGINT) << 32) | ({code} << 13) | {key}" for key, (code, _) in codes.items())
        return f"""
            SELECT CAST(cell >> 32 AS INT) AS place, CAST(cell & {2**13 - 1} AS INT) AS key,
                (cell >> 13) & {2**19 - 1} AS code, {sums}
            FROM (SELECT {commas([f"unnest([{cells}]) AS cell", *amounts])} FROM ({rows}) AS seated) AS cells
            GROUP BY cell"""
    # A GROUP BY of its own, on two small integers, lets DuckDB count in an array.
    each = (
        f"SELECT place, {key} AS key, {_narrow(*code, places)} AS code, {sums} FROM seated GROUP BY code, place"
        for key, code in codes.items()
    )
    return f"WITH seated AS MATERIALIZED ({rows}) {union(each)}"


def _narrow(code: str, bits: int, places: int) -> str:
    """DuckDB sizes the array by what it can prove of the code's range. It understands a type, and a remainder."""
    width = 8 if bits <= 8 else 16 if bits <= 16 else 32
    typed = f"CAST({code} AS {_UNSIGNED[width]})"
    return typed if bits == width or places << width <= _CACHED_COUNTS else f"{typed} % {2**bits}"
