"""Small inputs that are easy to get wrong. Each must hold by `predict`, by `to_sql`, and after saving."""

import math

import pandas as pd
import pytest

import sqlsplit
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring import inline
from tests.model.by_hand import NUMBER, adding, ladder, model_of
from tests.scoring import oracle
from tests.synthetic import messy

TEXTBOOK = sqlsplit.CART(prune=None, min_samples_leaf=1)


@pytest.fixture(params=["inline", "walk"])
def predictions(request, con, tmp_path, monkeypatch):
    if request.param == "walk":
        monkeypatch.setattr(inline, "_MOST_NODES", 0)

    def run(type_, rows, scored=None, learner=TEXTBOOK):
        con.execute(f"CREATE TABLE train (x {type_}, y TEXT); CREATE TABLE test (x {type_})")
        con.executemany("INSERT INTO train VALUES (?, ?)", rows)
        con.executemany("INSERT INTO test VALUES (?)", [(x,) for x in scored or [x for x, _ in rows]])
        run.model = learner.fit("train", "y", features=["x"], con=con)
        run.model.save(tmp_path / "model.json")
        results = [
            run.model.predict("test", con=con),
            con.sql(run.model.to_sql("test")),
            sqlsplit.load(tmp_path / "model.json").predict("test", con=con),
        ]
        first, *others = ([label for (label,) in result.select("prediction").fetchall()] for result in results)
        assert others == [first, first]
        return first

    return run


@pytest.mark.parametrize(
    ("type_", "low", "high"),
    [
        ("DOUBLE", 0.1, 0.2),
        ("FLOAT", 0.1, 0.2),
        ("DECIMAL(3, 2)", "0.1", "0.2"),
        ("DECIMAL(38, 30)", "0.1", "0.100000000000000000000000000001"),
        ("DOUBLE", 0.3, math.nextafter(0.3, 1)),
        ("DOUBLE", 0.0, 5e-324),
        ("DOUBLE", 1e308, 1.7e308),
        ("DOUBLE", 1, math.inf),
        ("DOUBLE", -math.inf, 1),
        ("BIGINT", 2**53, 2**53 + 1),
        ("DATE", "2024-02-28", "2024-02-29"),
        ("TIMESTAMP_NS", "2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002"),
    ],
)
def test_a_threshold_keeps_its_precision(predictions, type_, low, high):
    assert predictions(type_, [(low, "a"), (high, "b")]) == ["a", "b"]


def test_a_value_at_the_threshold_goes_left(predictions):
    assert predictions("DOUBLE", [(0.1, "a"), (0.2, "b")], [0.15, math.nextafter(0.15, 1)]) == ["a", "b"]


@pytest.mark.parametrize("rows", [[(1, "a")] * 3 + [(2, "b")], [(1, "b")] + [(2, "a")] * 3])
def test_an_unforeseen_missing_value_follows_most_rows(predictions, rows):
    assert predictions("DOUBLE", rows, [None, "nan"]) == ["a", "a"]


@pytest.mark.parametrize("learner", [TEXTBOOK, sqlsplit.ID3(), sqlsplit.C45(min_cases=1)], ids=repr)
def test_an_unseen_category_gets_a_prediction(predictions, learner):
    assert predictions("TEXT", [("red", "a")] * 3 + [("blue", "b")], ["green", None], learner) == ["a", "a"]


def test_an_unseen_category_is_not_taken_for_a_missing_one(predictions):
    assert predictions("TEXT", [("red", "a")] + [(None, "b")] * 3, ["green", None]) == ["a", "b"]


def test_values_are_not_read_as_syntax(predictions):
    values = ["a,a", "O'Hara", "back\\slash", "", "NULL", "{{ x }}", "<script>", "100%", "$source", "A,A"]
    assert predictions("TEXT", [(None, "none"), *zip(values, values[::-1], strict=True)]) == ["none", *values[::-1]]
    assert "\\\\slash" in predictions.model.to_dot()


def test_only_a_root(predictions):
    assert predictions("INT", [(1, "a"), (2, "a")]) == ["a", "a"]
    assert predictions.model.importance().importance.tolist() == [0]


def test_many_categories_take_one_split(predictions):
    rows = [(f"v{number}", "ab"[number % 2]) for number in range(100)] * 2
    assert predictions("TEXT", rows) == [label for _, label in rows]
    assert predictions.model.n_splits == 1


def test_a_size_limit_does_not_hide_a_subset(predictions):
    rows = [("p", "a")] + [("q", "a")] * 5 + [("q", "b")] * 3 + [("r", "b")] * 2
    learner = sqlsplit.CART(prune=None, min_samples_leaf=3)
    assert predictions("TEXT", rows, ["p", "q", "r"], learner) == ["b", "a", "b"]


