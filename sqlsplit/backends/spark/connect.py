"""Spark Connect. It works as the classic engine does, with public calls in place of those to the JVM."""

import re
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.connect.session import SparkSession

from sqlsplit.backends.spark.backend import Spark, explaining
from sqlsplit.backends.spark.plans import SETTINGS
from sqlsplit.sql import Expr

_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]


class SparkConnect(Spark):
    session_type = SparkSession
    # A client cannot ask the cluster for its size.
    memory = 2**32
    _cores = 8

    @cached_property
    def _clone(self) -> Any:
        session: Any = self._session
        with explaining():
            clone = session.cloneSession()
        # Its `stop` would also stop a server that this process had started.
        self._undo.callback(clone.client.close)
        self._undo.callback(clone.client.release_session)
        self._undo.callback(self._held.clear)
        for name, value in SETTINGS.items():
            clone.sql(f"SET {name} = {value}")  # Unlike `conf.set`, this gives no warning of a deprecated setting.
        return clone

    def _set(self, name: str, value: Any) -> None:
        self._clone.conf.set(name, value)

    def _frame(self, statement: str) -> DataFrame:
        frame: DataFrame = self._clone.sql(statement)
        return frame

    def _in_session(self, statement: str) -> DataFrame:
        """The server looks a view up anew at each read, so the statement gets the frames themselves."""
        if self._foreign:
            statement = statement.replace("{", "{{").replace("}", "}}")
        for view in self._foreign:
            statement = statement.replace(f"`{view}`", f"{{{view}}}")
        return self._session.sql(statement, None, **self._foreign)

    def _optimised(self, table: Expr, rows: DataFrame) -> tuple[int, str, bool]:
        """Only a plan that reads a table as it is can be told to be deterministic."""
        [(plans,)] = self._execute(f"EXPLAIN COST TABLE {self.render(table)}")
        plan = plans.partition("\n")[2].partition("\n\n")[0]
        size = re.search(rf"sizeInBytes=([0-9.E+]+) ({'|'.join(_UNITS)})", plan)
        expected = int(float(size[1]) * 1024 ** _UNITS.index(size[2])) if size else 2**63
        return expected, plan, plan.startswith("Relation")

    def _filled(self, checkpoint: DataFrame) -> int:
        return checkpoint.count()

    def _release(self, name: str) -> None:
        """The server frees a checkpoint once no frame refers to it."""
        self._held.pop(name, None)
