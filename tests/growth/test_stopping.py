"""How far a tree grows."""

import inspect
import sys
from itertools import product

import pandas as pd
import pytest

import sqlsplit
from sqlsplit import CART


def hidden_pair(common, rare):
    """Where `corner` holds, the label depends on `a` and `b` only together. Those rows have the frequency `rare`."""
    rows = [(True, a, b, label, rare * (9 if label == a ^ b else 1)) for a, b, label in product((0, 1), repeat=3)]
    rows += [(False, a, b, label, common * (1 + 3 * label)) for a, b, label in product((0, 1), repeat=3)]
    return pd.DataFrame(rows, columns=["corner", "a", "b", "label", "n"])


@pytest.mark.parametrize(
    ("common", "rare", "is_found"),
    [(2_500, 10, True), (250_000, 10_000, True), (250_000, 1_000, False)],
    ids=["a small part of a table", "a large part of a huge table", "a small part of a huge table"],
)
def test_growth_looks_past_a_weak_split(common, rare, is_found):
    tested = set(CART().fit(hidden_pair(common, rare), "label", frequency="n").nodes().feature.dropna())
    assert tested == ({"corner", "a", "b"} if is_found else {"corner"})


def test_a_tree_may_be_deeper_than_the_stack(tmp_path):
    table = pd.DataFrame({"x": range(200), "label": [0, 1] * 100}).astype({"x": float})
    learner, limit = CART(prune=None), sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack()) + 150)
    try:
        learner.fit(table, "label", features=["x"]).save(tmp_path / "deep.json")
        model = sqlsplit.load(tmp_path / "deep.json")
        depth, accuracy = model.nodes().depth.max(), model.evaluate(table).accuracy
    finally:
        sys.setrecursionlimit(limit)
    assert (depth, accuracy) == (199, 1)
