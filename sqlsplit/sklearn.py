"""The learners as scikit-learn estimators, for pipelines and searches. Nothing else in the package imports this."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sqlsplit.api.learners import Learner
from sqlsplit.errors import ParameterError
from sqlsplit.sql import commas

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        _check_sample_weight,
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError("sqlsplit.sklearn needs scikit-learn 1.6 or later: pip install 'sqlsplit[sklearn]'") from error

_NESTED = "learner__"
_OWN = "sqlsplit_"  # The prefix of the columns that are added to the user's.


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = fields(self.learner) if deep and isinstance(self.learner, Learner) else ()
        return {"learner": self.learner} | {_NESTED + each.name: getattr(self.learner, each.name) for each in nested}

    def set_params(self, **params: Any) -> Self:
        """A learner cannot change, so `learner__max_depth` and the like replace it with a changed copy."""
        nested = {name.removeprefix(_NESTED): params.pop(name) for name in list(params) if name.startswith(_NESTED)}
        super().set_params(**params)
        if nested:
            self.learner = replace(self.learner, **nested)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, rows: pd.DataFrame, y: Any, sample_weight: Any, task: str) -> Self:
        if not isinstance(self.learner, Learner):
            raise ParameterError(f"learner must be a learner such as sqlsplit.CART(), not {self.learner!r}.")
        check_consistent_length(rows, y)
        categorical = [
            str(name)
            for name, kind in rows.dtypes.items()
            if isinstance(kind, pd.CategoricalDtype) and not kind.ordered
        ]
        target = f"{_OWN}target" if "target" in rows.columns.str.lower() else "target"
        rows[target], weight = y, None
        if sample_weight is not None:
            rows[weight := f"{_OWN}weight"] = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        self.model_ = self.learner.fit(rows, target, task=task, weight=weight, categorical=categorical)
        return self

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A new frame, whose columns have the names that they had in training, or else x0, x1, ..."""
        rows = X if isinstance(X, pd.DataFrame) else check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        return pd.DataFrame(rows).set_axis(names, axis="columns").reset_index(drop=True)

    def _labels(self, y: Any, dtype: type | None) -> Any:
        return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")

    def _scores(self, X: Any) -> pd.DataFrame:
        """The prediction and then any probabilities, in the order of the rows."""
        check_is_fitted(self)
        rows = self._frame(X, reset=False)
        rows[f"{_OWN}order"] = range(len(rows))
        scored = self.model_.predict(rows, prefix=_OWN)
        added = commas(f"#{place + 1}" for place in range(rows.shape[1], len(scored.columns)))
        return pd.DataFrame(scored.order(f"{_OWN}order").project(added).df())


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts classes with a learner, such as `sqlsplit.CART()`. After `fit`, `model_` is the sqlsplit model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, y = self._frame(X, reset=True), self._labels(y, None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return self._fit(rows, y, sample_weight, "classification")

    def predict(self, X: Any) -> Any:
        predicted = self._scores(X).iloc[:, 0]
        return self.classes_[pd.Index(self.classes_).get_indexer(pd.Index(predicted))]

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`. The model lacks a class whose rows all weighed zero."""
        known = self._scores(X).iloc[:, 1:].set_axis(self.model_.classes, axis="columns")
        return known.reindex(columns=self.classes_, fill_value=0).to_numpy(float, copy=True)


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts numbers with a learner, such as `sqlsplit.CART()`. After `fit`, `model_` is the sqlsplit model."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(self._frame(X, reset=True), self._labels(y, float), sample_weight, "regression")

    def predict(self, X: Any) -> Any:
        return self._scores(X).iloc[:, 0].to_numpy(float, copy=True)
