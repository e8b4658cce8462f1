import numpy as np
import pytest

import sqlsplit
from sqlsplit import RandomForest
from sqlsplit.learners import forest
from tests import reference
from tests.synthetic import customer_months, planted, shape


@pytest.mark.parametrize("name", ["iris", "penguins", "vote"])
def test_out_of_bag_accuracy_is_that_of_scikit_learns_forest_on_held_out_rows(name):
    out_of_bag = RandomForest().fit(reference.frame(name), "class", exclude="fold").out_of_bag
    assert out_of_bag.accuracy == pytest.approx(reference.EXPECTED[name]["forest_cv_accuracy"], abs=0.02)


def test_a_forest_is_as_accurate_as_scikit_learns():
    quality = sqlsplit.cross_validate(RandomForest(n_trees=25), reference.frame("penguins"), "class", folds="fold")
    assert quality.accuracy >= reference.EXPECTED["penguins"]["forest_cv_accuracy"] - 0.02


def test_out_of_bag_rows_are_really_unseen():
    table = planted(0, 300, noise=0.5)
    model = RandomForest(n_trees=30).fit(table, "label")
    assert model.evaluate(table).accuracy > 0.9
    assert model.out_of_bag.accuracy == pytest.approx(0.5, abs=0.07)
    assert RandomForest(n_trees=3, max_depth=2).fit(customer_months(0), "label", exclude="customer").out_of_bag is None


def test_a_seed_gives_one_forest_however_it_is_batched(monkeypatch):
    table, learner = planted(1, 400), RandomForest(n_trees=5, max_depth=4, out_of_bag=False)
    together = shape(learner.fit(table, "label"))
    assert shape(RandomForest(n_trees=5, max_depth=4, out_of_bag=False, seed=1).fit(table, "label")) != together
    monkeypatch.setattr(forest, "_ROWS_PER_PASS", 600)
    assert shape(learner.fit(table, "label")) == together


def test_bins_change_no_exact_forest(request):
    table, learner = planted(1, 900), RandomForest(n_trees=4, max_depth=5, max_bins=None, out_of_bag=False)
    plain = shape(learner.fit(table, "label"))
    request.getfixturevalue("forced_bins")
    assert shape(learner.fit(table, "label")) == plain


def test_probabilities_are_the_mean_of_the_trees():
    table = planted(2, 200)[["a", "label"]]
    model = RandomForest(n_trees=7, max_depth=1, out_of_bag=False).fit(table, "label")
    stumps = [nodes.reset_index() for _, nodes in model.nodes().groupby("tree")]
    each = [np.where(table.a <= n.threshold[0], n.probability_True[1], n.probability_True[2]) for n in stumps]
    np.testing.assert_allclose(model.predict(table).df().probability_True, np.mean(each, axis=0))


def test_permutation_importance_tells_signal_from_noise():
    model = RandomForest(n_trees=20, max_depth=6, out_of_bag=False).fit(planted(3, 1500), "label")
    importance = model.permutation_importance(planted(4, 1000)).set_index("feature").importance
    assert set(importance.index[:3]) == {"a", "b", "colour"}
    assert importance.filter(like="noise").abs().max() < importance["b"] / 5
