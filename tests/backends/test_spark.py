"""What is particular to Spark: its session is left alone, and large tables are worked on in parallel."""

import math

import pytest

import sqlsplit
from sqlsplit import CART, SqlsplitError
from sqlsplit.cli.scored_rows import downloaded
from tests.synthetic import planted, shape

pytest.importorskip("pyspark")


def state(spark):
    stored = spark.sparkContext._jsc.getPersistentRDDs().size()
    return stored, spark.conf.getAll, [table.name for table in spark.catalog.listTables()]


def test_the_session_is_left_as_it_was(spark):
    rows = spark.range(100).selectExpr("id % 10 AS x", "id % 10 > 4 AS y").cache()
    rows.count()
    before = state(spark)
    model = CART(prune=None).fit(rows, "y")
    with pytest.raises(SqlsplitError, match="Spark failed"):
        CART().fit(rows.selectExpr("CAST('x' || x AS INT) AS x", "y"), "y")
    scored = model.predict(rows)
    assert state(spark) == before
    assert (scored.where("prediction = y").count(), scored.sparkSession) == (100, spark)


def test_a_large_table_gives_the_same_tree(spark, tmp_path, monkeypatch, forced_bins):
    from sqlsplit.backends.spark import backend as engine
    from sqlsplit.backends.spark import plans as spark_plans

    for module in (engine, spark_plans):
        monkeypatch.setattr(module, "SMALL_BYTES", 20_000)
    rows, learner = planted(0, 2_000), CART(prune=None, max_depth=2)
    rows.to_parquet(file := tmp_path / "rows.parquet")
    assert shape(learner.fit(file, "label", con=spark)) == shape(learner.fit(rows, "label"))
    assert sqlsplit.entropy(rows, "colour", con=spark) == pytest.approx(sqlsplit.entropy(rows, "colour"))


def test_downloaded_rows_keep_their_values(spark):
    moment = "TIMESTAMP '2024-06-01 12:00:00.000001+00:00'"
    rows = spark.sql(f"SELECT named_struct('u', 1) AS nested, {moment} AS moment, 1.10 AS price, double('inf') AS x")
    with downloaded(rows) as local:
        found = local.select("nested, epoch_us(moment), CAST(price AS TEXT), x").fetchall()
    assert found == [('{"u":1}', 1717243200000001, "1.10", math.inf)]


def test_spark_connect_scores_a_frame_and_is_left_as_it_was(spark_connect):
    rows = spark_connect.range(4).selectExpr("IF(id < 2, '{a}', '}') AS x", "id > 1 AS y")
    before = spark_connect.conf.getAll, spark_connect.catalog.listTables()
    scored = CART(prune=None).fit(rows, "y", local=True).predict(rows)
    assert (spark_connect.conf.getAll, spark_connect.catalog.listTables()) == before
    assert (scored.where("prediction = y").count(), scored.sparkSession) == (4, spark_connect)
