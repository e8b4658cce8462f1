import math
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot

from sqlsplit import C45, C50, CART, ID3, RandomForest, SqlsplitError
from sqlsplit.backends import DIALECTS
from sqlsplit.scoring import inline
from tests.synthetic import messy, planted

LEARNERS = [
    CART(prune=None, max_depth=3),
    CART(prune=None),
    ID3(max_depth=3),
    C45(max_depth=3),
    C50(max_depth=3, rules=True),
    C50(max_depth=2, trials=3, costs={0: {1: 3}}),
    RandomForest(n_trees=3, max_depth=3, class_weight="balanced", out_of_bag=False),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_every_form_of_the_sql_agrees(learner, monkeypatch):
    model = learner.fit(messy(3, rows=150), "label", exclude="weight")
    rows = messy(5, categories=7).assign(id=range(150))
    rows.loc[::4, ["smooth", "kind"]] = None
    expected = model.predict(rows).df()
    assert expected.id.tolist() == list(range(150))
    assert expected.filter(like="probability").sum(axis=1).tolist() == pytest.approx([1] * 150)
    for most in (10_000, 0):
        monkeypatch.setattr(inline, "_MOST_NODES", most)
        pd.testing.assert_frame_equal(model.predict(rows).df(), expected)
        with closing(sqlite3.connect(":memory:")) as lite:
            rows.to_sql("rows", lite, index=False)
            found = pd.read_sql(model.to_sql("rows", "sqlite"), lite).sort_values("id", ignore_index=True)
        new = expected.columns[len(rows.columns) :]
        pd.testing.assert_frame_equal(found[new], expected[new])
        for dialect in DIALECTS.keys() - {"clickhouse"}:  # sqlglot cannot read its loop, which test_warehouses.py runs.
            parsed = sqlglot.parse_one(model.to_sql("shop.rows", dialect), read=dialect.removesuffix("-exact"))
            assert isinstance(parsed, sqlglot.exp.Select)


@pytest.mark.parametrize("learner", [CART(), C45()], ids=repr)
def test_cutoff_prefix_and_leaf(learner):
    table = planted(0, 500)
    model = learner.fit(table, "label")
    scored = model.predict(table, cutoff=0.9, positive=False, prefix="m_", leaf=True).df()
    assert (~scored.m_prediction == (scored.m_probability_False >= 0.9)).all()
    assert (
        scored.groupby(["m_leaf", "m_rule"]).size().to_dict()
        == model.rules().set_index(["leaf", "rule"])["rows"].to_dict()
    )


def test_prediction_is_lazy_and_leaves_nothing_behind(con):
    con.from_df(planted(0, 200)).create("t")
    scored = CART().fit("t", "label", con=con).predict("t", con=con)
    con.execute("INSERT INTO t FROM t")
    assert len(scored.fetchall()) == 400
    assert con.sql("SHOW ALL TABLES").select("name").fetchall() == [("t",)]


def test_clear_errors():
    table = planted(0, 200)
    model = CART().fit(table, "label")
    with pytest.raises(SqlsplitError, match="no column 'a'"):
        model.predict(table.drop(columns="a"))
    with pytest.raises(SqlsplitError, match="Choose a prefix"):
        model.predict(table.assign(prediction=1))
    with pytest.raises(SqlsplitError, match="Did you mean 'snowflake'"):
        model.to_sql("t", "snowflak")


@pytest.mark.parametrize("missing_label", ["low", "high"])
@pytest.mark.parametrize("known", [[1.0], [9.0], [1.0, 9.0]])
def test_nan_that_parquet_statistics_leave_out_is_still_missing(con, tmp_path, known, missing_label):
    def write(name, values, **more):
        pq.write_table(pa.table({"x": values, **more}), tmp_path / name)
        return con.read_parquet(str(tmp_path / name))

    train = write("train.parquet", [1.0, 9.0, math.nan], y=["low", "high", missing_label])
    model = CART(prune=None).fit(train, "y")
    rows = write("rows.parquet", [*known, math.nan])
    expected = [("low" if x < 5 else "high",) for x in known] + [(missing_label,)]
    assert model.predict(rows).select("prediction").fetchall() == expected
    assert con.sql(model.to_sql(str(tmp_path / "rows.parquet"))).select("prediction").fetchall() == expected


@pytest.mark.parametrize("type_", ["INTEGER", "BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR", "DECIMAL(4,1)"])
def test_labels_keep_their_type(con, type_):
    con.execute(f"CREATE TABLE t AS SELECT range AS x, CAST(range // 10 AS {type_}) AS y FROM range(20)")
    for learner in (CART(), C45()):
        scored = learner.fit("t", "y", con=con).predict("t", con=con).select("y, prediction")
        assert list(map(str, scored.types)) == [type_, type_]
        assert all(label == prediction for label, prediction in scored.fetchall())
