"""Spark Connect. A client cannot release what it stores, so it sends only SELECTs, and Spark plans them its own way."""

from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.connect.session import SparkSession

from sqlsplit.backends.select_only import SelectOnly
from sqlsplit.backends.spark.backend import Spark
from sqlsplit.backends.spark.errors import explaining
from sqlsplit.backends.spark.plans import STANDARD
from sqlsplit.sql import Expr, Query


class SparkConnect(SelectOnly, Spark):
    session_type = SparkSession

    @cached_property
    def _clone(self) -> Any:
        session: Any = self._session
        with explaining():
            clone = session.cloneSession()
            # Its `stop` would also stop a server that this process had started.
            self._undo.callback(clone.client.close)
            self._undo.callback(clone.client.release_session)
            for name, value in STANDARD.items() - clone.conf.getAll.items():
                clone.sql(f"SET {name} = {value}")  # Unlike `conf.set`, this does not warn of a deprecated setting.
        return clone

    def _set(self, name: str, value: Any) -> None:
        self._clone.conf.set(name, value)

    def _frame(self, statement: str) -> DataFrame:
        frame: DataFrame = self._clone.sql(statement)
        return frame

    def _planned(self, query: Query) -> DataFrame:
        return self._shown_frame(query)

    def _is_stable(self, name: str, table: Expr, rows: DataFrame) -> bool:
        return False

    def _in_session(self, statement: str) -> DataFrame:
        """The server looks a view up anew at each read, so the statement gets the frames themselves."""
        if self._foreign:
            statement = statement.replace("{", "{{").replace("}", "}}")
        for view in self._foreign:
            statement = statement.replace(f"`{view}`", f"{{{view}}}")
        return self._session.sql(statement, None, **self._foreign)

    def _store(self, name: str, query: Query, size: float) -> None:
        """Only for an output's new rows. Its old ones are backed up before these are read."""
        self._define(name, query)
