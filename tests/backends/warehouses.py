"""Puts rows into Trino, ClickHouse and ZetaSQL, and runs queries there, without sqlsplit. See `Database`."""

import json
import re
import uuid
from typing import ClassVar

import duckdb
import pandas as pd
from sqlglot import exp


class Warehouse:
    """Values travel as text. `types` says how to read DuckDB's types, where the engine's differ."""

    def __init__(self, con):
        self.con = con

    def put(self, rows, name=None):
        """Stores a frame, or the rows of a DuckDB query, with their types. Returns the table's name."""
        name, local = name or f"t{uuid.uuid4().hex[:8]}", duckdb.connect()
        relation = local.from_df(rows) if isinstance(rows, pd.DataFrame) else local.sql(rows)
        types = ["VARCHAR" if type_.id in ("enum", "uuid") else str(type_) for type_ in relation.types]
        texts = [_TEXTS.get(type_, "CAST({0} AS TEXT)").format(f"#{n}") for n, type_ in enumerate(types, 1)]
        columns = [
            f"{self._read(f'c{n}', type_)} AS {self.quoted(column)}"
            for n, (column, type_) in enumerate(zip(relation.columns, types, strict=True))
        ]
        self._create(name, ", ".join(columns), relation.select(", ".join(texts)).fetchall())
        return name

    def quoted(self, name):
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def query(self, statement):
        cursor = self.con.cursor()
        cursor.execute(statement)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description or ()])

    def run(self, statement):
        self.query(statement)

    def read(self, result):
        return pd.DataFrame(map(tuple, result.fetchall()), columns=result.columns)

    def _read(self, text, type_):
        found = next((own for pattern, own in self.types.items() if re.fullmatch(pattern, type_)), type_)
        return found.format(text) if "{0}" in found else self.cast.format(text, found)


_FLOAT = "replace(replace(replace(CAST({0} AS TEXT), '-nan', 'nan'), 'nan', 'NaN'), 'inf', 'Infinity')"
_TEXTS = {
    "DOUBLE": _FLOAT,
    "FLOAT": _FLOAT.format("CAST({0} AS DOUBLE)"),
    "INTERVAL": "CAST(CAST(epoch({0}) * 1e6 AS BIGINT) AS TEXT)",
}


class Trino(Warehouse):
    dialect, cast = "trino", "CAST({} AS {})"
    types: ClassVar = {
        "FLOAT": "REAL",
        "U(TINYINT|SMALLINT|INTEGER)": "BIGINT",
        "UBIGINT|U?HUGEINT": "DECIMAL(38)",
        "TIMESTAMP(_S|_MS)?": "TIMESTAMP(6)",
        "TIMESTAMP_NS": "TIMESTAMP(9)",
        "TIMESTAMP WITH TIME ZONE": "at_timezone(CAST({0} AS TIMESTAMP(6) WITH TIME ZONE), 'Asia/Tokyo')",
        "TIME": "TIME(6)",
        "TIME_NS": "TIME(9)",
        "TIME WITH TIME ZONE": "CAST({0} || ':00' AS TIME(6) WITH TIME ZONE)",
        "INTERVAL": "INTERVAL '0.001' SECOND * (CAST({0} AS BIGINT) / 1000)",
    }

    def _create(self, name, columns, rows):
        arrays = [exp.convert(json.dumps(values)).sql("trino") for values in zip(*rows, strict=True)]
        listed = ", ".join(f"CAST(json_parse({array}) AS ARRAY(VARCHAR))" for array in arrays)
        names = ", ".join(f"c{n}" for n in range(len(arrays)))
        self.run(f"CREATE TABLE {self.quoted(name)} AS SELECT {columns} FROM UNNEST({listed}) AS texts ({names})")


class ClickHouse(Warehouse):
    dialect, cast = "clickhouse", "CAST({} AS Nullable({}))"
    types: ClassVar = {
        "U(TINYINT|SMALLINT|INTEGER|BIGINT)": "UInt64",
        "U?HUGEINT": "Int128",
        "DATE": "Date32",
        "TIMESTAMP(_S|_MS)?": "DateTime64(6)",
        "TIMESTAMP_NS": "DateTime64(9)",
        "TIMESTAMP WITH TIME ZONE": "parseDateTime64BestEffort({0}, 6, 'Asia/Tokyo')",
        "TIME": "Time64(6)",
        "TIME_NS": "Time64(9)",
    }

    def _create(self, name, columns, rows):
        texts = ", ".join(f"c{n} Nullable(String)" for n in range(len(rows[0])))
        self.run(f"CREATE OR REPLACE TABLE texts ({texts}) ENGINE = Memory")
        self.con.insert("texts", rows)
        self.run(f"""CREATE TABLE {self.quoted(name)} ENGINE = Memory AS SELECT {columns} FROM texts
            SETTINGS precise_float_parsing = 1, prefer_column_name_to_alias = 1""")

    def query(self, statement):
        result = self.con.query(statement)
        return pd.DataFrame(result.result_rows, columns=result.column_names)

    def run(self, statement):
        self.con.command(statement)


class BigQuery(Warehouse):
    dialect, cast = "bigquery", "CAST({} AS {})"
    types: ClassVar = {
        "FLOAT|DOUBLE": "FLOAT64",
        "UBIGINT|U?HUGEINT|DECIMAL.*": "BIGNUMERIC",
        "U?(TINYINT|SMALLINT|INTEGER|BIGINT)": "INT64",
        "VARCHAR": "STRING",
        "TIMESTAMP(_.*)?": "CAST(LEFT({0}, 26) AS DATETIME)",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
        "TIME_NS": "CAST(LEFT({0}, 15) AS TIME)",
        "INTERVAL": "INTERVAL CAST({0} AS INT64) MICROSECOND",
    }

    def quoted(self, name):
        """BigQuery's loader puts an underscore for a character that no column's name may hold."""
        return super().quoted(re.sub(r"[^\w &%=+:'<>#|-]", "_", name))

    def _create(self, name, columns, rows):
        self.con.create(name, f"SELECT {columns} FROM texts", rows)


WAREHOUSES = {kind.dialect: kind for kind in (Trino, ClickHouse, BigQuery)}
