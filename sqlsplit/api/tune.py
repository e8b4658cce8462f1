"""Chooses a configuration, and fits it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

from sqlsplit.api.model import Model
from sqlsplit.data.options import DataOptions
from sqlsplit.learners.base import Learner
from sqlsplit.selection.tune import Grid, choose_learner
from sqlsplit.selection.validation import Plan
from sqlsplit.views.console import for_console

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Tuning:
    model: Model
    """The chosen learner, fitted on all the rows."""
    learner: Learner
    results: pd.DataFrame
    """One row for each configuration, with means over the folds."""

    def __repr__(self) -> str:
        table = self.results.to_string(index=False, max_rows=40, float_format="{:.4g}".format)
        return for_console(f"Chosen: {self.learner}\n\n{table}")


def tune(
    learners: Learner | Iterable[Learner],
    source: object,
    target: str,
    *,
    grid: Grid | None = None,
    metric: str | None = None,
    required: float | None = None,
    folds: int | str = 5,
    holdout: float | None = None,
    seed: int = 0,
    positive: object = None,
    **options: Unpack[DataOptions],
) -> Tuning:
    """Pick the smallest model within one standard error of the best, or the smallest that reaches `required`.

    `grid` lists values for parameters; each applies to the learners that have it. By default, sizes are tried.
    The `metric` is by default `brier` for classes, `rmse` for numbers, and `deviance` with an exposure.
    """
    plan = Plan(folds, holdout, seed)
    learners = list(learners) if isinstance(learners, Iterable) and not isinstance(learners, str) else [learners]
    with plan.open(learners, source, target, options, positive) as dataset:
        learner, results = choose_learner(learners, dataset, plan.cautious(dataset), grid, metric, required)
        fit = learner._fit(dataset)
    return Tuning(Model(fit.ensemble, fit.out_of_bag), learner, results)
