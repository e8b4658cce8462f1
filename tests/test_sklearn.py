import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import sqlsplit
from sqlsplit.sklearn import Classifier, Regressor

SHALLOW = sqlsplit.CART(max_depth=2, prune=None)


def expected_failures(estimator):
    reason = "Probabilities are smoothed by the number of rows, and a weight adds no rows."
    return {"check_sample_weight_equivalence_on_dense_data": reason} if isinstance(estimator, Classifier) else {}


@parametrize_with_checks(
    [Classifier(SHALLOW), Regressor(SHALLOW)], expected_failed_checks=expected_failures, xfail_strict=True
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_weighted_trees_are_scikit_learns_own():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(200, 3)).astype("float32"), random.exponential(size=200)
    number = X[:, 0] + X[:, 1] ** 2 + random.normal(size=200)
    label = np.array([10, 9, -1])[np.digitize(number, [0, 2])]
    ours = Classifier(sqlsplit.CART(max_depth=2, prune=None, criterion="gini")).fit(X, label, weights)
    theirs = DecisionTreeClassifier(max_depth=2).fit(X, label, weights)
    assert list(ours.predict(X)) == list(theirs.predict(X))
    # Ours are smoothed, which shows only in the smallest leaves.
    assert np.median(abs(ours.predict_proba(X) - theirs.predict_proba(X)), axis=0).max() < 0.005
    ours, theirs = (each.fit(X, number, weights) for each in (Regressor(SHALLOW), DecisionTreeRegressor(max_depth=2)))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


def test_a_search_over_a_frame_with_text_and_missing_values():
    rows = {"target": ["a", "b", None] * 20, "prediction": [1.0, np.nan] * 30}
    X = pd.DataFrame(rows, index=pd.Index(range(60, 0, -1), name="id"))
    y, before = (X.target.isna() & X.prediction.isna()).map({True: "yes", False: "no"}), X.copy()
    grid = {"classifier__learner__max_depth": [1, 2]}
    search = GridSearchCV(make_pipeline(Classifier(sqlsplit.CART(prune=None))), grid, cv=2).fit(X, y)
    assert search.best_estimator_[0].learner == SHALLOW
    assert list(search.predict(X)) == list(y)
    assert list(search.predict(pd.DataFrame({"target": [np.nan], "prediction": [None]}))) == ["yes"]
    pd.testing.assert_frame_equal(X, before)


def test_a_category_column_of_numbers_has_no_order():
    X = pd.DataFrame({"shop": pd.Categorical([1, 2, 3] * 5)})
    y = X.shop == 2
    assert Classifier(SHALLOW).set_params(learner__max_depth=1).fit(X, y).score(X, y) == 1


def test_mistakes_are_named():
    with pytest.raises(sqlsplit.SqlsplitError, match="Did you mean 'max_depth'"):
        Classifier(SHALLOW).set_params(learner__max_dept=1)
    with pytest.raises(sqlsplit.SqlsplitError, match=r"such as sqlsplit\.CART\(\)"):
        Classifier(sqlsplit.CART).fit([[0], [1]], [0, 1])


def test_scikit_learn_is_imported_on_first_use():
    script = "import sys, sqlsplit; assert 'sklearn' not in sys.modules; sqlsplit.sklearn.Regressor"
    subprocess.run([sys.executable, "-c", script], check=True)
