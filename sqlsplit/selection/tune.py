"""Chooses a configuration by parsimony: the smallest model that is good enough."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import product
from typing import TYPE_CHECKING, Any

from sqlsplit import checks
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import DataError, ParameterError, suggest
from sqlsplit.evaluation.figures import METRICS, chosen_metric
from sqlsplit.learners.base import Learner
from sqlsplit.selection.trials import Trial, run_trials
from sqlsplit.selection.validation import Plan, check_learner
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

Grid = Mapping[str, Iterable[Any]]


def choose_learner(
    learners: list[Learner],
    dataset: Dataset,
    plan: Plan,
    grid: Grid | None,
    metric: str | None,
    required: float | None,
) -> tuple[Learner, pd.DataFrame]:
    """The chosen configuration, and a table of them all."""
    metric = chosen_metric(metric, is_regression=dataset.is_regression, has_exposure=bool(dataset.roles.exposure))
    checks.number("required", required, -1, optional=True)
    configurations, varied = _expand(learners, grid)
    with plan.divide(dataset) as folds:
        trials = run_trials(configurations, dataset, folds, metric)
    chosen = _choose(trials, metric, required)

    shown = list(dict.fromkeys([metric, "rmse" if dataset.is_regression else "error"]))
    records = [
        (
            repr(trial.learner),
            *(getattr(trial.learner, name, None) for name in varied),
            *trial.mean_sizes(),
            trial.train_error(),
            *(trial.held_out(name)[0] for name in reversed(shown)),
            trial.held_out(metric)[1],
            trial is chosen,
        )
        for trial in trials
    ]
    columns = [
        "learner",
        *varied,
        "n_leaves",
        "n_splits",
        "depth",
        "train_error",
        *reversed(shown),
        "standard_error",
        "chosen",
    ]
    return chosen.learner, frame(records, columns)


def _expand(learners: list[Learner], grid: Grid | None) -> tuple[list[Learner], list[str]]:
    """Every configuration, and the names of the parameters that vary."""
    if not learners:
        raise ParameterError("tune needs at least one learner, such as sqlsplit.CART().")
    if grid is not None and not isinstance(grid, Mapping):
        raise ParameterError("grid must be a dict of lists, such as {'max_depth': [2, 4, 8]}.")
    given = {name: _values(name, values) for name, values in (grid or {}).items()}
    configurations = []
    known: set[str] = set()
    varied: Grid = {}
    for learner in learners:
        check_learner(learner)
        own = {field.name for field in fields(learner)}
        chosen = learner._default_grid() if grid is None else {name: given[name] for name in given if name in own}
        configurations += [
            replace(learner, **dict(zip(chosen, values, strict=True))) for values in product(*chosen.values())
        ]
        known, varied = known | own, {**varied, **chosen}
    for name in given.keys() - known:
        raise ParameterError(f"None of the learners has the parameter {name!r}. {suggest(str(name), sorted(known))}")
    return configurations, list(varied)


def _values(name: str, values: object) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else []
    if not listed:
        raise ParameterError(f"The grid needs a list of values for {name!r}, not {values!r}.")
    return listed


def _choose(trials: list[Trial], metric: str, required: float | None) -> Trial:
    sign = METRICS[metric]
    merits = {id(trial): sign * trial.held_out(metric)[0] for trial in trials}
    judged = [trial for trial in trials if not math.isnan(merits[id(trial)])]
    if not judged:
        raise DataError(f"{metric} is undefined in every fold, as the target does not vary in any. Use fewer folds.")
    best = max(judged, key=lambda trial: merits[id(trial)])
    value, error = best.held_out(metric)
    enough = sign * value - error if required is None else sign * required
    if good := [trial for trial in judged if merits[id(trial)] >= enough - 1e-12 * abs(enough)]:
        return min(good, key=lambda trial: (trial.mean_sizes()[0], -float(f"{merits[id(trial)]:.12g}")))
    raise DataError(
        f"No configuration reaches the required {metric} of {required:g}. The best is {value:.4g}, by {best.learner}. "
        "Require less, or widen the grid."
    )
