"""Runs SQL. Only this folder knows how one database differs from another."""

from importlib import import_module
from typing import Any

from sqlsplit.backends.base import Backend, Row
from sqlsplit.backends.bigquery.dialect import BigQueryDialect
from sqlsplit.backends.clickhouse.dialect import ClickHouseDialect
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.duckdb.backend import DuckDB
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.backends.postgres.dialect import PostgresDialect
from sqlsplit.backends.redshift.dialect import RedshiftDialect
from sqlsplit.backends.relation import Relation
from sqlsplit.backends.snowflake.dialect import ExactSnowflakeDialect, SnowflakeDialect
from sqlsplit.backends.spark.dialect import SparkDialect
from sqlsplit.backends.sqlite import SQLiteDialect
from sqlsplit.backends.table import Table
from sqlsplit.backends.trino.dialect import TrinoDialect
from sqlsplit.errors import ParameterError, suggest

__all__ = ["DIALECTS", "Backend", "Dialect", "Row", "Table", "connect", "dialect_named"]

DIALECTS = {
    kind.name: kind()
    for kind in (
        DuckDBDialect,
        PostgresDialect,
        SparkDialect,
        SnowflakeDialect,
        ExactSnowflakeDialect,
        BigQueryDialect,
        RedshiftDialect,
        TrinoDialect,
        ClickHouseDialect,
        SQLiteDialect,
    )
}

_ENGINES = {
    "psycopg": ("postgres.backend", "Postgres"),
    "pyspark.sql.connect": ("spark.connect", "SparkConnect"),
    "pyspark.sql": ("spark.backend", "Spark"),
    "trino": ("trino.backend", "Trino"),
    "clickhouse_connect": ("clickhouse.backend", "Client"),
    "chdb": ("clickhouse.backend", "Chdb"),
    "snowflake.connector": ("snowflake.backend", "Snowflake"),
    "google.cloud.bigquery": ("bigquery.backend", "BigQuery"),
    "redshift_connector": ("redshift.backend", "Redshift"),
}
"""By the package of their driver."""


def dialect_named(name: str) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise ParameterError(f"There is no dialect {name!r}. {suggest(str(name), DIALECTS)}")
    return DIALECTS[name]


def connect(con: Any, source: Any = None) -> Backend:
    """An engine on the caller's connection, else on the source's own, else on a private database."""
    if con is None and isinstance(source, Relation):
        con = source.con
    # Told apart by their modules' names, as importing an extra is slow, and it may not be installed.
    origins = [f"{kind.__module__}." for kind in type(source if con is None else con).__mro__]
    for driver, (module, name) in _ENGINES.items():
        if any(origin.startswith(f"{driver}.") for origin in origins):
            if con is None:
                con = getattr(source, "sparkSession", source)
            engine: Backend = getattr(import_module(f"{__name__}.{module}"), name)(con)
            return engine
    return DuckDB(con, source)
