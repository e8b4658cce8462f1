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


@pytest.mark.parametrize("seed", range(100, 112))
def test_cart_on_refined_bins(seed, forced_bins):
    with sqlsplit.show_sql(log := io.StringIO()):
        check(seed, sqlsplit.CART, binary_splits, prune=None)
    assert "contenders" in log.getvalue()


@pytest.mark.parametrize("seed", range(200, 206))
def test_id3_on_raw_values(seed):
    check(seed, sqlsplit.ID3, id3_splits)


@pytest.mark.parametrize("seed", range(300, 306))
def test_id3_on_refined_bins(seed, forced_bins):
    check(seed, sqlsplit.ID3, id3_splits)


@pytest.mark.parametrize(
    ("learner", "classes"),
    [
        (sqlsplit.CART(prune=None, max_depth=6), 2),
        (sqlsplit.CART(prune=None, max_depth=5), 4),
        (sqlsplit.CART(), 2),
        (sqlsplit.ID3(max_depth=3), 4),
    ],
    ids=repr,
)
def test_bins_and_batches_change_nothing(learner, classes, monkeypatch):
    table = messy(classes, rows=2500, classes=classes, categories=12)
    plain = shape(learner.fit(table, "label", weight="weight"))
    monkeypatch.setattr(sizes, "BINS_PAY_FROM", 0)
    monkeypatch.setattr(sizes, "SEARCH_BINS", 16)
    assert shape(learner.fit(table, "label", weight="weight")) == plain
    monkeypatch.setattr(sizes, "FEW_RECORDS", 0)
    monkeypatch.setattr(codes, "ROWS_PER_COUNT", 0.01)  # Narrow codes are then tallied together.
    monkeypatch.setattr(codes, "_CACHE_BYTES", 20_000)  # The deeper levels then count from a copy.
    assert shape(learner.fit(table, "label", weight="weight")) == plain
    monkeypatch.setattr(DuckDB, "memory", 500_000)
    assert shape(learner.fit(table, "label", weight="weight")) == plain


@pytest.mark.parametrize("binned", [False, True], ids=["raw", "binned"])
def test_codes_in_many_words(binned, request):
    """So many features fill several banks of words, and each level of the planted tree tests more than one bank."""
    if binned:
        request.getfixturevalue("forced_bins")
    cells, tested = np.random.default_rng(0).integers(0, 4, (300, 180)), np.array([1, 2, 90, 89, 5, 60, 179])
    node = np.zeros(300, int)
    for _ in range(3):
        node = 2 * node + 1 + (cells[range(300), tested[node]] > 1)
    table = pd.DataFrame(np.c_[cells, node - 7], columns=[*(f"f{place}" for place in range(180)), "label"])
    table = table.astype(dict.fromkeys(list(table)[:-1:2], str)).copy()
    with sqlsplit.show_sql(log := io.StringIO()):
        model = sqlsplit.CART(prune=None, max_depth=3).fit(table, "label")
    assert "word4" in log.getvalue()
    assert set(model.nodes().feature.dropna()) == {f"f{place}" for place in tested}
    assert_no_split_is_better(model, table, binary_splits, "gini", 1, 3, weighted=False)


def test_ordering_many_categories_is_optimal_for_two_classes():
    table = messy(7, rows=200, classes=2, categories=11)
    model = sqlsplit.CART(prune=None, max_depth=1).fit(table, "label", features=["kind"])
    assert_no_split_is_better(model, table, binary_splits, "gini", 1, 1, weighted=False)


@pytest.mark.parametrize("seed", [8, 12, 16])
def test_every_subset_of_a_few_categories_is_tried_for_many_classes(seed):
    """With these seeds, no ordering of the categories holds the best subset."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"kind": random.integers(0, 8, 120).astype(str), "label": random.integers(0, 7, 120)})
    model = sqlsplit.CART(prune=None, max_depth=1).fit(table, "label")
    assert_no_split_is_better(model, table, binary_splits, "gini", 1, 1, weighted=False)


@pytest.mark.parametrize(("labels", "least", "threshold"), [("abba", 1, 1.5), ("aabbbb", 2, 2.5), ("aaaabb", 2, 4.5)])
def test_the_lower_of_two_equal_cuts_wins_and_a_leaf_may_have_just_enough_rows(labels, least, threshold):
    table = pd.DataFrame({"x": np.arange(1.0, len(labels) + 1), "label": list(labels)})
    model = sqlsplit.CART(prune=None, max_depth=1, min_samples_leaf=least).fit(table, "label")
    assert model.nodes().condition[1] == f"x <= {threshold}"
