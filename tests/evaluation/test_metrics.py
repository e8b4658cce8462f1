import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import sqlsplit
from tests.synthetic import messy, planted


def close(value):
    return pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_metrics_equal_scikit_learns(seed):
    classes = [2, 2, 3, 5][seed % 4]
    learner = sqlsplit.C45(max_depth=3) if seed % 3 == 0 else sqlsplit.CART(prune=None, max_depth=3, smoothing=seed % 2)
    model = learner.fit(messy(seed, classes=classes), "label", exclude="weight")
    test = messy(seed + 50, rows=300, classes=classes)
    ours = model.evaluate(test, weight="weight" if seed < 5 else None)
    scored = model.predict(test).df()
    y, predicted, p = test.label, scored.prediction, scored.filter(like="probability").to_numpy()
    w = {"sample_weight": test.weight / test.weight.mean() if seed < 5 else None}

    assert ours.accuracy == close(metrics.accuracy_score(y, predicted, **w))
    assert ours.balanced_accuracy == close(metrics.balanced_accuracy_score(y, predicted, **w))
    assert ours.kappa == close(metrics.cohen_kappa_score(y, predicted, **w))
    assert ours.log_loss == close(metrics.log_loss(y, p, **w))
    assert ours.brier == close(metrics.brier_score_loss(y, p, **w))
    assert ours.auc == close(metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr", **w))
    assert ours.f1 == close(metrics.f1_score(y, predicted, average="binary" if classes == 2 else "macro", **w))
    assert ours.confusion.to_numpy() == close(metrics.confusion_matrix(y, predicted, **w))
    theirs = metrics.precision_recall_fscore_support(y, predicted, zero_division=0, **w)
    assert close(np.array(theirs)) == ours.per_class[["precision", "recall", "f1", "support"]].to_numpy().T

    last = model.evaluate(test, weight="weight" if seed < 5 else None, positive=classes - 1)
    hit, score = y == classes - 1, p[:, -1]
    fpr, tpr, thresholds = metrics.roc_curve(hit, score, drop_intermediate=False, **w)
    assert close(np.array([fpr, tpr, thresholds])) == last.roc[["fpr", "tpr", "threshold"]].to_numpy().T
    assert last.ks == close(np.abs(tpr - fpr).max())
    assert last.average_precision == close(metrics.average_precision_score(hit, score, **w))
    precision, recall, _ = metrics.precision_recall_curve(hit, score, **w)
    assert (
        close(np.array([precision, recall])[:, -2::-1]) == last.precision_recall[["precision", "recall"]].to_numpy().T
    )
    if seed >= 5:
        observed, mean = calibration_curve(hit, score, n_bins=10)
        assert close(np.array([observed, mean])) == last.calibration[["observed", "predicted"]].to_numpy().T


def test_lift_shares_tied_rows_among_deciles():
    table = pd.DataFrame({"x": [0] * 75 + [1] * 25, "y": [0] * 70 + [1] * 25 + [0] * 5})
    quality = sqlsplit.CART(prune=None).fit(table, "y").evaluate(table)
    assert quality.lift.rate.tolist() == close([0.8, 0.8, (0.8 + 1 / 15) / 2] + [1 / 15] * 7)
    assert (quality.lift.lift[0], quality.lift.captured[9]) == close((3.2, 1))
    assert (quality.baseline_accuracy, quality.positive) == (0.75, 1)
    assert "positive class 1" in str(quality)


def test_a_cutoff_and_a_label_that_training_never_saw():
    table = planted(0, 400).astype({"label": str})
    model = sqlsplit.CART().fit(table, "label")
    assert model.evaluate(table, cutoff=0).recall == 1
    quality = model.evaluate(table.assign(label=np.where(table.index < 100, "new", table.label)))
    assert quality.confusion.sum(axis=1)["new"] == 100
    assert quality.accuracy == close(model.evaluate(table[100:]).accuracy * 0.75)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
def test_tied_scores_are_pooled(order):
    table = pd.DataFrame({"actual": [0, 1, 1], "score": [0.5, 0.9, 0.5]}).iloc[order]
    assert sqlsplit.auc(table, "actual", "score") == 0.75
    assert sqlsplit.roc(table, "actual", "score")[["fpr", "tpr"]].to_numpy().tolist() == [[0, 0], [0, 0.5], [1, 1]]


def test_auc_of_one_class_is_undefined_and_never_averaged_in(caplog):
    assert math.isnan(sqlsplit.auc(pd.DataFrame({"actual": [1, 1, 1], "score": [0.1, 0.2, 0.3]}), "actual", "score"))
    assert "undefined" in caplog.text
    table = messy(0)
    quality = sqlsplit.CART().fit(table, "label").evaluate(table[table.label > 0])
    assert math.isnan(quality.per_class.auc[0])
    assert quality.auc == close(quality.per_class.auc[1:].mean())


@pytest.mark.parametrize("rows", [3_000, 300_000])
def test_curves_are_thinned_and_auc_is_not(rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"score": random.normal(size=rows).round(5), "w": random.random(rows)})
    table["y"] = np.where(table.score + random.normal(size=rows) > 1, "bad", "good")
    for weight in (None, "w"):
        expected = metrics.roc_auc_score(table.y == "bad", table.score, sample_weight=weight and table.w)
        assert sqlsplit.auc(table, "y", "score", positive="bad", weight=weight) == close(expected)
    curve = sqlsplit.roc(table, "y", "score", positive="bad", weight="w")
    assert 500 < len(curve) <= 1002
    assert curve[["fpr", "tpr"]].iloc[[0, -1]].to_numpy() == close(np.array([[0, 0], [1, 1]]))
    assert metrics.auc(curve.fpr, curve.tpr) == pytest.approx(expected, abs=5e-4)


def test_drift():
    before, after = (pd.DataFrame({"x": [0] * n + [1] * (100 - n)}) for n in (50, 80))
    model = sqlsplit.CART().fit(before.assign(y=before.x), "y")
    assert model.drift(before, after).psi == close(0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5))
    assert model.drift(before, before).psi == 0


@pytest.mark.parametrize("tied", [0, 30, 3_000])
def test_auc_is_exact_with_few_ties_or_many(tied):
    random = np.random.default_rng(tied)
    score = random.normal(size=4_000)
    score[:tied] = score[:tied].round()
    score[-9:] = [math.inf] * 3 + [-math.inf] * 3 + [math.nan, 0.0, -0.0]
    table = pd.DataFrame({"score": score, "y": random.random(4_000) < 0.3, "copies": random.integers(0, 4, 4_000)})
    hits, others = (table[table.y == side].dropna() for side in (True, False))
    high, low = hits.score.to_numpy()[:, None], others.score.to_numpy()
    wins = (high > low) + (high == low) / 2
    assert sqlsplit.auc(table, "y", "score") == wins.mean()
    counted = np.average(wins, weights=np.outer(hits.copies, others.copies))
    assert sqlsplit.auc(table, "y", "score", frequency="copies") == close(counted)


def test_auc_is_undefined_where_a_class_has_no_scores():
    for scores in ([0.1, None], [None, 0.1], [math.nan, math.nan]):
        assert math.isnan(sqlsplit.auc(pd.DataFrame({"actual": [0, 1], "score": scores}), "actual", "score"))
