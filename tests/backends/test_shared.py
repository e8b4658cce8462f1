"""Every engine gives the same scores, exact trees and predictions. With EVERY_ENGINE=1, each gets every test."""

import math
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sqlsplit
from sqlsplit import C45, C50, CART, ID3, GradientBoosting, RandomForest, SqlsplitError
from sqlsplit.backends import dialect_named
from tests import reference
from tests.backends.databases import on_quick_engines
from tests.synthetic import messy, shape

TEXTBOOK = CART(prune=None, min_samples_leaf=1)


def reference_rows(name):
    table = reference.frame(name).drop(columns="fold")
    return table.assign(row=range(len(table))), table.columns[-1]


def scores(table, key="row"):
    return table.sort_values(key).filter(regex="^(prediction|probability)").reset_index(drop=True)


@pytest.mark.parametrize("name", ["soybean", "penguins"])
@on_quick_engines
def test_ranking(engine, name):
    rows, target = reference_rows(name)
    options = {"exclude": "row", "measures": ["chi2", "mutual_information"]}
    ranked = sqlsplit.rank(engine.put(rows), target, con=engine.con, **options)
    assert_frame_equal(ranked, sqlsplit.rank(rows, target, **options), rtol=1e-9)


def assert_same_model(engine, name, learner):
    rows, target = reference_rows(name)
    table, expected = engine.put(rows), learner.fit(rows, target, exclude="row")
    model = learner.fit(table, target, exclude="row", con=engine.con)
    assert shape(model) == shape(expected)
    assert_frame_equal(scores(engine.read(model.predict(table, con=engine.con))), scores(expected.predict(rows).df()))


@pytest.mark.parametrize(
    ("name", "learner"),
    [("soybean", CART(max_depth=2)), ("penguins", CART(prune=None, max_depth=4)), ("penguins", ID3(max_depth=2))],
    ids=str,
)
@on_quick_engines
def test_trees_and_predictions(engine, name, learner):
    assert_same_model(engine, name, learner)


@pytest.mark.parametrize(
    ("database", "name", "learner"),
    [
        ("postgres", "vote", C45(max_depth=3)),
        ("postgres", "penguins", C50(max_depth=1, trials=2, rules=True, winnow=True)),
        ("postgres", "penguins", RandomForest(n_trees=4, max_depth=2)),
        ("spark", "penguins", C50(max_depth=2, rules=True)),
        ("spark", "penguins", RandomForest(n_trees=2, max_depth=2)),
        ("postgres", "penguins", GradientBoosting(n_trees=2, learning_rate=0.25, max_depth=2)),
        ("spark", "penguins", GradientBoosting(n_trees=3, learning_rate=0.25, max_depth=1)),
    ],
    indirect=["database"],
    ids=str,
)
def test_the_learners_that_need_scratch_tables(database, name, learner):
    assert_same_model(database, name, learner)


@pytest.mark.parametrize("kind", [bool, int])
@on_quick_engines
def test_a_category_has_its_gain_whatever_the_type_of_the_target(engine, kind):
    rows = pd.DataFrame({"shop": list("ab") * 20, "sold": [kind(0), kind(1)] * 20})
    assert sqlsplit.rank(engine.put(rows), "sold", con=engine.con).gain.tolist() == pytest.approx([1])


def assert_same_defaults(engine, target):
    random = np.random.default_rng(0)
    route, days = random.integers(0, 30, 400), random.integers(0, 100, 400)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    minutes = 10.0 * (route % 2) + 8.0 * (day.day_of_week >= 5) + random.normal(size=400)
    rows = pd.DataFrame({"row": range(400), "route": [f"r{r}" if r else None for r in route], "day": day})
    rows[target] = minutes > 9 if target == "late" else minutes
    table, learner = engine.put(rows), CART(max_depth=2)
    model = learner.fit(table, target, exclude="row", con=engine.con)
    expected = learner.fit(rows, target, exclude="row")
    assert "route" in str(model)
    assert "weekday" in str(model)
    assert shape(model) == shape(expected)
    assert_frame_equal(scores(engine.read(model.predict(table, con=engine.con))), scores(expected.predict(rows).df()))


def test_the_defaults_with_dates_and_many_values(engine):
    assert_same_defaults(engine, "late")


@on_quick_engines
def test_the_defaults_for_a_number(engine):
    assert_same_defaults(engine, "minutes")


