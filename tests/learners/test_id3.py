import pandas as pd

from sqlsplit import ID3
from tests import reference


def test_the_five_leaf_tree():
    model = ID3().fit(reference.BUYERS, "buyer")
    assert [(node.depth, node.condition) for node in model.nodes().itertuples()][1:] == [
        (1, "age = 31..40"),
        (1, "age = <=30"),
        (2, "student = No"),
        (2, "student = Yes"),
        (1, "age = >=41"),
        (2, "credit = Excellent"),
        (2, "credit = Intermediate"),
    ]
    assert model.rules().prediction.tolist() == [True, False, True, False, True]
    assert set(model.rules().confidence) == {1}
    assert (model.n_leaves, model.n_splits, model.depth) == (5, 3, 2)


def test_missing_values_get_a_branch_of_their_own():
    table = pd.DataFrame({"x": [1, 2, None], "kind": ["p", "q", None], "y": list("abc")})
    for feature in ("x", "kind"):
        model = ID3().fit(table, "y", features=[feature])
        assert (model.n_splits, list(model.predict(table).df().prediction)) == (1, list("abc"))
