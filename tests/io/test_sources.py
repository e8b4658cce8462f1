"""Every kind of source gives the same model, ranking, predictions and evaluation."""

import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as arrow_dataset
import pyarrow.parquet as parquet
import pytest

import sqlsplit

LEARNER = sqlsplit.CART(prune=None, min_samples_leaf=1)
ROWS = """
    SELECT CASE WHEN n % 7 > 0 THEN CAST(n / 4 AS DOUBLE) END AS size, CASE WHEN n % 5 > 0 THEN n % 4 END AS doors,
        CASE WHEN n % 9 > 0 THEN ['red', 'blue', 'NA'][n % 3 + 1] END AS colour, n % 2 = 0 AS new,
        CASE WHEN (n > 20) <> (n % 3 = 1) THEN 'yes' ELSE 'no' END AS sold, ['north', 'south'][n // 30 + 1] AS region
    FROM range(40) AS t(n)"""


def stored(statement, name):
    return lambda con, folder: con.execute(statement) and name


def copied(options, name):
    return lambda con, folder: con.execute(f"COPY cars TO '{folder}/cars' ({options})") and f"{folder}/{name}"


def arrow(con):
    return con.table("cars").to_arrow_table()


def with_nan(con):
    return pl.from_arrow(arrow(con)).with_columns(pl.col("size").fill_null(np.nan))


def parquet_with_nan(con, folder):
    parquet.write_table(with_nan(con).to_arrow(), folder / "cars.parquet", row_group_size=8)
    return folder / "cars.parquet"


SOURCES = {
    "table in another case": lambda con, folder: "CARS",
    "view": stored("CREATE VIEW seen AS FROM cars", "seen"),
    "temporary table": stored("CREATE TEMP TABLE source AS FROM cars", "source"),
    "three parts": stored(
        "ATTACH ':memory:' AS shop; CREATE SCHEMA shop.s; CREATE TABLE shop.s.t AS FROM cars", "shop.s.t"
    ),
    "quoted name": stored('CREATE TABLE "in/out.csv" AS FROM cars', '"in/out.csv"'),
    "registered frame": lambda con, folder: con.register("frame", con.table("cars").df()) and "frame",
    "Hive folder": copied("FORMAT parquet, PARTITION_BY region", "cars"),
    "Hive glob": copied("FORMAT parquet, PARTITION_BY region", "cars/*/*.parquet"),
    "Hive CSV": copied("FORMAT csv, PARTITION_BY region", "cars"),
    "Parquet with NaN": parquet_with_nan,
    "relation": lambda con, folder: con.sql("SELECT * FROM cars WHERE sold IS NOT NULL"),
    "relation over a frame": lambda con, folder: con.from_df(con.table("cars").df()),
    "pandas": lambda con, folder: arrow(con).to_pandas().set_axis(range(80, 0, -2)),
    "pandas categoricals": lambda con, folder: (
        con.table("cars").df().astype({"colour": "category", "sold": "category"})
    ),
    "pandas nullable": lambda con, folder: con.table("cars").df().convert_dtypes(),
    "pandas objects": lambda con, folder: con.table("cars").df().astype(object),
    "pandas on Arrow": lambda con, folder: arrow(con).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda con, folder: with_nan(con).with_columns(pl.col("colour").cast(pl.Categorical)),
    "lazy Polars": lambda con, folder: with_nan(con).lazy(),
    "Arrow": lambda con, folder: arrow(con),
    "Arrow dataset": lambda con, folder: arrow_dataset.dataset(arrow(con)),
}


@pytest.fixture(scope="module")
def expected():
    with duckdb.connect() as con:
        return LEARNER.fit(con.sql(ROWS), "sold").to_text(None), sqlsplit.rank(con.sql(ROWS), "sold")


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source(kind, con, tmp_path, expected):
    con.execute(f"CREATE TABLE cars AS {ROWS}")
    source = SOURCES[kind](con, tmp_path)
    given = {"con": con} if isinstance(source, str) else {}
    model = LEARNER.fit(source, "sold", **given)
    # pandas makes floats of whole numbers with gaps, and only a float's threshold is printed with its half.
    assert re.sub(r"(doors \S+ \d)\.5", r"\1", model.to_text(None)) == expected[0]
    pd.testing.assert_frame_equal(sqlsplit.rank(source, "sold", **given), expected[1])
    scored = model.predict(source, **given)
    assert scored.aggregate("count(*), count_if(prediction = sold)").fetchall() == [(40, 40)]
    assert model.evaluate(source, **given).accuracy == 1


def test_a_stream_that_can_be_read_once(con, expected):
    rows = con.sql(ROWS).to_arrow_table()
    model = LEARNER.fit(rows.to_reader(), "sold")
    # pandas makes floats of whole numbers with gaps, and only a float's threshold is printed with its half.
    assert re.sub(r"(doors \S+ \d)\.5", r"\1", model.to_text(None)) == expected[0]
    assert model.evaluate(rows.to_reader()).accuracy == 1
    assert len(model.predict(rows.to_reader()).fetchall()) == 40


def test_lazy_results_keep_their_own_rows(con):
    frame = con.sql(ROWS).df()
    model = LEARNER.fit(frame, "sold", con=con)
    results = [model.predict(rows, con=con) for rows in (frame[:3], frame[:5], con.sql(ROWS), con.sql(ROWS).limit(2))]
    assert [len(result.fetchall()) for result in results] == [3, 5, 40, 2]
    assert [len(result.filter("true").fetchall()) for result in results] == [3, 5, 40, 2]
    assert model.evaluate(results[1].select("* EXCLUDE (prediction)"), con=con).accuracy == 1


def test_a_querys_text_is_not_taken_for_a_name(con):
    with pytest.raises(sqlsplit.SqlsplitError, match=r"con\.sql"):
        LEARNER.fit("SELECT *\nFROM cars", "sold", con=con)


@pytest.mark.parametrize("source", [None, 3, [1, 2], "", "a.b.c.d", "nowhere.csv", "no/*.parquet", "a\0.csv"], ids=repr)
def test_what_is_no_source_is_refused(source):
    with pytest.raises(sqlsplit.SqlsplitError):
        LEARNER.fit(source, "sold")
