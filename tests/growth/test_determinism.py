"""The same rows give the same model."""

import duckdb
import numpy as np
import pytest

from sqlsplit import C45, C50, CART, ID3, RandomForest
from tests.synthetic import messy, shape

LEARNERS = [
    CART(),
    CART(prune="cost_complexity", max_depth=4),
    CART(prune=None, max_depth=5, max_bins=16, min_samples_leaf=4),
    ID3(max_depth=3),
    C45(max_depth=4),
    C50(max_depth=3, rules=True),
    RandomForest(n_trees=4, max_depth=4, out_of_bag=False),
]


def fit(learner, table, threads, **options):
    with duckdb.connect(config={"threads": threads}) as con:
        return shape(learner.fit(table, "label", con=con, **options))


@pytest.mark.parametrize("learner", [*LEARNERS, C50(max_depth=3, trials=3)], ids=repr)
def test_row_order_threads_and_weight_scale_change_nothing(learner):
    table = messy(1, rows=500)
    shuffled = table.sample(frac=1, random_state=0).assign(weight=lambda t: t.weight * 0.222222)
    assert fit(learner, shuffled, 2, weight="weight") == fit(learner, table, 1, weight="weight")


@pytest.mark.parametrize("max_bins", [None, 255])
def test_large_tables_on_two_threads(max_bins):
    table = messy(2, rows=300_000)
    learner = CART(prune=None, max_depth=4, max_bins=max_bins)
    shuffled = table.sample(frac=1, random_state=0)
    assert fit(learner, shuffled, 2, weight="weight") == fit(learner, table, 1, weight="weight")


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_a_frequency_acts_as_copies(learner):
    table = messy(3, rows=100).drop(columns="weight")
    table["n"] = np.random.default_rng(0).integers(0, 5, len(table))
    copied = table.loc[table.index.repeat(table.n)].drop(columns="n")
    assert fit(learner, table, 2, frequency="n") == fit(learner, copied, 2)


@pytest.mark.parametrize("learner", [CART(prune=None), ID3(), C45()], ids=repr)
def test_equal_weights_and_equal_columns(learner):
    table = messy(4).assign(weight=0.222222)
    twinned = table.assign(twin=table.smooth)
    assert fit(learner, twinned, 2, weight="weight") == fit(learner, table, 2, exclude="weight")
