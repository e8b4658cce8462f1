import io

import pytest

import sqlsplit
from sqlsplit import C45, C50, CART, ID3, RandomForest, SqlsplitError, overfitting_curve, tune
from tests.synthetic import planted


@pytest.mark.parametrize("by", ["max_depth", "n_splits", "min_samples_leaf", "ccp_alpha"])
def test_held_out_error_turns_upward_while_training_error_falls(by):
    values = {"min_samples_leaf": [400, 50, 1]}.get(by)
    curve = overfitting_curve(CART(), planted(0, 1000, noise=0.2), "label", by=by, values=values, folds=3)
    assert (curve.train_error.diff().dropna() <= 1e-12).all()
    assert min(curve.test_error.iloc[[0, -1]]) > curve.test_error.min() + 0.03


@pytest.mark.parametrize("learner", [CART(), CART(prune=None, max_depth=8)], ids=repr)
def test_tuning_recovers_a_planted_tree(learner):
    tuning = tune(learner, planted(1, 3000), "label")
    assert tuning.model.n_leaves == 4
    assert sorted(tuning.model.nodes().feature.dropna()) == ["a", "b", "colour"]
    assert tuning.results.chosen.sum() == 1


def test_shared_growth_gives_the_figures_of_separate_fits():
    table = planted(2, 200)
    learners = [CART(prune=None), ID3(), C45(), RandomForest(n_trees=3), C50(trials=2)]
    grid = {"max_depth": [2, 3], "ccp_alpha": [None, 0.01], "max_leaf_nodes": [5, None], "confidence": [0.05]}
    results = tune(learners, table, "label", grid=grid, folds=2).results
    for row in results.iloc[::5].itertuples():
        alone = sqlsplit.cross_validate(eval(row.learner), table, "label", folds=2).folds
        assert (row.brier, row.error) == pytest.approx((alone.brier.mean(), alone.error.mean()))


def test_it_reads_once_and_grows_small_folds_together():
    with sqlsplit.show_sql(log := io.StringIO()):
        tune(CART(prune=None), planted(3, 200), "label", grid={"max_depth": range(1, 6), "ccp_alpha": [0, 0.01]})
    assert log.getvalue().count("VIEW __sqlsplit_numbers_1 AS") == 1 + 1  # The folds, and then all the rows.


def test_the_smallest_model_that_reaches_the_requirement():
    table = planted(4, 1500)
    assert tune(CART(), table, "label", metric="accuracy", required=0.6).model.n_leaves == 2
    with pytest.raises(SqlsplitError, match=r"No configuration reaches the required auc of 0\.99"):
        tune(CART(max_depth=3), table, "label", metric="auc", required=0.99)
    with pytest.raises(SqlsplitError, match="Did you mean 'max_depth'"):
        tune(CART(), table, "label", grid={"maxdepth": [1]})


def test_the_default_sizes_end_where_the_tree_stops_growing():
    table = planted(1, 1000)
    sizes = tune(CART(), table, "label", folds=2).results.n_leaves
    assert sizes.is_unique
    asked = tune(CART(), table, "label", folds=2, grid={"max_leaf_nodes": [128, 256]}).results.n_leaves
    assert asked.tolist() == [sizes.max()] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: tune("cart", table, "label"), "Expected a learner"),
        (lambda table: overfitting_curve(CART(), table, "label", values=3), "list of values"),
        (lambda table: sqlsplit.rank(table, "label", measures=3), "Each of measures"),
        (lambda table: sqlsplit.explain(table, "label", feature="a", model="tree.json"), "model must be"),
        (
            lambda table: sqlsplit.explain(table, "label", feature="b", model=ID3().fit(table, "label", features="a")),
            "The model has no feature 'b'",
        ),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(SqlsplitError, match=message):
        call(planted(0, 20))
