"""What a report says, and where its figures come from."""

import html
import io
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.api.model import Model
from sqlsplit.evaluation.segments import segments
from sqlsplit.learners.base import Fit
from sqlsplit.report.findings import investigate

BUYERS = "warehouse/seeds/buyers.csv"
ALWAYS = {"summary", "quality", "features", "sql"}


def words(path):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<.*?>", " ", path.read_text("utf-8"))).split())


def sections(path):
    return set(re.findall(r'<(?:section|figure) id="(\w+)"', path.read_text("utf-8")))


def test_quality_is_held_out_and_ignores_columns_that_the_fit_excluded(con, noisy, path):
    learner = sqlsplit.CART(prune=None)
    model = learner.fit(noisy, "y", con=con, exclude="answer")
    model.report(path, noisy, con=con)
    held_out = sqlsplit.cross_validate(learner, noisy, "y", con=con, exclude="answer")
    assert held_out.accuracy < 0.85 < model.evaluate(noisy, con=con).accuracy
    assert f"Accuracy {held_out.accuracy:.1%}" in words(path)
    assert f"held-out error of {held_out.error:.1%} at {model.n_leaves} leaves" in words(path)
    assert "Positive class: yes" in words(path)
    assert sections(path) == ALWAYS | {"segments", "tree", "cutoffs", "ranking", "overfitting"}
    assert "these figures come from other fits" in words(path)
    assert f"Yes. Its AUC is 1.00 on the training rows and {held_out.auc:.2f} on held-out ones" in words(path)


def test_a_test_table_gives_the_quality_of_the_chosen_class(con, noisy, path):
    model = sqlsplit.CART().fit(con.sql("FROM noisy WHERE noise < 70"), "y", exclude="answer")
    test = con.sql("FROM noisy WHERE noise >= 70")
    model.report(path, test=test, positive="no")
    assert f"Recall {model.evaluate(test, positive='no').recall:.1%}" in words(path)
    assert "a separate test table" in words(path)
    assert "Positive class: no" in words(path)
    assert not {"ranking", "overfitting"} & sections(path)
    [(rows, rate)] = test.filter("x <= 1").aggregate("count(*), avg((y = 'no')::INT)").fetchall()
    assert f"{rate:.1%} have y = no".replace(".0%", "%") in words(path)
    assert f"Of the {rows} test rows" in words(path)
    assert "scored by the very model shown" in words(path)


def test_the_held_out_check_exposes_segments_that_are_noise():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.random(600), "y": random.random(600) < 0.3})
    learner = sqlsplit.CART(prune=None, min_samples_leaf=8)
    found = segments(learner.fit(rows, "y")._ensemble)
    rates = found.held_out_rates(sqlsplit.cross_validate(learner, rows, "y"))
    sizes = [segment.rows for segment in found.listed]
    assert np.average([segment.rate for segment in found.listed[:10]], weights=sizes[:10]) > 0.55
    assert np.average(rates[:10], weights=sizes[:10]) < 0.42
    assert np.average(rates, weights=sizes) == pytest.approx(rows.y.mean())


