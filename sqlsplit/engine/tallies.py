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
    if dialect != "duckdb":
        # These hash one dense whole number much faster than three.
        low, high = max(codes).bit_length(), max(codes).bit_length() + max(bits for _, bits in codes.values())
        rows = f"SELECT CAST(place AS BIGINT) << {high} AS high, seated.* FROM ({rows}) AS seated"
        cells = {key: f"high | ({code} << {low}) | {key}" for key, (code, _) in codes.items()}
        tallied = (_by_grouping_sets if dialect == "postgres" else _by_unnesting)(rows, cells, amounts, sums)
        return f"""
            SELECT CAST(cell >> {high} AS INT) AS place, CAST(cell & {2**low - 1} AS INT) AS key,
                CAST((cell & {2**high - 1}) >> {low} AS INT) AS code, {commas(amounts or ["weight"])}
            FROM ({tallied}) AS tallied"""
    # A GROUP BY of its own, on two small integers, lets DuckDB count in an array.
    each = (
        f"SELECT place, {key} AS key, {_narrow(*code, places)} AS code, {sums} FROM seated GROUP BY code, place"
        for key, code in codes.items()
    )
    return f"WITH seated AS MATERIALIZED ({rows}) {union(each)}"


def _by_grouping_sets(rows: str, cells: Mapping[int, str], amounts: list[str], sums: str) -> str:
    """All the hash tables are filled in one pass. The OFFSET keeps the planner from expecting a group for each row."""
    names = [f"c{key}" for key in cells]
    columns = commas([*amounts, *(f"{cell} AS c{key}" for key, cell in cells.items())])
    return f"""
        SELECT coalesce({commas(names)}) AS cell, {sums}
        FROM (SELECT {columns} FROM ({rows} OFFSET 0) AS seated OFFSET 0) AS cells
        GROUP BY GROUPING SETS ({commas(f"({name})" for name in names)})"""


def _by_unnesting(rows: str, cells: Mapping[int, str], amounts: list[str], sums: str) -> str:
    columns = commas([f"unnest([{commas(cells.values())}]) AS cell", *amounts])
    return f"SELECT cell, {sums} FROM (SELECT {columns} FROM ({rows}) AS seated) AS cells GROUP BY cell"


def _narrow(code: str, bits: int, places: int) -> str:
    """DuckDB sizes the array by what it can prove of the code's range. It understands a type, and a remainder."""
    width = 8 if bits <= 8 else 16 if bits <= 16 else 32
    typed = f"CAST({code} AS {_UNSIGNED[width]})"
    return typed if bits == width or places << width <= _CACHED_COUNTS else f"{typed} % {2**bits}"
