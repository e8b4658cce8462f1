"""A source that changes during a fit gives the tree of one snapshot, or an error."""

import duckdb
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import SqlsplitError
from tests.backends.faults import before_statement
from tests.synthetic import shape

ROWS = "SELECT n % 10 AS x, n % 3 AS z, n % 10 > 3 AS y FROM generate_series(1, 300) AS t(n)"
LEARNER = sqlsplit.CART(prune=None, max_depth=1)
MIRROR = "UPDATE changing SET x = 9 - x"  # The count and the range of values stay the same.


def fit_during(change, source, con):
    """The change comes after the first read of the source, and before the rows are counted by value."""
    with before_statement(r"GROUP BY", change):
        return shape(LEARNER.fit(source, "y", con=con))


@pytest.fixture(params=[":memory:", "large.duckdb"])
def duck(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "large.duckdb":
        monkeypatch.setattr("sqlsplit.backends.duckdb.catalog.HASHED_ROWS", 0)
    with duckdb.connect(request.param) as con:
        con.execute(f"CREATE TABLE changing AS {ROWS}; CREATE TABLE other AS {ROWS}; CHECKPOINT")
        yield con


@pytest.mark.parametrize(
    ("earlier", "change"),
    [
        ("", "UPDATE changing SET x = x * 1000"),
        ("", MIRROR),
        (MIRROR, MIRROR),
        ("", f"{MIRROR}; CHECKPOINT"),
        ("", "DELETE FROM changing; INSERT INTO changing SELECT 9 - x, z, y FROM other"),
        ("", "CREATE OR REPLACE TABLE changing AS SELECT 9 - x AS x, z, y FROM other; CHECKPOINT"),
    ],
)
def test_duckdb_notices_a_change(duck, earlier, change):
    duck.execute(earlier or "SELECT 1").fetchall()
    with pytest.raises(SqlsplitError, match="'changing' changed"):
        fit_during(lambda: duck.cursor().execute(change), "changing", duck)


def test_duckdb_ignores_other_tables_and_keeps_a_transactions_snapshot(duck):
    expected = shape(LEARNER.fit("changing", "y", con=duck))
    assert fit_during(lambda: duck.cursor().execute("UPDATE other SET x = 0"), "changing", duck) == expected
    duck.execute("BEGIN")
    assert fit_during(lambda: duck.cursor().execute(MIRROR), "changing", duck) == expected


@pytest.mark.parametrize("in_transaction", [False, True])
def test_postgres_learns_from_one_snapshot(postgres, in_transaction):
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as other, psycopg.connect(postgres.url) as con:
        other.execute(f"DROP TABLE IF EXISTS changing; CREATE TABLE changing AS {ROWS}")
        expected = shape(LEARNER.fit("changing", "y", con=con))
        if in_transaction:
            con.execute("SELECT 1")
        assert fit_during(lambda: other.execute(MIRROR), "changing", con) == expected


def test_spark_notices_a_file_that_is_written_again(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlsplit.backends.spark.backend.SMALL_BYTES", 0)  # A small source would be copied.
    rows, file = pd.DataFrame({"x": [1, 2] * 20, "y": ["a", "b"] * 20}), tmp_path / "a b" / "rows[1].parquet"
    file.parent.mkdir()
    rows.to_parquet(file)
    with pytest.raises(SqlsplitError, match="changed"):
        fit_during(lambda: rows.assign(x=3 - rows.x).to_parquet(file), spark.read.parquet(str(file.parent)), spark)
