"""The overfitting curve: training and held-out error as a tree is allowed to grow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Unpack

from sqlsplit import checks
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.learners.base import Learner
from sqlsplit.selection.trials import grid_values, run_trials
from sqlsplit.selection.validation import Plan
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_DEFAULTS: dict[str, list[Any]] = {
    "max_depth": [*range(1, 11), 12, 14, 16],
    "n_splits": [1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 300, 500, 1000],
    "min_samples_leaf": [500, 200, 100, 50, 20, 10, 5, 2, 1],
    "ccp_alpha": [1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 0.0],
    "confidence": [0.0001, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5],
}


def overfitting_curve(
    learner: Learner,
    source: object,
    target: str,
    *,
    by: str = "max_depth",
    values: Iterable[Any] | None = None,
    folds: int | str = 5,
    holdout: float | None = None,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> pd.DataFrame:
    """Errors against max_depth, n_splits, min_samples_leaf, or a pruning strength: ccp_alpha or confidence.

    An error is the share of wrong classes, or for numbers the RMSE.
    Other pruning is switched off, as it would hide what the curve is there to show.
    """
    plan = Plan(folds, holdout, seed)
    with plan.open([learner], source, target, options) as dataset:
        return curve_of(learner, dataset, plan.cautious(dataset), by, values)


def curve_of(
    learner: Learner, dataset: Dataset, plan: Plan, by: str, values: Iterable[Any] | None = None
) -> pd.DataFrame:
    own = {field.name for field in fields(learner)}
    checks.one_of("by", by, [name for name in _DEFAULTS if name in own | {"n_splits"}])
    steps = _DEFAULTS[by] if values is None else grid_values(by, values)
    pruning: dict[str, Any] = {"prune": "error" if by == "confidence" else None, "ccp_alpha": None}
    learner = replace(learner, **{name: value for name, value in pruning.items() if name in own})
    if by == "n_splits":
        for step in steps:
            checks.whole("n_splits", step, 1)
    changes: list[dict[str, Any]] = [{"max_leaf_nodes": step + 1} if by == "n_splits" else {by: step} for step in steps]
    with plan.divide(dataset) as folds:
        trials = run_trials([replace(learner, **change) for change in changes], dataset, folds, "error")
    records = [
        (step, trial.mean_sizes()[0], trial.train_error(), *trial.held_out("error"), trial.held_out("brier")[0])
        for step, trial in zip(steps, trials, strict=True)
    ]
    table = frame(records, [by, "n_leaves", "train_error", "test_error", "standard_error", "test_brier"])
    return table.drop(columns="test_brier") if dataset.is_regression else table