def test_bins_refinement_weights_and_held_out_numbers(engine, forced_bins):
    rows, learner = messy(3, 200).drop(columns=["count", "skewed"]), CART(prune=None, max_depth=2)
    options = {"weight": "weight", "task": "regression", "holdout": 0.3, "group": False, "time": False}
    ours, theirs = (
        sqlsplit.cross_validate(learner, *a, **options, **k) for a, k in _both(engine.put(rows), rows, engine.con)
    )
    assert ours.summary() == pytest.approx(theirs.summary())
    assert_frame_equal(ours.calibration, theirs.calibration)
    assert_frame_equal(*(pd.DataFrame(each.points["residuals"]) for each in (ours, theirs)), check_dtype=False)


@on_quick_engines
def test_the_figures_by_group(engine):
    rows = duckdb.sql("""
        SELECT CAST(i % 7 AS DOUBLE) AS x, CAST(i % 7 + i % 3 AS DOUBLE) AS y, 1 + i % 2 AS years, i % 3 = 0 AS hit,
            CASE WHEN i % 4 = 1 THEN 'a' WHEN i % 4 = 2 THEN 'B' END AS shop
        FROM range(60) AS t (i)""").df()
    table, model = engine.put(rows), CART(prune=None, max_depth=2).fit(rows, "y", features="x", exposure="years")
    for figures in (
        partial(model.evaluate, group_by="shop"),
        partial(sqlsplit.auc, actual="hit", score="y", group_by=["shop", "years"]),
    ):
        assert_frame_equal(figures(table, con=engine.con), figures(rows), check_dtype=False)


@on_quick_engines
def test_the_measures_that_join_rows_to_rows(engine):
    table = engine.put(rows := messy(1, 60, classes=2))
    ours, theirs = (sqlsplit.rank(*a, by="relieff", **k) for a, k in _both(table, rows, engine.con))
    assert_frame_equal(ours, theirs)
    model = CART(prune=None, max_depth=1).fit(rows, "label")
    assert model.permutation_importance(table, con=engine.con).feature[0] == model.nodes().feature[0]
    grouped = engine.put(rows := pd.DataFrame({"x": [1, 2, 2], "y": ["a", "a", "b"], "n": [900, 10, 90]}))
    model = CART(prune=None).fit(rows, "y", frequency="n")
    # Shuffling moves 18% of the rows to the other leaf, which raises the error from 1% to 17.2%.
    importance = model.permutation_importance(grouped, metric="error", con=engine.con).importance[0]
    assert importance == pytest.approx(0.162, abs=0.03)
    assert model.drift(grouped, grouped, con=engine.con).leaves.before.tolist() == [0.9, 0.1]


@on_quick_engines
def test_bins_for_classes_and_folds_together(engine, forced_bins):
    rows, learner = messy(3, 400), CART(prune=None, max_depth=3)
    ours, theirs = (
        sqlsplit.cross_validate(learner, *a, folds=3, **k) for a, k in _both(engine.put(rows), rows, engine.con)
    )
    assert_frame_equal(ours.folds, theirs.folds)


@on_quick_engines
def test_evaluation_and_tuning(engine):
    rows = messy(4, 200, classes=2)
    table, con = engine.put(rows), engine.con
    options = {"grid": {"max_leaf_nodes": [2, 3]}, "folds": 2, "metric": "auc"}
    tuned, expected = (
        sqlsplit.tune(CART(prune=None, max_depth=2), *a, **options, **k) for a, k in _both(table, rows, con)
    )
    assert_frame_equal(tuned.results, expected.results)
    ours, theirs = (tuned.model.evaluate(a[0], **k) for a, k in _both(table, rows, con))
    assert (ours.auc, ours.log_loss) == pytest.approx((theirs.auc, theirs.log_loss))
    assert_frame_equal(ours.lift, theirs.lift)
    ours, theirs = (sqlsplit.auc(*a, "smooth", **k) for a, k in _both(table, rows, con))
    assert ours == pytest.approx(theirs)


@on_quick_engines
def test_groups_and_times_are_held_out_alike(engine):
    rows = messy(5, 200, classes=2)
    options = {"holdout": 0.4, "group": "count", "time": "skewed"}
    learner = CART(prune=None, max_depth=1)
    ours, theirs = (
        sqlsplit.cross_validate(learner, *a, **options, **k) for a, k in _both(engine.put(rows), rows, engine.con)
    )
    assert_frame_equal(ours.confusion, theirs.confusion)


