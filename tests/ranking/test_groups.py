import io

import numpy as np
import pandas as pd
import pytest

import sqlsplit


@pytest.fixture(scope="module")
def rows():
    """One group lacks a class and a category, and `account` is a key only within each group."""
    random = np.random.default_rng(0)
    x, shop = random.normal(size=300), random.choice(["a", "b", "c", None], 300)
    number = x + (shop == "a") + random.normal(size=300) + np.repeat([0, 0, 1e6], 100)
    table = pd.DataFrame({"x": x, "shop": shop, "number": number, "w": random.exponential(size=300) ** 2})
    table["y"] = np.digitize(x + random.normal(size=300), [-1, 0])
    table["region"], table["account"] = np.repeat(["01", "1", None], 100), [f"a{n}" for n in range(100)] * 3
    return table[~((table.region == "1") & ((table.y == 0) | (table.shop == "c")))]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {"weight": "w", "measures": ["chi2", "relieff", "information_value"], "positive": 2}),
        ("number", {"exclude": "w"}),
    ],
)
def test_each_group_is_ranked_as_if_it_were_the_table(rows, target, options):
    found = sqlsplit.rank(rows, target, group_by="region", **options)
    tables = [
        sqlsplit.rank(own.drop(columns="region"), target, **options).assign(region=region)
        for region, own in rows.groupby("region", dropna=False)
    ]
    expected = pd.concat(tables, ignore_index=True)[["region", *tables[0].columns[:-1]]]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_the_source_is_not_read_for_each_group(con):
    con.execute(
        "CREATE TABLE t AS SELECT i % 3 AS a, i // 3 % 3 AS b, 'v' || i % 2 AS x, i % 2 AS y FROM range(90) r(i)"
    )
    reads = []
    for group_by in (["a"], ["b", "a"]):
        with sqlsplit.show_sql(statements := io.StringIO()):
            table = sqlsplit.rank("t", "y", group_by=group_by, features="x", con=con)
        reads.append([statements.getvalue().count(name) for name in ('"t"', "__sqlsplit_labelled_copy_1")])
    assert reads[0] == reads[1] != [0, 0]
    assert table[["b", "a", "gain"]].round(9).to_numpy().tolist() == [[b, a, 1] for b in range(3) for a in range(3)]


def test_mistakes_are_named(rows):
    with pytest.raises(sqlsplit.SqlsplitError, match=r"'regon' \(group_by\). Did you mean 'region'"):
        sqlsplit.rank(rows, "y", group_by="regon")
    with pytest.raises(sqlsplit.SqlsplitError, match="both the target and in group_by"):
        sqlsplit.rank(rows, "y", group_by="y")


def test_information_value_is_the_sum_over_the_bins(rows):
    ranked = sqlsplit.rank(rows, "y", by="information_value", positive=0, features=["shop", "region", "x"])
    assert list(ranked.feature) == ["x", "region", "shop"]
    sums = [sqlsplit.bins(rows, "y", feature=name, positive=0).information_value.sum() for name in ranked.feature]
    np.testing.assert_allclose(ranked.information_value, sums, atol=1e-12)


def test_a_group_without_the_positive_class_has_no_information_value(rows):
    ranked = sqlsplit.rank(rows, "y", by="information_value", positive=0, features="x", group_by="region")
    assert list(ranked.information_value > 0) == [True, False, True]


def _agrees_with_duckdb(con, rows):
    for call in (
        lambda *source, **con: sqlsplit.rank(
            *source, "y", group_by="g", features="parity", by="information_value", **con
        ),
        lambda *source, **con: sqlsplit.bins(*source, "y", feature="x", **con),
        lambda *source, **con: sqlsplit.bins(*source, "y", feature="g", **con),
    ):
        pd.testing.assert_frame_equal(call("grouped", con=con), call(rows))


_ROWS = """
    SELECT CASE WHEN i % 3 = 0 THEN 'a' END AS g, i % 20 AS x,
        CASE WHEN i % 2 = 0 THEN 'even' ELSE 'odd' END AS parity, i % 20 > 7 OR i % 6 = 0 AS y
    FROM {} AS numbers (i)"""


def test_postgres(pg, con):
    pg.execute(f"CREATE TABLE grouped AS {_ROWS.format('generate_series(0, 299)')}")
    _agrees_with_duckdb(pg, con.sql(_ROWS.format("range(300)")).df())


def test_spark(spark, con):
    spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW grouped AS {_ROWS.format('range(300)')}")
    _agrees_with_duckdb(spark, con.sql(_ROWS.format("range(300)")).df())
