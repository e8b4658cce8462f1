"""At every node, no split scores better than the one that was chosen."""

import io

import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.backends.duckdb.backend import DuckDB
from sqlsplit.growth.binning import sizes
from sqlsplit.growth.histogram import codes
from tests.growth.oracle import assert_no_split_is_better, binary_splits, id3_splits
from tests.synthetic import messy, shape

FEATURES = ["smooth", "coarse", "skewed", "count", "kind"]


def check(seed, learner, splits, **parameters):
    random = np.random.default_rng(seed)
    table = messy(seed, rows=90, classes=int(random.choice([2, 2, 3, 5])), categories=4)
    criterion = ["gini", "entropy", "gain_ratio"][seed % 3]
    min_leaf, weighted = int(random.choice([1, 1, 4, 9])), bool(seed % 2)
    model = learner(criterion=criterion, min_samples_leaf=min_leaf, max_depth=3, **parameters).fit(
        table, "label", features=FEATURES, weight="weight" if weighted else None
    )
    assert_no_split_is_better(model, table, splits, criterion, min_leaf, 3, weighted)


@pytest.mark.parametrize("seed", range(9))
def test_cart_on_raw_values(seed):
    check(seed, sqlsplit.CART, binary_splits, prune=None)


@pytest.mark.parametrize("seed", range(100, 118))
def test_cart_on_refined_bins(seed, forced_bins):
    with sqlsplit.show_sql(log := io.StringIO()):
        check(seed, sqlsplit.CART, binary_splits, prune=None)
    assert "contenders" in log.getvalue()


@pytest.mark.parametrize("seed", range(200, 206))
def test_id3_on_raw_values(seed):
    check(seed, sqlsplit.ID3, id3_splits)


@pytest.mark.parametrize("seed", range(300, 309))
def test_id3_on_refined_bins(seed, forced_bins):
    check(seed, sqlsplit.ID3, id3_splits)


@pytest.mark.parametrize(
    "learner", [sqlsplit.CART(prune=None, max_depth=7), sqlsplit.CART(), sqlsplit.ID3(max_depth=5)]
)
@pytest.mark.parametrize("classes", [2, 4])
def test_bins_and_batches_change_nothing(learner, classes, monkeypatch):
    table = messy(classes, rows=2500, classes=classes, categories=12)
    plain = shape(learner.fit(table, "label", weight="weight"))
    monkeypatch.setattr(sizes, "BINS_PAY_FROM", 0)
    monkeypatch.setattr(sizes, "SEARCH_BINS", 16)
    assert shape(learner.fit(table, "label", weight="weight")) == plain
    monkeypatch.setattr(codes, "ROWS_PER_COUNT", 0.01)  # Narrow codes are then tallied together.
    assert shape(learner.fit(table, "label", weight="weight")) == plain
    monkeypatch.setattr(DuckDB, "memory", 500_000)
    assert shape(learner.fit(table, "label", weight="weight")) == plain


@pytest.mark.parametrize("binned", [False, True], ids=["raw", "binned"])
def test_codes_in_many_words(binned, request):
    """So many features fill several banks of words, and each in turn holds the label."""
    if binned:
        request.getfixturevalue("forced_bins")
    random = np.random.default_rng(0)
    table = pd.DataFrame({f"f{place}": random.integers(0, 4, 60) for place in range(110)})
    table = table.astype(dict.fromkeys(list(table)[::2], str))
    table["label"] = (table.f109 > 1) * 2 + np.where(table.f109 > 1, table.f54.isin(["0", "2"]), table.f3 > 0)
    with sqlsplit.show_sql(log := io.StringIO()):
        model = sqlsplit.CART(prune=None, max_depth=2).fit(table, "label")
    assert ("word5" if binned else "word2") in log.getvalue()
    assert set(model.nodes().feature.dropna()) == {"f109", "f54", "f3"}
    assert_no_split_is_better(model, table, binary_splits, "gini", 1, 2, weighted=False)


def test_ordering_many_categories_is_optimal_for_two_classes():
    table = messy(7, rows=200, classes=2, categories=11)
    model = sqlsplit.CART(prune=None, max_depth=1).fit(table, "label", features=["kind"])
    assert_no_split_is_better(model, table, binary_splits, "gini", 1, 1, weighted=False)
