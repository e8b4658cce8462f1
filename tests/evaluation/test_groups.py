"""Cutoffs and figures by group, against scikit-learn and counts by hand."""

import math

import numpy as np
import pytest
from sklearn import metrics

import sqlsplit
from tests.synthetic import planted


@pytest.fixture(scope="module")
def model():
    return sqlsplit.CART(prune=None, max_depth=3).fit(planted(0, 300), "label")


@pytest.fixture(scope="module")
def rows(model):
    table = planted(1, 300).assign(region=np.resize(["b", None, "a"], 300), year=np.repeat([9, 10], 150))
    return model.predict(table.assign(n=np.resize([1, 2, 5, 1], 300))).df()


def test_cutoffs_count_the_rows_that_reach_each(model, rows):
    unscored = rows.drop(columns=["prediction", "probability_True", "probability_False"])
    quality = model.evaluate(unscored, frequency="n")
    assert list(quality.cutoffs) == ["cutoff", "rows", "share", "precision", "recall", "lift"]
    assert len(quality.cutoffs) == rows.probability_True.nunique() > 3
    positives, everyone = rows.n[rows.label].sum(), rows.n.sum()
    for cutoff, *figures in quality.cutoffs.itertuples(index=False):
        reached = rows[rows.probability_True >= cutoff]
        size, hits = reached.n.sum(), reached.n[reached.label].sum()
        expected = [size, size / everyone, hits / size, hits / positives, hits / size / (positives / everyone)]
        assert figures == pytest.approx(expected)
        assert quality.observed(0, size / everyone) == pytest.approx(hits / size)


def test_each_group_is_measured_as_if_it_were_the_whole_table(model, rows):
    options = {"group_by": ["year", "region"], "frequency": "n"}
    areas, figures = sqlsplit.auc(rows, "label", "probability_True", **options), model.evaluate(rows, **options)
    groups = rows.groupby(["year", "region"], dropna=False)
    assert list(areas) == ["year", "region", "auc"]
    assert areas.year.to_list() == figures.year.to_list() == [9, 9, 9, 10, 10, 10]
    assert areas.region.fillna("?").to_list() == figures.region.fillna("?").to_list() == ["a", "b", "?"] * 2
    expected = [metrics.roc_auc_score(g.label, g.probability_True, sample_weight=g.n) for _, g in groups]
    assert areas.auc.to_list() == pytest.approx(expected) == figures.auc.to_list()
    assert figures.accuracy.to_list() == pytest.approx(
        [metrics.accuracy_score(g.label, g.prediction, sample_weight=g.n) for _, g in groups]
    )


def test_a_group_may_be_a_feature_or_have_one_class(model, rows):
    tested = model.importance().feature[0]
    assert model.evaluate(rows.head(20), group_by=tested).rows.sum() == 20
    assert all(map(math.isnan, sqlsplit.auc(rows, "label", "probability_True", group_by="label").auc))
