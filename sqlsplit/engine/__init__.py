"""Builds SQL and runs it. Only this folder knows how one database differs from another."""

from sqlsplit.engine.base import Engine, Row
from sqlsplit.engine.duck import DuckDB

__all__ = ["Engine", "Row", "connect"]


def connect(con: object, source: object = None) -> Engine:
    """An engine on the caller's connection, else on the source's own, else on a private database."""
    return DuckDB(con, source)
