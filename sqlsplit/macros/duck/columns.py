"""Expressions on columns whose names and types are unknown when the macro is written.

DuckDB settles each test of a type as it plans the query.
"""

from sqlsplit.schema.columns import FAMILIES, READ_AS_TEXT, Family

EACH = "COLUMNS(sqlsplit_rows.* EXCLUDE (sqlsplit_segment, sqlsplit_label, sqlsplit_number))"
"""An expression that holds this is repeated for each feature of `sqlsplit_rows`."""

UNFORESEEN_ONE = "sign(1 + random())"
"""As a factor, it stops the planner from ruling NaN out by a Parquet file's statistics, which mostly omit it."""


def is_of(type_: str, *families: Family) -> str:
    return f"regexp_full_match({type_}, '{'|'.join(FAMILIES[family] for family in families)}')"


def is_text(type_: str) -> str:
    return f"regexp_full_match({type_}, 'VARCHAR|{READ_AS_TEXT}', 's')"


def among(argument: str, name: str) -> str:
    """Whether a column's name is in the argument's list, in any letter case."""
    return f"list_contains([lower(given) FOR given IN CAST(${argument} AS VARCHAR[])], lower({name}))"


def for_each(expression: str) -> str:
    """A list with the value of the expression for each feature."""
    return f"list_value(UNPACK({expression}))"
