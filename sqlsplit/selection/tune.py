"""Chooses a configuration by parsimony: the smallest model that is good enough."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import groupby, islice, product
from typing import TYPE_CHECKING, Any

from sqlsplit import checks
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import DataError, ParameterError, suggest
from sqlsplit.evaluation.figures import METRICS, chosen_metric
from sqlsplit.learners.base import Learner
from sqlsplit.selection.trials import Trial, grid_values, run_trials
from sqlsplit.selection.validation import Plan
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
    by_learner, varied = _expand(learners, grid)
    with plan.divide(dataset) as folds:
        results = iter(run_trials([each for own in by_learner for each in own], dataset, folds, metric))
    trials = []
    for own in (list(islice(results, len(configurations))) for configurations in by_learner):
        # Past the size at which a tree stops by itself, the default limits all give the same trees.
        trials += own if grid else [next(same) for _, same in groupby(own, lambda t: (t.sizes, t.held_out(metric)))]
    chosen = _choose(trials, metric, required)

    shown = list(dict.fromkeys(["rmse" if dataset.is_regression else "error", metric]))
    records = [
        (
            repr(trial.learner),
            *(getattr(trial.learner, name, None) for name in varied),
            *trial.mean_sizes(),
            trial.train_error(),
            *(trial.held_out(name)[0] for name in shown),
            trial.held_out(metric)[1],
            trial is chosen,
        )
        for trial in trials
    ]
    figures = ["n_leaves", "n_splits", "depth", "train_error", *shown, "standard_error"]
    return chosen.learner, frame(records, ["learner", *varied, *figures, "chosen"])


def _expand(learners: list[Learner], grid: Grid | None) -> tuple[list[list[Learner]], list[str]]:
    """Each learner's configurations, and the names of the parameters that vary."""
    if not learners:
        raise ParameterError("tune needs at least one learner, such as sqlsplit.CART().")
    if grid is not None and not isinstance(grid, Mapping):
        raise ParameterError("grid must be a dict of lists, such as {'max_depth': [2, 4, 8]}.")
    given = {name: grid_values(name, values) for name, values in (grid or {}).items()}
    configurations = []
    known: set[str] = set()
    varied: Grid = {}
    for learner in learners:
        own = {field.name for field in fields(learner)}
        chosen = learner._default_grid() if grid is None else {name: given[name] for name in given if name in own}
        settings = (dict(zip(chosen, values, strict=True)) for values in product(*chosen.values()))
        configurations.append([replace(learner, **setting) for setting in settings])
        known, varied = known | own, {**varied, **chosen}
    for name in given.keys() - known:
        raise ParameterError(f"None of the learners has the parameter {name!r}. {suggest(str(name), sorted(known))}")
    return configurations, list(varied)


def _choose(trials: list[Trial], metric: str, required: float | None) -> Trial:
    sign = METRICS[metric]
    judged = [(sign * value, trial) for trial in trials if not math.isnan(value := trial.held_out(metric)[0])]
    if not judged:
        raise DataError(f"{metric} is undefined in every fold, as the target does not vary in any. Use fewer folds.")
    _, best = max(judged, key=lambda pair: pair[0])
    value, error = best.held_out(metric)
    enough = sign * value - error if required is None else sign * required
    if good := [(merit, trial) for merit, trial in judged if merit >= enough - 1e-12 * abs(enough)]:
        return min(good, key=lambda pair: (pair[1].mean_sizes()[0], -float(f"{pair[0]:.12g}")))[1]
    raise DataError(
        f"No configuration reaches the required {metric} of {required:g}. The best is {value:.4g}, by {best.learner}. "
        "Require less, or widen the grid."
    )
