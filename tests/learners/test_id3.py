import pandas as pd

from sqlsplit import ID3
from tests import reference


def test_the_five_leaf_tree():
    model = ID3().fit(reference.BUYERS, "buyer")
    assert dict(zip(model.rules().rule, model.rules().prediction, strict=True)) == {
        "age = 31..40": True,
        "age = <=30 and student = No": False,
        "age = <=30 and student = Yes": True,
        "age = >=41 and credit = Excellent": False,
        "age = >=41 and credit = Intermediate": True,
    }
    assert set(model.rules().confidence) == {1}
    assert (model.n_leaves, model.n_splits, model.depth) == (5, 3, 2)


def test_missing_values_get_a_branch_of_their_own():
    table = pd.DataFrame({"x": [1, 2, None], "kind": ["p", "q", None], "y": list("abc")})
    for feature in ("x", "kind"):
        model = ID3().fit(table, "y", features=[feature])
        assert (model.n_splits, list(model.predict(table).df().prediction)) == (1, list("abc"))
