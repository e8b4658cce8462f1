"""Segments: their figures against pandas and SciPy, and their SQL against the leaf that a row reaches."""

import json
import math

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from scipy import stats

from sqlsplit import C45, CART, RandomForest, SqlsplitError
from sqlsplit.cli.using import evaluate, show
from tests.model.by_hand import CLASSIFIERS, model_of
from tests.scoring.test_derived import calendar_model, moments
from tests.scoring.test_dialects import ROWS, SMALL, database, fitted  # noqa: F401

RANKS = CLASSIFIERS["ranks"]._ensemble
TREES = {
    "tree": lambda: (SMALL["tree"](), ROWS),
    "spreading": lambda: (fitted(C45(prune=None, max_depth=2), ("node",)), ROWS),
    "one side listed": lambda: (CLASSIFIERS["unseen among many in one tree"], ROWS),
    "ranks": lambda: (model_of(RANKS.trees[0], features=RANKS.features), ROWS),
    "date parts": lambda: (calendar_model("TIMESTAMP"), moments("TIMESTAMP")),
}


@pytest.mark.parametrize("name", TREES)
def test_the_sql_selects_exactly_the_rows_of_its_leaf(database, name):  # noqa: F811
    model, rows = TREES[name]()
    table, found = database.put(rows), model.segments(dialect=database.dialect)
    selects = [f"SELECT id, {s.leaf} AS leaf FROM {table} WHERE {s.sql}" for s in found.itertuples()]
    selected = database.query(" UNION ALL ".join(selects)).to_numpy().tolist()
    assert sorted(map(tuple, selected)) == sorted(
        model.predict(duckdb.sql(rows), leaf=True).select("id, leaf").fetchall()
    )


@pytest.mark.parametrize("missing_label", ["low", "high"])
@pytest.mark.parametrize("known", [1.0, 9.0])
def test_the_sql_sees_nan_behind_parquet_statistics(con, tmp_path, known, missing_label):
    model = CART(prune=None).fit(pd.DataFrame({"x": [1.0, 9.0, None], "y": ["low", "high", missing_label]}), "y")
    pq.write_table(pa.table({"x": [known, math.nan]}), path := tmp_path / "rows.parquet")
    for segment in model.segments(positive=missing_label).itertuples():
        assert any(math.isnan(x) for (x,) in con.sql(f"FROM '{path}' WHERE {segment.sql}").fetchall()) == segment.rate


def customers(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"age": random.integers(18, 80, 900), "plan": random.choice(list("pqr"), 900)})
    risk = 0.1 + 0.4 * (rows.age < 30) + 0.3 * (rows.plan == "q")
    rows["years"] = random.uniform(0.5, 3, 900)
    return rows.assign(
        left=np.where(random.random(900) < risk, "gone", "stays"),
        spend=1e9 + random.normal(risk * 9),
        claims=random.poisson(risk * 3 * rows.years),
    )


def fit(target, **options):
    return CART(prune=None, max_depth=2).fit(customers(0), target, features=["age", "plan"], **options)


@pytest.mark.parametrize("given", [False, True])
def test_rates(given):
    model, rows = fit("left", positive="gone"), customers(int(given))
    found = model.segments(rows if given else None)
    gone = (rows.left == "gone").groupby(model.predict(rows, leaf=True).df().leaf).agg(["sum", "size"]).loc[found.leaf]
    intervals = [stats.binomtest(hits, size).proportion_ci(method="wilson") for hits, size in gone.to_numpy()]
    rate = gone["sum"] / gone["size"]
    expected = [gone["size"], gone["size"] / 900, rate, *np.transpose(intervals), rate / (gone["sum"].sum() / 900)]
    assert (
        pytest.approx(np.array([*expected, gone["sum"].cumsum() / gone["sum"].sum()]))
        == found.loc[:, "rows":"capture"].to_numpy().T
    )
    assert found.rate.is_monotonic_decreasing
    assert set(found.measured_on) == {"given rows" if given else "training rows"}
    assert found.segment[0] == "age <= 29 and plan = q"
    assert model.segments(positive="stays").leaf.tolist() == model.segments().leaf.tolist()[::-1]


