"""The figures for numbers, and by group, are the same on every engine."""

import pandas as pd
import pytest

import sqlsplit

ROWS = """
    SELECT CAST(i % 7 AS DOUBLE PRECISION) AS x, CAST(i % 7 + i % 3 AS DOUBLE PRECISION) AS y, 1 + i % 2 AS years,
        i % 3 = 0 AS hit, CASE WHEN i % 4 = 1 THEN 'a' WHEN i % 4 = 2 THEN 'B' END AS shop
    FROM {}"""


def figures(model, con):
    quality = model.evaluate("judged", con=con)
    return [
        pd.DataFrame([quality.summary()]),
        quality.calibration,
        pd.DataFrame(quality.points["residuals"]),
        model.evaluate("judged", con=con, group_by="shop"),
        sqlsplit.auc("judged", "hit", "y", con=con, group_by=["shop", "years"]),
    ]


@pytest.mark.parametrize("engine", ["pg", "spark"])
def test_figures_equal_duckdbs(con, engine, request):
    other = request.getfixturevalue(engine)
    con.execute(f"CREATE TABLE judged AS {ROWS.format('range(60) AS t (i)')}")
    if engine == "pg":
        other.execute(f"CREATE TABLE judged AS {ROWS.format('generate_series(0, 59) AS t (i)')}")
    else:
        other.sql(ROWS.format("range(60) AS t (i)").replace(" PRECISION", "")).createOrReplaceTempView("judged")
    model = sqlsplit.CART(prune=None, max_depth=2).fit("judged", "y", con=con, features="x", exposure="years")
    for theirs, ours in zip(figures(model, other), figures(model, con), strict=True):
        pd.testing.assert_frame_equal(theirs, ours, check_dtype=False)
