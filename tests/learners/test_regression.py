"""Trees for a numeric target, against scikit-learn and a brute-force search."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from sqlsplit import C45, CART, ID3, RandomForest, SqlsplitError
from tests.growth.oracle import binary_splits, branch_masks
from tests.synthetic import messy

CRITERIA = ["squared_error", "poisson"]


def numbers(seed, rows=300):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((rows, 3)).astype("float32"), columns=["a", "b", "c"])
    table["y"] = random.gamma(2, 1 + 3 * table.a + (table.b > 0.6))
    return table.assign(weight=random.choice([0.5, 1, 3], rows))


def predictions(model, table):
    return model.predict(table).df().prediction.to_numpy()


def outline(model):
    return [(node.split, node.rows, node.value) for node in model._ensemble.trees[0].nodes()]


@pytest.mark.parametrize(
    ("criterion", "weight"), [("squared_error", None), ("squared_error", "weight"), ("poisson", "weight")]
)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 5},
        {"min_samples_leaf": 7},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.02},
        {"ccp_alpha": 0.03},
    ],
    ids=str,
)
def test_the_tree_is_scikit_learns(criterion, weight, limits):
    table, features = numbers(1), ["a", "b", "c"]
    ours = CART(criterion=criterion, prune=None, **limits).fit(table, "y", features=features, weight=weight)
    theirs = DecisionTreeRegressor(criterion=criterion, **limits).fit(table[features], table.y, weight and table.weight)
    assert ours.n_leaves == theirs.get_n_leaves()
    np.testing.assert_allclose(predictions(ours, table), theirs.predict(table[features]), rtol=1e-9)


def loss(criterion, y, weights):
    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return weights @ (y - mean) ** 2
    return weights @ (y * np.log(np.where(y > 0, y, 1) / mean)) if mean else np.inf


@pytest.mark.parametrize("binned", [False, True], ids=["raw", "binned"])
@pytest.mark.parametrize("seed", range(8))
def test_no_split_is_better(seed, binned, request):
    if binned:
        request.getfixturevalue("forced_bins")
    random, criterion, least = np.random.default_rng(seed), CRITERIA[seed % 2], [1, 5][seed // 4]
    table = messy(seed, rows=90, classes=4, categories=4)
    table["label"] = random.poisson(table.label**2 / 3) * (1 if seed % 2 else random.normal(1, 0.5, len(table)))
    table["weight"] = table.weight if seed % 3 else 1.0
    learner = CART(criterion=criterion, prune=None, max_depth=3, min_samples_leaf=least)
    model = learner.fit(table, "label", features=list(table)[:5], weight="weight" if seed % 3 else None)
    stack = [(model._ensemble.trees[0], table, 0)]
    while stack:
        node, rows, depth = stack.pop()
        y, weights = rows.label.to_numpy(), rows.weight.to_numpy()
        assert node.value[0] == pytest.approx(np.average(y, weights=weights))
        assert node.variance == pytest.approx(loss("squared_error", y, weights) / weights.sum(), rel=1e-7, abs=1e-12)
        losses = [
            sum(loss(criterion, y[part], weights[part]) for part in parts)
            for name in model.features
            for parts in binary_splits(rows[name])
            if min(part.sum() for part in parts) >= least
        ]
        assert bool(node.split) == (depth < 3 and len(set(y)) > 1 and min(losses, default=np.inf) < np.inf)
        if node.split:
            masks = branch_masks(rows[model.features[node.split.feature]], node)
            assert sum(loss(criterion, y[mask], weights[mask]) for mask in masks) == pytest.approx(min(losses))
            stack += [(child, rows[mask], depth + 1) for child, mask in zip(node.children, masks, strict=True)]


@pytest.mark.parametrize("learner", [CART(), CART(prune=None, max_depth=4)], ids=repr)
@pytest.mark.parametrize("oddity", ["offset", "outliers", "two scales", "tiny"])
def test_a_small_step_is_found_beside_huge_values(learner, oddity):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"kind": np.arange(2000) % 400, "x": random.random(2000)})
    unit = 1e-30 if oddity == "tiny" else 1
    base = {"offset": 1e9, "outliers": 1e14 * (table.kind == 0), "two scales": 1e9 * (table.kind < 200), "tiny": 0}
    truth = base[oddity] + 3 * unit * (table.x > 0.4)
    model = learner.fit(table.assign(y=truth + unit * random.normal(size=2000)), "y")
    assert np.median(np.abs(predictions(model, table) - truth)) < 0.2 * unit


@pytest.mark.parametrize("max_bins", [None, 64])
def test_row_order_and_threads_change_no_bit(max_bins):
    table = numbers(2, rows=300_000).assign(y=lambda rows: rows.y + 1e9)
    found = []
    for threads, rows in ((1, table), (2, table.sample(frac=1, random_state=0))):
        with duckdb.connect(config={"threads": threads}) as con:
            found.append(
                outline(CART(prune=None, max_depth=3, max_bins=max_bins).fit(rows, "y", con=con, weight="weight"))
            )
    assert found[0] == found[1]


def test_a_frequency_acts_as_copies():
    table = numbers(3, rows=120).assign(weight=lambda rows: (2 * rows.weight).astype(int))
    copied = table.loc[table.index.repeat(table.weight)].drop(columns="weight")
    for learner in (CART(), CART(prune=None, min_samples_leaf=20)):
        grouped = predictions(learner.fit(table, "y", frequency="weight"), table)
        np.testing.assert_allclose(grouped, predictions(learner.fit(copied, "y"), table))


@pytest.mark.parametrize("learner", [CART(), RandomForest(n_trees=5, min_samples_leaf=300, out_of_bag=False)], ids=repr)
def test_an_exposure_scales_the_rate(learner):
    random = np.random.default_rng(4)
    table = pd.DataFrame({"young": random.random(8000) < 0.3, "years": random.uniform(0.1, 4, 8000)})
    expected = np.where(table.young, 0.6, 0.2) * table.years
    model = learner.fit(table.assign(claims=random.poisson(expected)), "claims", exposure="years")
    assert (model.features, model.parameters["criterion"]) == (["young"], "poisson")
    np.testing.assert_allclose(predictions(model, table), expected, rtol=0.08)


@pytest.mark.parametrize(
    ("values", "options", "is_regression"),
    [
        (np.arange(2000) % 20, {}, False),
        (np.arange(2000) % 20 / 4, {}, False),
        (np.arange(2000) % 21 / 4, {}, True),
        (np.arange(2000) % 1001, {}, True),
        (np.arange(2000) % 3, {"task": "regression"}, True),
        (np.arange(2000) % 25, {"task": "classification"}, False),
        (np.arange(2000) % 25 / 4, {"categorical": "y"}, False),
    ],
)
def test_the_task_follows_the_values_unless_it_is_stated(values, options, is_regression):
    model = CART(max_depth=1).fit(pd.DataFrame({"x": np.arange(2000) % 2, "y": values}), "y", **options)
    assert model._ensemble.is_regression == is_regression


@pytest.mark.parametrize(
    ("learner", "y", "options", "message"),
    [
        (CART(), np.arange(60), {}, "60 different values.*task='regression'"),
        (CART(), np.r_[np.arange(59) / 7, np.inf], {}, "'y' holds inf, and must be finite"),
        (CART(criterion="poisson"), np.arange(60) - 1, {}, "'y' is negative"),
        (CART(criterion="gini"), np.arange(60) / 7, {}, "read as numbers.*squared_error"),
        (CART(criterion="poisson"), ["a", "b"] * 30, {}, "Regression needs numbers"),
        (CART(prune="error"), np.arange(60) / 7, {}, "counts wrong classes"),
        (CART(class_weight="balanced"), np.arange(60) / 7, {}, "class_weight is for classes"),
        (CART(), np.arange(60) / 7, {"positive": 1}, "positive names a class"),
        (CART(), np.arange(60), {"exposure": "e"}, "'e' must be a finite number"),
        (CART(), np.arange(60), {"exposure": "x", "task": "classification"}, "exposure is for regression"),
        (ID3(), np.arange(60) / 7, {}, "ID3 predicts classes.*CART"),
        (C45(), np.arange(60) / 7, {}, "C45 predicts classes.*RandomForest"),
    ],
)
def test_mistakes_are_named(learner, y, options, message):
    with pytest.raises(SqlsplitError, match=message):
        learner.fit(pd.DataFrame({"x": np.arange(60) % 7, "e": np.arange(60) % 5 - 1, "y": y}), "y", **options)