def _both(table, rows, con):
    return [((table, "label"), {"con": con}), ((rows, "label"), {})]


def predictions(engine, tmp_path, train, test=None, learner=TEXTBOOK):
    """By `predict` and by `to_sql`, after saving. The rows have a `row` to order them by, and the label `y`."""
    table = engine.put(train)
    features = [name for name in engine.query(f"SELECT * FROM {table}") if name not in ("row", "y")]
    learner.fit(table, "y", features=features, con=engine.con).save(tmp_path / "model.json")
    model, scored = sqlsplit.load(tmp_path / "model.json"), table if test is None else engine.put(test)
    found = scores(engine.read(model.predict(scored, con=engine.con)))
    assert_frame_equal(found, scores(engine.query(model.to_sql(scored, engine.dialect))))
    return found.prediction.tolist(), model


PAIRS = [
    ("DOUBLE", 0.1, 0.2),
    ("FLOAT", 0.1, 0.2),
    ("DECIMAL(3, 2)", 0.1, 0.2),
    ("DOUBLE", 0.3, math.nextafter(0.3, 1)),
    ("DOUBLE", 1, math.inf),
    ("BIGINT", 2**53, 2**53 + 1),
    ("DATE", "2024-02-28", "2024-02-29"),
    ("TIMESTAMP", "2024-03-31 02:30:00", "2024-03-31 02:30:00.000001"),
    ("TIMESTAMPTZ", "2024-03-31 02:30:00+02", "2024-03-31 01:30:00+00"),
    ("TIME", "23:30:00", "23:30:00.000002"),
    ("BOOLEAN", False, True),
]


def pairs(engine):
    """Each row stands out in one column. Spark and ClickHouse have no time of day to learn from."""
    kept = [pair for pair in PAIRS if pair[0] != "TIME" or engine.dialect not in ("spark", "clickhouse")]
    columns = ", ".join(
        f"CAST(CASE WHEN range = {place} THEN '{high}' ELSE '{low}' END AS {type_}) AS x{place}"
        for place, (type_, low, high) in enumerate(kept)
    )
    return f"SELECT range AS row, {columns}, 'c' || range AS y FROM range({len(kept) + 1})"


def test_every_type_is_ranked(engine):
    ranked = sqlsplit.rank(engine.put(pairs(engine)), "y", exclude="row", con=engine.con)
    expected = sqlsplit.rank(duckdb.sql(pairs(engine)), "y", exclude="row")
    widened = ["x1"] * (engine.dialect == "bigquery")  # It has no float of four bytes.
    assert_frame_equal(*(table[~table.feature.isin(widened)] for table in (ranked, expected)))


@on_quick_engines
def test_thresholds_keep_their_precision(engine, tmp_path):
    found, model = predictions(engine, tmp_path, train := pairs(engine))
    assert found == [f"c{row}" for row in range(len(found))]
    assert shape(model) == shape(TEXTBOOK.fit(duckdb.sql(train), "y", exclude="row"))


def frame(xs, ys=None):
    return pd.DataFrame({"row": range(len(xs)), "x": xs} | ({"y": list(ys)} if ys else {}))


@pytest.mark.parametrize(("xs", "ys"), [([1.0, 1, 1, 2], "aaab"), ([1.0, 2, 2, 2], "baaa")])
@on_quick_engines
def test_an_unforeseen_missing_value_follows_most_rows(engine, tmp_path, xs, ys):
    test = "SELECT * FROM (VALUES (0, NULL), (1, 'nan'::DOUBLE)) AS t(row, x)"
    assert predictions(engine, tmp_path, frame(xs, ys), test)[0] == ["a", "a"]


@on_quick_engines
def test_an_unseen_category_gets_a_prediction(engine, tmp_path):
    assert predictions(engine, tmp_path, frame(["red"] * 3 + ["blue"], "aaab"), frame(["green"]))[0] == ["a"]


def test_values_and_labels_are_not_read_as_syntax(engine, tmp_path):
    values = ["a,a", "A,A", "O'Hara", "back\\slash", "", "NULL", "{{ x }}", "<script>", "100%", "%s", "$x", "é", "a,a "]
    train = frame([None, "${x}", *values], ["none", "${env:HOME}", *values[::-1]])
    assert predictions(engine, tmp_path, train, learner=ID3())[0] == train.y.tolist()