def test_names_are_not_read_as_syntax(con):
    plain = messy(0).assign(a=1, b=lambda t: t["count"] % 3, c=lambda t: t["count"] % 5)
    names = ["distance, km", "a.b", 'say "hi"', "select", "âge", "label", "rowid", "node", "n", "sqlsplit_leaf_"]
    odd = plain.set_axis(names, axis=1)
    ours, theirs = TEXTBOOK.fit(odd, "label"), TEXTBOOK.fit(plain, "label")
    assert (
        ours.nodes().feature.dropna().tolist()
        == theirs.nodes().feature.dropna().map(dict(zip(plain, names, strict=True))).tolist()
    )
    con.from_df(odd).create("odd")
    assert con.sql(ours.to_sql("odd")).df().prediction.tolist() == plain.label.tolist()


def test_xor_gives_four_pure_leaves():
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("abba")})
    assert TEXTBOOK.fit(table, "y").rules().confidence.tolist() == [1, 1, 1, 1]


def test_labels_that_differ_only_in_case_get_their_own_columns():
    table = pd.DataFrame({"x": [1, 2], "y": ["a", "A"]})
    scored = TEXTBOOK.fit(table, "y").predict(table).df()
    assert scored.loc[0, ["prediction", "probability_A_0", "probability_a_1"]].tolist() == ["a", 0.25, 0.75]


def test_a_tree_too_deep_for_nested_sql(con):
    con.execute("CREATE TABLE t AS SELECT range AS x, range % 2 AS y FROM range(35)")
    model = TEXTBOOK.fit("t", "y", features=["x"], con=con)
    assert model.depth == 34
    assert con.sql(model.to_sql("t")).filter("prediction = y").count("*").fetchall() == [(35,)]


def test_a_tree_deeper_than_pythons_stack(con, tmp_path):
    model_of(ladder(*(Split(0, cut + 0.5) for cut in range(1049)))).save(tmp_path / "deep.json")
    model = sqlsplit.load(tmp_path / "deep.json")
    assert (model.depth, len(model.nodes()), len(str(model).splitlines()) < 50) == (1049, 2099, True)
    con.execute("CREATE TABLE t AS SELECT unnest([0, 1, 700, 1047, 1048, 1049]) AS id")
    expected = [oracle.probabilities(model._ensemble, {"id": id_})[0] for (id_,) in con.table("t").fetchall()]
    assert con.sql(model.to_sql("t")).df().probability_a.tolist() == pytest.approx(expected)


def test_missing_values_part_from_the_greatest_numbers(con, monkeypatch):
    """The large scorer stands a great number in for a missing one, where the threshold allows it."""
    monkeypatch.setattr(inline, "_MOST_NODES", 0)
    splits = [Split(0, cut, missing=branch) for cut in (-math.inf, 0.0, 1e308, 1.7e308) for branch in (0, 1)]
    trees = [ladder(split) for split in (*splits, Split(0, missing=1))]
    model = adding(trees, "identity", (0.0,), (0,) * 9, target=NUMBER, features=(Feature("x", "DOUBLE", True),))
    values = [None, math.nan, -math.inf, 0.0, 1e308, 1.5e308, math.inf]
    rows = con.sql("SELECT CAST(unnest($values) AS DOUBLE) AS x", params={"values": [v and str(v) for v in values]})
    expected = [oracle.mean(model._ensemble, {"x": value}) for value in values]
    assert model.predict(rows, con=con).df().prediction.tolist() == pytest.approx(expected)


def test_each_of_many_classes_sums_its_own_trees(con):
    """The first class has no tree."""
    target = Feature("y", "INTEGER", False, tuple(map(str, range(120))))
    owners = (*range(119, 0, -1), 7, 7)
    model = adding([ladder(Split(0, owner + 0.5)) for owner in owners], "softmax", (0.5,) * 120, owners, target=target)
    found = model.predict(con.sql("SELECT range * 50 AS id FROM range(3)"), con=con).df()
    for id_, _, *shares in found.to_numpy().tolist():
        assert shares == pytest.approx(oracle.probabilities(model._ensemble, {"id": id_}))


def test_a_forest_of_many_stumps(con):
    con.execute("CREATE TABLE t AS SELECT range AS x, range >= 20 AS y FROM range(40)")
    model = sqlsplit.RandomForest(n_trees=1200, max_depth=1).fit("t", "y", features=["x"], con=con)
    assert con.sql(model.to_sql("t")).filter("prediction = y").count("*").fetchall() == [(40,)]
