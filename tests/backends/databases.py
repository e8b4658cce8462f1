"""One way to put rows into each engine, and to read what a lazy result holds."""

import itertools
import os

import duckdb
import pandas as pd
import pytest
from sqlglot import exp

from tests.backends.warehouses import ClickHouse

_names = (f"t{number}" for number in itertools.count())

ENGINES = ["duckdb", "postgres_reader", "clickhouse", "chdb", "trino", "spark", "spark_connect", "bigquery"]
WRITERS = ["duckdb", "postgres", "spark"]


def _on_some(fixture, usual, every):
    return pytest.mark.parametrize(fixture, every if os.environ.get("EVERY_ENGINE") else usual, indirect=True)


# The others take a good part of a second for each statement, so they get these tests only on request.
on_quick_engines = _on_some("engine", ENGINES[:3], ENGINES)
on_quick_writers = _on_some("database", WRITERS[:2], WRITERS)


class Database:
    def __init__(self, dialect, con, folder):
        self.dialect, self.con, self._folder = dialect, con, folder

    def put(self, rows):
        """Store a frame, or the rows of a DuckDB query, with their types. Returns the table's name."""
        name, local = next(_names), duckdb.connect()
        relation = local.from_df(rows) if isinstance(rows, pd.DataFrame) else local.sql(rows)
        if self.dialect == "postgres":
            self._copy(name, relation)
        else:
            relation.to_parquet(file := str(self._folder / f"{name}.parquet"))
            if self.dialect == "spark":
                self.con.read.parquet(file).createTempView(name)
            else:
                self.con.read_parquet(file).create(name)
        return name

    def _copy(self, name, relation):
        columns = ", ".join(
            f"{exp.to_identifier(column, quoted=True).sql('postgres')} "
            + exp.DataType.build(str(type_), dialect="duckdb").sql("postgres")
            for column, type_ in zip(relation.columns, relation.types, strict=True)
        )
        self.con.execute(f"CREATE TABLE {name} ({columns})")
        with self.con.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in relation.select("CAST(COLUMNS(*) AS TEXT)").fetchall():
                copy.write_row(row)

    def stored(self, table):
        """The rows in a table that a lasting view may read. Spark's `put` makes only a temporary view."""
        self.run(f"CREATE TABLE {table}_stored AS SELECT * FROM {table}")
        return f"{table}_stored"

    def run(self, statement):
        (self.con.sql if self.dialect == "spark" else self.con.execute)(statement)

    def query(self, statement):
        if self.dialect != "postgres":
            return self.read(self.con.sql(statement))
        cursor = self.con.execute(statement)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])

    def read(self, result):
        rows = result.collect() if self.dialect == "spark" else result.fetchall()
        return pd.DataFrame(map(tuple, rows), columns=result.columns)


class Replica(Database):
    """PostgreSQL through a connection that may only read. Its owner puts the rows there."""

    def __init__(self, con, owner):
        super().__init__("postgres", con, None)
        self.owner = Database("postgres", owner, None)
        self.put, self.run = self.owner.put, self.owner.run


class Chdb(ClickHouse):
    def __init__(self, con, client):
        super().__init__(con)
        client = ClickHouse(client)
        self.put, self.run, self.query = client.put, client.run, client.query