@on_quick_engines
def test_names_are_not_read_as_syntax(engine, tmp_path):
    names = ["distance, km", "a.b", 'say "hi"', "select", "âge", "rowid", "node", "n", "back`tick", "${x}"]
    train = pd.DataFrame({name: [0, 0, 1, 1] if place % 2 else list("pqpq") for place, name in enumerate(names)})
    found, model = predictions(engine, tmp_path, train.assign(row=range(4), y=list("abba")))
    assert (found, model.features, model.n_leaves) == (
        list("abba"),
        [dialect_named(engine.dialect).column_name(name) for name in names],
        4,
    )  # The labels are a XOR.


@on_quick_engines
def test_only_a_root(engine, tmp_path):
    assert predictions(engine, tmp_path, frame([1, 2], "aa"))[0] == ["a", "a"]


@on_quick_engines
def test_many_categories_take_one_split(engine, tmp_path):
    train = frame([f"v{number}" for number in range(100)] * 2, [0.0, 1.0] * 100)
    found, model = predictions(engine, tmp_path, train)
    assert (found, model.n_splits, list(model.nodes())[-1]) == (train.y.tolist(), 1, "probability_1.0")


@on_quick_engines
def test_a_size_limit_does_not_hide_a_subset_and_frequencies_are_copies(engine):
    rows = frame(list("pqqr"), "aabb").assign(n=[1, 5, 3, 2])
    learner = CART(prune=None, min_samples_leaf=3)
    model = learner.fit(engine.put(rows), "y", features=["x"], frequency="n", con=engine.con)
    assert scores(model.predict(rows).df()).prediction.tolist() == list("baab")


@on_quick_engines
def test_an_identifier_and_a_constant(engine):
    rows = pd.DataFrame({"id": list("stuvwxyz"), "same": list("aaaabbbb"), "flat": 1, "y": list("aaaabbbb")})
    ranked = sqlsplit.rank(engine.put(rows), "y", by="gain_ratio", con=engine.con)
    assert ranked.gain.tolist() == [pytest.approx(1), pytest.approx(1), 0]
    assert ranked.gain_ratio.tolist() == pytest.approx([1, 1 / 3, 0])


@on_quick_engines
def test_tied_scores_and_one_class(engine):
    tied, con = engine.put(frame([0.5, 0.9, 0.5], [0, 1, 1])), engine.con
    assert sqlsplit.auc(tied, "y", "x", con=con) == 0.75
    assert sqlsplit.roc(tied, "y", "x", con=con)[["fpr", "tpr"]].values.tolist() == [[0, 0], [0, 0.5], [1, 1]]
    assert math.isnan(sqlsplit.auc(engine.put(frame([0.5, 0.9], [1, 1])), "y", "x", con=con))


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "spark_connect"], indirect=True)
def test_predictions_and_models_go_into_tables(engine):
    rows, con = frame([1, 2, 3], "abb"), engine.con
    table, model = engine.put(rows), TEXTBOOK.fit(rows, "y", features=["x"])
    scored, stored = f"{table}_scored", f"{table}_model"
    model.predict(table, con=con, into=scored)
    with pytest.raises(SqlsplitError, match="also an input"):
        model.predict(scored, con=con, prefix="again_", into=scored)
    assert scores(engine.query(f"SELECT * FROM {scored}")).prediction.tolist() == list("abb")
    assert sqlsplit.auc(model.predict(table, con=con), "y", "probability_b") == 1
    sqlsplit.save_table(model, stored, con=con)
    assert shape(sqlsplit.load_table(stored, con=con)) == shape(model)


@on_quick_engines
def test_mistakes_are_named(engine):
    table, con = engine.put(frame(["1", "one"], "ab")), engine.con
    # ZetaSQL has no list of its tables.
    with pytest.raises(SqlsplitError, match="not found" if engine.dialect == "bigquery" else f"Did you mean '{table}'"):
        sqlsplit.rank(f"{table}_", "y", con=con)
    with pytest.raises(SqlsplitError, match=r"'x' as BIGINT.*one"):
        TEXTBOOK.fit(frame([1, 2], "ab"), "y", features=["x"]).predict(table, con=con)
