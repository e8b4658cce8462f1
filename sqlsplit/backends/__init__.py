"""Runs SQL. Only this folder knows how one database differs from another."""

from typing import Any

from sqlsplit.backends.base import Backend, Row
from sqlsplit.backends.bigquery import BigQueryDialect
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.duckdb.backend import DuckDB
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.backends.postgres.dialect import PostgresDialect
from sqlsplit.backends.snowflake import SnowflakeDialect
from sqlsplit.backends.spark.dialect import SparkDialect
from sqlsplit.backends.sqlite import SQLiteDialect
from sqlsplit.backends.table import Table
from sqlsplit.backends.trino import TrinoDialect
from sqlsplit.errors import ParameterError, suggest

__all__ = ["DIALECTS", "Backend", "Dialect", "Row", "Table", "connect", "dialect_named"]

DIALECTS = {
    kind.name: kind()
    for kind in (
        DuckDBDialect,
        PostgresDialect,
        SparkDialect,
        SnowflakeDialect,
        BigQueryDialect,
        TrinoDialect,
        SQLiteDialect,
    )
}


def dialect_named(name: str) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise ParameterError(f"There is no dialect {name!r}. {suggest(str(name), DIALECTS)}")
    return DIALECTS[name]


def connect(con: Any, source: Any = None) -> Backend:
    """An engine on the caller's connection, else on the source's own, else on a private database."""
    # Told apart by their modules' names, as importing an extra is slow, and it may not be installed.
    origins = {kind.__module__ for kind in type(source if con is None else con).__mro__}
    if origins & {"psycopg", "sqlsplit.backends.postgres.results"}:
        from sqlsplit.backends.postgres.backend import Postgres

        return Postgres(source.con if con is None else con)
    if any(origin.startswith("pyspark.sql") for origin in origins):
        from sqlsplit.backends.spark.backend import Spark

        return Spark(source.sparkSession if con is None else con)
    return DuckDB(con, source)
