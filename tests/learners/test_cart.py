from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import sqlsplit
from sqlsplit import CART
from tests import reference
from tests.synthetic import customer_months, planted


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("name", ["iris", "wdbc"])
def test_reference_trees(name, criterion):
    expected = reference.EXPECTED[name]["sklearn"][criterion]
    learner = CART(criterion=criterion, max_depth=3, min_samples_leaf=5, prune=None)
    model = learner.fit(reference.path(name), "class", exclude="fold")
    assert model.n_leaves == expected["leaves"]
    assert model.evaluate(reference.path(name)).accuracy == pytest.approx(expected["train_accuracy"])
    if expected["root_tie_free"]:
        root = model.nodes().iloc[0]
        assert (root.feature, root.threshold) == (expected["root"], pytest.approx(expected["threshold"], rel=1e-6))


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 11},
        {"max_leaf_nodes": 9, "max_depth": 4, "criterion": "entropy"},
        {"min_impurity_decrease": 0.003},
        {"min_samples_split": 150},
        {"min_samples_leaf": 0.06},
        {"ccp_alpha": 0.004},
        {"max_depth": 3, "class_weight": "balanced"},
        {"max_depth": 3, "class_weight": {True: 1, False: 4}},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_parameters_mean_what_they_do_in_scikit_learn(parameters, weighted):
    table = planted(0, 1200).drop(columns="colour").astype({"a": "float32", "b": "float32"})
    table.loc[::7, "a"] = np.nan
    features = table.drop(columns="label")
    weights = np.random.default_rng(0).uniform(0.5, 2, len(table)) if weighted else np.ones(len(table))
    parameters = {"min_samples_leaf": 25} | parameters
    theirs = DecisionTreeClassifier(random_state=0, **parameters).fit(features, table.label, weights)
    ours = CART(prune=None, smoothing=0, **parameters).fit(table.assign(w=weights), "label", weight="w")
    scored = ours.predict(features, leaf=True).df()
    assert ours.n_leaves == theirs.get_n_leaves()
    assert (scored.prediction == theirs.predict(features)).all()
    importance = ours.importance().set_index("feature").importance[features.columns]
    if "balanced" not in parameters.values() or not weighted:
        np.testing.assert_allclose(importance, theirs.feature_importances_, atol=1e-9)
    # Unlike scikit-learn's, the probabilities are not distorted by class weights.
    shares = (table.label * weights).groupby(scored.leaf).transform("sum")
    np.testing.assert_allclose(
        scored.probability_True, shares / pd.Series(weights).groupby(scored.leaf).transform("sum")
    )


def test_deviance_gives_the_entropy_tree():
    trees = [
        CART(criterion=name, prune=None, max_depth=4).fit(planted(1, 300), "label") for name in ("deviance", "entropy")
    ]
    assert trees[0].nodes().equals(trees[1].nodes())


def test_defaults_are_as_accurate_as_j48_with_fewer_leaves():
    accuracies, leaves = [], []
    for name in reference.EXPECTED:
        accuracies.append(sqlsplit.cross_validate(CART(), reference.frame(name), "class", folds="fold").accuracy)
        leaves.append(CART().fit(reference.frame(name), "class", exclude="fold").n_leaves)
    j48 = [expected["j48"] for expected in reference.EXPECTED.values()]
    assert fmean(accuracies) >= fmean(result["cv_accuracy"] for result in j48) - 0.005
    assert geometric_mean(leaves) < geometric_mean(result["leaves"] for result in j48)


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    return random, pd.DataFrame(random.random((rows, 4)), columns=list("abcd"))


def test_defaults_find_a_rare_class():
    random, table = noise(20_000)
    common = np.where(random.random(len(table)) < 0.3 + 0.4 * table.c, "yes", "no")
    table["label"] = np.where((table.a > 0.9) & (table.b > 0.95), "rare", common)
    per_class = CART().fit(table, "label").evaluate(table).per_class.set_index("class")
    assert min(per_class.recall["rare"], per_class.precision["rare"]) > 0.9


def test_defaults_find_a_risky_segment_that_changes_no_prediction():
    random, table = noise(20_000)
    risky = (table.a > 0.8) & (table.b > 0.7)
    table["churned"] = random.random(len(table)) < np.where(risky, 0.35, 0.03)
    model = CART().fit(table, "churned")
    assert model.n_leaves <= 5
    assert model.predict(table).df().probability_True[risky].mean() == pytest.approx(0.35, abs=0.04)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_random_postcode_does_not_beat_a_real_driver(criterion):
    random, table = noise(50_000)
    table["postcode"] = [f"P{code}" for code in random.integers(0, 10_000, len(table))]
    table["driver"] = random.choice(["low", "high"], len(table))
    table["label"] = random.random(len(table)) < np.where(table.driver == "high", 0.09, 0.03)
    tested = CART(criterion=criterion).fit(table, "label").nodes().feature
    assert tested[0] == "driver"
    assert "postcode" not in set(tested)
    ranked = sqlsplit.rank(table, "label").set_index("feature")
    assert ranked.index[0] == "driver"
    assert ranked.gain["postcode"] > ranked.gain["driver"]


def test_defaults_look_past_a_useless_first_split():
    random, table = noise(2000)
    table = (table[["a", "b"]] > 0.5).assign(label=lambda t: t.a ^ t.b ^ (random.random(len(t)) < 0.1))
    assert CART().fit(table, "label").n_leaves == 4


def test_defaults_learn_nothing_from_noise_or_from_a_repeating_key():
    random, table = noise(5000)
    assert CART().fit(table.assign(label=random.integers(0, 2, len(table))), "label").n_leaves <= 2
    model = CART().fit(customer_months(0), "label")
    assert model.n_leaves <= 3
    assert "'customer': looks like a repeating key" in model.notices[0]


def test_smoothing_never_changes_the_class():
    table = pd.DataFrame({"x": [1, 1, 1, 2], "y": list("aabc")})
    scored = CART(prune=None, smoothing=30).fit(table, "y").predict(table).df()
    assert list(scored.prediction) == list("aaac")
    assert scored.probability_a[0] == pytest.approx((2 + 10) / 33)