def test_a_regression_is_reported_in_its_own_terms(path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": np.resize([1, 2], 100), "y": random.normal(np.resize([10, 20], 100))})
    learner = sqlsplit.CART(max_depth=1)
    learner.fit(rows, "y").report(path, rows)
    assert f"y averages {rows.y[rows.x == 2].mean():.2f}" in words(path)
    assert f"explains {sqlsplit.cross_validate(learner, rows, 'y').r2:.0%} of the variation" in words(path)
    for phrase in ("Actual against predicted", "Residuals", "Little or not at all"):
        assert phrase in words(path)
    assert "Accuracy" not in words(path)


def test_too_few_rows_give_no_figure(path):
    sqlsplit.ID3().fit(BUYERS, "buyer").report(path, BUYERS)
    assert "Not measured. There are too few rows" in words(path)
    assert "Accuracy" not in words(path)
    assert "Positive class: True" in words(path)
    assert "ranking" in sections(path)


def test_a_loaded_model_alone_keeps_its_notices(con, noisy, path, tmp_path):
    sqlsplit.CART().fit(noisy, "y", con=con).save(tmp_path / "model.json")
    sqlsplit.load(tmp_path / "model.json").report(path)
    assert "Possible leak: 'answer'" in words(path)
    assert "Not measured." in words(path)
    assert sections(path) == ALWAYS | {"segments", "tree"}


def test_another_source_than_the_training_rows_is_pointed_out(con):
    model = sqlsplit.ID3().fit(BUYERS, "buyer")
    [notice] = investigate(
        Fit(model._ensemble), con.read_csv(BUYERS, all_varchar=True).limit(9), None, None, {}
    ).notices
    assert "learned from 14 rows, but the source has 9" in notice


def test_the_source_is_read_once(path):
    model = sqlsplit.ID3().fit(BUYERS, "buyer")

    def reads(job):
        with sqlsplit.show_sql(statements := io.StringIO()):
            job()
        return statements.getvalue().count("buyers.csv")

    assert reads(lambda: model.report(path, BUYERS)) == reads(lambda: sqlsplit.rank(BUYERS, "buyer")) > 0


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (
            sqlsplit.RandomForest(n_trees=5, max_depth=3),
            ["(out of bag)", "vote of 5 trees", "Tree 3:", "in its average tree"],
        ),
        (
            sqlsplit.GradientBoosting(n_trees=1, max_depth=1),
            ["(5-fold cross-validation)", "a little to the", "in its average tree"],
        ),
        (
            sqlsplit.C50(trials=2, max_depth=2),
            ["(5-fold cross-validation)", "this tree's estimate", "in its average tree"],
        ),
        (
            sqlsplit.C50(rules=True, winnow=True, max_depth=2),
            ["no other rule applies", "Rules may overlap", "Winnowing chose"],
        ),
    ],
    ids=["forest", "gradients", "boosted", "rules"],
)
def test_every_kind_of_model_is_reported(con, noisy, path, learner, expected):
    learner.fit(noisy, "y", con=con, exclude="answer").report(path, noisy, con=con)
    assert [phrase for phrase in expected if phrase not in words(path)] == []
    assert ALWAYS | {"cutoffs", "overfitting"} <= sections(path)
    assert words(path).index("Drivers") < words(path).index("Choose a cutoff")


def test_one_class_has_no_auc(path):
    rows = pd.DataFrame({"x": [1.5, 2.5] * 30, "y": "a"})
    sqlsplit.CART().fit(rows, "y").report(path, rows)
    assert "AUC undefined the rows have only one class" in words(path)


def test_a_huge_model_gives_a_small_page(path):
    rows = pd.DataFrame({"x": [f"value {n}" for n in range(3_000)], "y": [f"class {n % 30}" for n in range(3_000)]})
    tree = sqlsplit.ID3().fit(rows, "y", features="x")._ensemble
    forest = Model(replace(tree, kind="forest", trees=tree.trees * 10, votes=(1.0,) * 10))
    forest.report(path)
    assert path.stat().st_size < 500_000
    assert "2,800 leaves not drawn" in words(path)
    assert "too long for this page" in words(path)
    assert len(forest._repr_html_()) < 100_000


def test_charts_neither_follow_nor_change_the_settings_of_matplotlib():
    quality = sqlsplit.ID3().fit(BUYERS, "buyer").evaluate(BUYERS)
    plain = quality._repr_html_()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert quality._repr_html_() == plain
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("rows.csv", {}, "ends in .html"),
        ("nowhere/report.html", {}, "Cannot write"),
        ("report.html", {"source": BUYERS, "test": BUYERS}, "test is the training source"),
        ("report.html", {"positive": "maybe"}, "no class 'maybe'"),
        ("report.html", {"source": BUYERS, "exlude": "age"}, "Did you mean 'exclude'"),
        ("report.html", {"source": "warehouse/seeds/penguins.csv"}, "no column 'buyer'"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, name, arguments, cause):
    with pytest.raises(sqlsplit.SqlsplitError, match=cause):
        sqlsplit.ID3().fit(BUYERS, "buyer").report(tmp_path / name, **arguments)
    assert list(tmp_path.iterdir()) == []
