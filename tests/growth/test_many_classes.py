"""The sparse search, which very many classes get, against the dense one, which the oracles check."""

import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.growth.binning import sizes


def table(seed, rows=300, classes=5):
    random = np.random.default_rng(seed)
    found = pd.DataFrame({"a": random.normal(size=rows), "b": random.integers(0, 12, rows).astype(float)})
    found["c"], found["w"] = random.choice(list("pqrstuv"), rows), random.uniform(0.2, 3, rows)
    signal = found.a + found.b / 4 + found.c.map(ord) % 3 + random.normal(size=rows)
    found["y"] = "k" + pd.qcut(signal, classes, labels=False).astype(str)
    return found.assign(b=found.b.mask(random.random(rows) < 0.2), c=found.c.mask(random.random(rows) < 0.1))


def both_ways(monkeypatch, work):
    monkeypatch.setattr(sizes, "MANY_CLASSES", 2)
    sparse = work()
    monkeypatch.setattr(sizes, "sparse_pays", lambda *_: False)
    return work(), sparse


@pytest.mark.parametrize(
    ("learner", "weight"),
    [
        (sqlsplit.CART(prune=None, max_depth=4), None),
        (sqlsplit.CART(prune=None, max_depth=3, criterion="gain_ratio", min_samples_leaf=9, max_bins=8), "w"),
        (sqlsplit.CART(max_depth=3), None),
        (sqlsplit.ID3(max_depth=2), "w"),
        (sqlsplit.C45(max_depth=3), None),
        (sqlsplit.C50(max_depth=2), None),
        (sqlsplit.RandomForest(n_trees=2, max_depth=3, out_of_bag=False), None),
    ],
    ids=repr,
)
def test_trees_are_the_same(monkeypatch, learner, weight):
    rows = table(len(repr(learner)))
    dense, sparse = both_ways(monkeypatch, lambda: learner.fit(rows, "y", features=list("abc"), weight=weight))
    assert dense.n_splits
    assert sparse.to_text(None) == dense.to_text(None)
    pd.testing.assert_frame_equal(sparse.predict(rows).df(), dense.predict(rows).df())


@pytest.mark.parametrize("by", ["adjusted_gain", "chi2"])
def test_rankings_are_the_same(monkeypatch, by):
    pd.testing.assert_frame_equal(*both_ways(monkeypatch, lambda: sqlsplit.rank(table(1), "y", by=by, weight="w")))


def test_the_most_classes_allowed():
    rows = pd.DataFrame({"x": np.arange(2_000) // 2 + 0.5}).assign(y=lambda t: "k" + t.x.astype(str))
    model = sqlsplit.CART(prune=None, criterion="entropy", max_depth=2).fit(rows, "y")
    assert model.rules()["rows"].tolist() == [500] * 4
