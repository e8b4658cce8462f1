"""The figures for a numeric target, against scikit-learn and NumPy."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sqlsplit
from sqlsplit import CART


def claims(seed, rows=200):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"a": random.random(rows), "b": random.random(rows), "years": random.uniform(0.2, 3, rows)})
    table["y"] = random.poisson(table.years * (1 + 6 * table.a)).astype(float)
    return table.assign(w=random.choice([0.5, 3], rows), n=random.integers(1, 4, rows), fold=np.arange(rows) % 2)


def small(**parameters):
    return CART(prune=None, **{"max_depth": 2, "min_samples_leaf": 10, **parameters})


AS_NUMBER = {"task": "regression", "features": ["a", "b"]}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_figures_equal_scikit_learns(offset):
    train, test = (claims(seed).eval(f"y = y + {offset}") for seed in (0, 1))
    model = small().fit(train, "y", **AS_NUMBER)
    ours = model.evaluate(test, weight="w", frequency="n")
    pair, weight = (test.y, model.predict(test).df().prediction), test.w * test.n
    assert ours.rows == test.n.sum()
    assert [ours.rmse, ours.mae, ours.r2, ours.deviance] == pytest.approx(
        [
            metric(*pair, sample_weight=weight)
            for metric in (
                metrics.root_mean_squared_error,
                metrics.mean_absolute_error,
                metrics.r2_score,
                metrics.mean_squared_error,
            )
        ],
        rel=1e-9,
    )
    assert f"{ours.r2:.4f}" in repr(ours)


def test_with_an_exposure_the_figures_are_about_the_target_itself():
    model, test = small().fit(claims(0), "y", exposure="years", features=["a"]), claims(1)
    leaves = sorted(model._ensemble.trees[0].nodes(), key=lambda node: node.split.threshold if node.split else -1)
    limits = [node.split.threshold for node in leaves if node.split]
    rates = np.array([leaf.mean for leaf in model._ensemble.trees[0].leaves()])
    expected = rates[np.searchsorted(limits, test.a)] * test.years
    ours = model.evaluate(test, weight="w")
    assert ours.rmse == pytest.approx(metrics.root_mean_squared_error(test.y, expected, sample_weight=test.w))
    assert ours.deviance == pytest.approx(metrics.mean_poisson_deviance(test.y, expected, sample_weight=test.w))
    order = np.argsort(expected.to_numpy())
    plain = model.evaluate(test)
    observed = test.y.to_numpy()[order].reshape(10, -1).mean(axis=1)
    assert plain.calibration.observed.to_list() == pytest.approx(observed)
    assert plain.lift.captured.to_list() == pytest.approx(observed[::-1].cumsum() / observed.sum())
    with pytest.raises(sqlsplit.SqlsplitError, match="years"):
        model.evaluate(test.drop(columns="years"))


@pytest.mark.parametrize(("metric", "options"), [(None, {"weight": "w"}), ("mae", {}), (None, {"exposure": "years"})])
def test_tuning_gives_each_size_the_figure_of_its_own_cross_validation(metric, options):
    rows, options = claims(2), {"folds": "fold", **AS_NUMBER, **options}
    results = sqlsplit.tune(small(), rows, "y", grid={"max_depth": [1, 3]}, metric=metric, **options).results
    name = metric or ("deviance" if "exposure" in options else "rmse")
    alone = sqlsplit.cross_validate(small(max_depth=1), rows, "y", **options)
    assert results[name][0] == pytest.approx(alone.folds[name].mean())


def test_the_overfitting_curve_is_in_rmse():
    rows = claims(3)
    curve = sqlsplit.overfitting_curve(small(), rows, "y", values=[1, 4], folds="fold", **AS_NUMBER)
    halves = [rows[rows.fold == fold] for fold in (0, 1)]
    own = [small(max_depth=1).fit(half, "y", **AS_NUMBER).evaluate(half).rmse for half in halves]
    assert curve.train_error[0] == pytest.approx(np.mean(own))


def test_a_forest_is_judged_out_of_bag_and_shuffling_finds_its_driver():
    forest = sqlsplit.RandomForest(n_trees=8, max_depth=4).fit(claims(4), "y", exposure="years", features=["a", "b"])
    assert 0.2 < forest.out_of_bag.r2 < forest.evaluate(claims(4)).r2
    importance = forest.permutation_importance(claims(5), metric="rmse")
    assert importance.feature[0] == "a"
    assert importance.importance[0] > 5 * abs(importance.importance[1])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"y": np.inf}, {}, "must be finite"),
        ({"y": "many"}, {}, "predicts a number"),
        ({}, {"cutoff": 0.5}, "applies to classes"),
        ({}, {"exposure": "years"}, "without an exposure"),
    ],
)
def test_what_cannot_be_judged_is_named(change, options, cause):
    model = small(max_depth=1).fit(claims(0), "y", **AS_NUMBER)
    with pytest.raises(sqlsplit.SqlsplitError, match=cause):
        model.evaluate(claims(1).assign(**change), **options)
