"""What sqlglot cannot carry from one dialect to another: a few expressions, and which shapes of query suit each."""

from collections.abc import Sequence
from typing import Literal

import sqlglot
from sqlglot import exp

from sqlsplit.engine.sql import Expr, cast, column, named, sql
from sqlsplit.engine.translation import translate
from sqlsplit.errors import ParameterError, suggest

DIALECTS = ("duckdb", "postgres", "spark", "snowflake", "bigquery", "trino", "sqlite")
_MOST_JOINS = 64


def render(query: Expr, dialect: str, *, pretty: bool = False, copy: bool = True) -> str:
    if dialect not in DIALECTS:
        raise ParameterError(f"There is no dialect {dialect!r}. {suggest(str(dialect), DIALECTS)}")
    query = translate(query.copy() if copy else query, dialect)
    return query.sql(dialect, pretty=pretty, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)


def without_nan(value: Expr, dialect: str) -> Expr:
    """The number, or NULL in place of NaN."""
    if dialect == "sqlite":  # It stores NaN as NULL.
        return value
    if dialect in ("bigquery", "trino"):  # Here NaN does not equal itself.
        return sql("CASE WHEN $value = $value THEN $value END", value=value)
    if dialect == "postgres":  # Its NULLIF would turn a large integer into a double.
        return sql("CASE WHEN $value <> CAST('NaN' AS DOUBLE) THEN $value END", value=value)
    return sql("NULLIF($value, CAST('NaN' AS DOUBLE))", value=value)


def decimal_without_nan(value: Expr, dialect: str) -> Expr:
    return sql("NULLIF($value, 'NaN')", value=value) if dialect == "postgres" else value


def showing_nan(table: Expr, floats: Sequence[str], dialect: str) -> Expr:
    """The same table, but with tests on these columns made row by row.

    DuckDB would settle them from a Parquet file's statistics, which most writers compute without the NaNs.
    """
    if dialect != "duckdb" or not floats:
        return table
    # A factor that is always 1, but that the planner cannot know to be. It also keeps the column's type.
    same = [named(sql("$value * sign(1 + random())", value=column(name)), name, quoted=True) for name in floats]
    query = sql("SELECT $star FROM $table", star=exp.Star(replace=same), table=table)
    # No apostrophe here: DuckDB would take it for a quote, and then flatten no-break spaces in real literals.
    query.add_comments(["The values stay the same, but NaN can no longer hide behind Parquet statistics."])
    return query


def exact_text(value: Expr, dialect: str) -> Expr:
    """Text that equals only itself, whatever collation its column has."""
    as_text = cast(value, "TEXT")
    collation = {"duckdb": '"binary"', "sqlite": '"binary"', "postgres": '"C"', "spark": "UTF8_BINARY"}.get(dialect)
    return sql(f"$value COLLATE {collation}", value=as_text) if collation else as_text


def star_except(table: str, hidden: Sequence[str], dialect: str) -> Expr:
    """All the table's columns but the hidden ones, in the dialects that can say so."""
    can_hide = dialect not in ("postgres", "trino", "sqlite")
    star = exp.Star(except_=[exp.column(name) for name in hidden] if can_hide and hidden else None)
    return exp.Column(this=star, table=exp.to_identifier(table))


def row_as_json(table: str, dialect: str) -> Expr:
    if dialect == "postgres":
        return exp.Var(this=f"CAST(row_to_json({table}.*) AS TEXT)")
    seconds = "yyyy-MM-dd HH:mm:ss.SSSSSS"  # Spark's default stops at milliseconds.
    formats = f"map('timestampFormat', '{seconds}XXX', 'timestampNTZFormat', '{seconds}')"
    return exp.Var(this=f"to_json(struct({table}.*), {formats})")


def in_order(operand: str, type_: str, dialect: str) -> str:
    """A template for the operand as a value of the type, fit to be compared with another by size."""
    if dialect == "sqlite" and type_.startswith("TIME"):
        # Its casts drop fractions of a second, and it reads no time zone that lacks minutes.
        return f"coalesce(julianday({operand}), julianday({operand} || ':00'))"
    return f"CAST({operand} AS {type_})"


def picks_from_lists(dialect: str) -> bool:
    """Whether a short list of constants is better read by its places than joined to."""
    return dialect == "duckdb"


def most_nesting(dialect: str) -> int:
    """How many CASE expressions may lie within each other. SQLite's parser has a small stack."""
    return 12 if dialect == "sqlite" else 100


def way_to_follow(links: int, dialect: str) -> Literal["joins", "recursion", "fold"]:
    """How each row follows up to so many links: by a join for each, a recursive query, or a loop over arrays."""
    if dialect in ("spark", "trino"):  # Their recursion stops early, and they would number the rows on one machine.
        return "fold"
    # DuckDB joins on small integers by array look-ups, and streams the rows through where recursion stores them.
    return "joins" if dialect == "duckdb" and links <= _MOST_JOINS else "recursion"
