"""What PostgreSQL's catalog says of the user's tables."""

from collections.abc import Sequence
from typing import Any

import psycopg

from sqlsplit.backends.base import Row
from sqlsplit.backends.postgres.results import explaining, quoted, run
from sqlsplit.sql import Expr, commas, qualified

Connection = psycopg.Connection[Any]

_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "numeric": "NUMERIC",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time without time zone": "TIME",
    "time with time zone": "TIME WITH TIME ZONE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "text": "VARCHAR",
    "uuid": "VARCHAR",
}
_TEXT_CATEGORIES = "SEI"  # Strings, enums and network addresses.


def oid(table: Expr) -> str:
    return f"to_regclass({quoted(table.sql('postgres'))})"


def tables(con: Connection) -> list[Row]:
    listed = """
        SELECT current_database(), nspname, relname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')"""
    return run(con, listed)


def find(con: Connection, parts: Sequence[str], facts: str) -> Row | None:
    """The schema and name of the table or view, and then the facts about its row `c` in pg_class."""
    listed = f"SELECT nspname, relname, {facts} FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace"
    # A name that was created without quotes is stored in lower case.
    for spelling in (parts, [part.lower() for part in parts]):
        for found in run(con, f"{listed} WHERE c.oid = {oid(qualified(spelling))}"):
            return found
    return None


def shape(con: Connection, statement: str) -> list[Row]:
    """The name, type, precision, scale and length of each of the query's columns."""
    with explaining(), psycopg.Cursor(con) as cursor:
        cursor.execute(f"SELECT * FROM ({statement}) AS shape LIMIT 0", prepare=False)
        return [(c.name, c.type_code, c.precision, c.scale, c.display_size) for c in cursor.description or ()]


def columns(con: Connection, statement: str) -> dict[str, str]:
    """The query's columns, with their types in DuckDB's spelling."""
    found = shape(con, statement)
    known = f"""
        SELECT oid::int8, format_type(oid, NULL), typcategory FROM pg_type
        WHERE oid = ANY('{{{commas(type_ for _, type_, *_ in found)}}}')"""
    types = {type_: _duckdb_type(name, category) for type_, name, category in run(con, known)}
    return {
        name: f"DECIMAL({digits},{scale})" if scale is not None and 0 <= scale <= digits <= 38 else types[type_]
        for name, type_, digits, scale, _ in found
    }


def declared(con: Connection, table: Expr) -> dict[str, str]:
    """The table's columns, with their types in PostgreSQL's own spelling."""
    listed = f"""
        SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = {oid(table)} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
    return dict(run(con, listed))


def _duckdb_type(name: str, category: str) -> str:
    if category == "A":
        return f"{_TYPES.get(name.removesuffix('[]'), name)}[]"
    return _TYPES.get(name, "VARCHAR" if category in _TEXT_CATEGORIES else name)
