"""Builds SQL and runs it. Only this folder knows how one database differs from another."""

from typing import Any

from sqlsplit.engine.base import Engine, Row
from sqlsplit.engine.duck import DuckDB

__all__ = ["Engine", "Row", "connect"]


def connect(con: Any, source: Any = None) -> Engine:
    """An engine on the caller's connection, else on the source's own, else on a private database."""
    # Told apart by their modules' names, as importing an extra is slow, and it may not be installed.
    origins = {kind.__module__ for kind in type(source if con is None else con).__mro__}
    if origins & {"psycopg", "sqlsplit.engine.postgres_results"}:
        from sqlsplit.engine.postgres import Postgres

        return Postgres(source.con if con is None else con)
    if any(origin.startswith("pyspark.sql") for origin in origins):
        from sqlsplit.engine.spark import Spark

        return Spark(source.sparkSession if con is None else con)
    return DuckDB(con, source)
