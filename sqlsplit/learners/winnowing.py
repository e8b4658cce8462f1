"""C5.0's winnowing: drops the features that do not help on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import Fold, hold_out
from sqlsplit.data.profile import Field
from sqlsplit.errors import listing
from sqlsplit.evaluation.measuring import figures_by
from sqlsplit.evaluation.scored import Scored
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.sql import commas


def winnow(learn: Callable[[Dataset], Ensemble], dataset: Dataset) -> Dataset:
    """Grow a tree on half of the rows, and keep the features whose loss raises its error on the other half."""
    with hold_out(dataset, 0.5, seed=0) as folds:
        fields = _needed(learn, folds[0]) if folds else dataset.fields
    if (dropped := [field.feature.name for field in dataset.fields if field not in fields]) and not dataset.is_part:
        dataset.notice(f"Winnowing dropped {listing(dropped, most=50)}.")
    return replace(dataset, fields=fields)


def _needed(learn: Callable[[Dataset], Ensemble], half: Fold) -> tuple[Field, ...]:
    """All the features stay if a new tree on the chosen ones alone is worse by more than a standard error."""
    tree, every = learn(half.train), half.train.fields
    whole, *without = _errors([(tree, half.test), *((tree, _hiding(half.test, index)) for index in tree.tested)])
    noise = math.sqrt(whole * (1 - whole) / half.test.totals.rows)
    fields = tuple(every[i] for i, error in zip(tree.tested, without, strict=True) if error > whole + noise / 2)
    if not fields or _errors([(learn(replace(half.train, fields=fields)), half.test)])[0] > whole + noise:
        return every
    return fields


def _hiding(dataset: Dataset, hidden: int) -> Dataset:
    """The rows with one feature missing."""
    columns = [
        f"NULLIF({field.alias}, {field.alias}) AS {field.alias}" if index == hidden else field.alias
        for index, field in enumerate(dataset.fields)
    ]
    return replace(dataset, rows=f"SELECT label, weight, copies, {commas(columns)} FROM ({dataset.rows}) AS shown")


def _errors(trials: list[tuple[Ensemble, Dataset]]) -> list[float]:
    scored = Scored(trials[0][1].backend, trials[0][1].target)
    for part, (model, rows) in enumerate(trials):
        scored.add(part, model, rows)
    found = figures_by(scored, scored.target.categories, None, "part", ranked=False)
    return [found[part].error for part in range(len(trials))]