@pytest.mark.parametrize("given", [False, True])
def test_means(given):
    model, rows = fit("spend"), customers(int(given))
    found = model.segments(rows if given else None)
    spend = (
        (rows.spend - 1e9)
        .groupby(model.predict(rows, leaf=True).df().leaf)
        .agg(["mean", "sem", "size"])
        .loc[found.leaf]
    )
    expected = [spend["mean"], *stats.t.interval(0.95, spend["size"] - 1, spend["mean"], spend["sem"])]
    assert pytest.approx(np.array(expected), abs=1e-4) == found[["mean", "low", "high"]].to_numpy().T - 1e9
    assert len({line.split(": ")[1][:15] for line in str(model).splitlines()[2:] if ": " in line}) > 2


def test_rates_per_exposure(con):
    model, rows = fit("claims", exposure="years"), customers(1)
    scored = model.predict(rows, leaf=True).df()
    sums = scored.groupby("leaf")[["claims", "years"]].sum().loc[(found := model.segments(rows)).leaf]
    assert found["mean"].tolist() == pytest.approx((sums.claims / sums.years).tolist())
    rates = model.nodes().prediction[scored.leaf].to_numpy()
    assert scored.prediction.to_numpy() == pytest.approx(rates * rows.years)
    con.from_df(rows).create("t")
    for leaf in (False, True):
        assert con.sql(model.to_sql("t", leaf=leaf)).df().prediction.tolist() == scored.prediction.tolist()
    with pytest.raises(SqlsplitError, match=r"no column 'years'.*exposure"):
        model.predict(rows.drop(columns="years"))
    assert model.pruning_path().impurity[0] == 0


def test_with_many_classes_a_rate_is_that_of_the_leafs_class(con):
    model = CLASSIFIERS["unseen"]
    rows = con.sql("FROM (VALUES ('v1', 'b'), ('v1', 'new'), ('v1', 'b'), ('v1', 'a')) AS listed (node, y)")
    assert model.segments()[["class", "rate"]].to_numpy().tolist() == [["b", 8 / 9], ["c", 2 / 3]]
    found = model.segments(rows)
    assert found.rows.tolist() == [4, 0]
    assert found.rate.tolist() == pytest.approx([0.5, math.nan], nan_ok=True)


def test_a_forest_has_none():
    with pytest.raises(SqlsplitError, match="single tree"):
        RandomForest(n_trees=2).fit(customers(0), "left").segments()


def test_the_command_line_and_the_printed_tree_show_rates(tmp_path):
    (model := fit("left", positive="gone")).save(tmp_path / "model.json")
    lines = CliRunner().invoke(show, [str(tmp_path / "model.json"), "--segments"]).output.splitlines()
    assert lines[0] == "Segments by rate of left = gone, on training rows:"
    assert lines[2].endswith("  age <= 29 and plan = q")
    assert all("% gone)" in line for line in str(model).splitlines()[1:])


def test_the_command_line_evaluates_numbers_by_group(tmp_path):
    (model := fit("claims", exposure="years")).save(tmp_path / "model.json")
    (rows := customers(1)).rename(columns={"years": "held"}).to_parquet(tmp_path / "rows.parquet")
    given = [str(tmp_path / "model.json"), str(tmp_path / "rows.parquet"), "--exposure", "held", "--format", "json"]
    scored = model.predict(rows).df()
    errors = (scored.claims - scored.prediction).abs()
    assert json.loads(CliRunner().invoke(evaluate, given).stdout)["mae"] == pytest.approx(errors.mean())
    groups = json.loads(CliRunner().invoke(evaluate, [*given, "--group-by", "plan"]).stdout)
    assert {group["plan"]: group["mae"] for group in groups} == pytest.approx(
        errors.groupby(rows.plan).mean().to_dict()
    )


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "bigquery"])
def test_a_small_tree_is_exported_as_one_case_with_a_line_for_each_segment(dialect):
    query = fit("left").to_sql("t", dialect)
    assert (query.count("CASE"), query.count("\n      WHEN "), query.count("ELSE")) == (1, 3, 1)
    assert not [word for word in ("COLLATE", "NAN", "RANDOM", "COALESCE") if word in query.upper()]


def test_class_weights_steer_nodes_that_have_a_value():
    tree, rows = CLASSIFIERS["values"]._ensemble.trees[0], pd.DataFrame({"id": [1], "node": ["v1"]})
    for trees in ([tree], [tree, tree.copy()]):
        assert model_of(*trees).predict(rows).df().prediction[0] == "b"
        assert model_of(*trees, class_weights=(1.0, 1.0, 8.0)).predict(rows).df().prediction[0] == "c"
