"""What labelled rows tell about a model, measured for its report."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, cast

from sqlsplit import feedback
from sqlsplit.api.model import Model
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.entities import with_entity
from sqlsplit.data.options import DataOptions, RowOptions, check_names
from sqlsplit.data.target import TASKS
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.of_model import chosen_positive, evaluate
from sqlsplit.learners.base import Learner, open_training
from sqlsplit.learners.c50 import C50
from sqlsplit.learners.cart import CART
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.learners.forest import RandomForest
from sqlsplit.ranking.rank import rank_dataset
from sqlsplit.selection.overfitting import curve_of
from sqlsplit.selection.validation import Plan, validate
from sqlsplit.views.conditions import amount

if TYPE_CHECKING:
    import pandas as pd

TOO_FEW_ROWS = "There are too few rows to measure quality on held-out ones."
_WINNOWED = "Winnowing chose the features on all the rows, so the held-out figures may be a little optimistic."


@dataclass(frozen=True)
class Findings:
    quality: Evaluation | None = None
    """Always on rows that the model did not learn from."""
    why_no_quality: str = "No held-out rows were judged for this report."
    rows: float | None = None
    ranking: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None
    curve_method: str = ""
    notices: tuple[str, ...] = ()

    def noting(self, notice: str) -> Findings:
        return replace(self, notices=(*self.notices, notice))


def investigate(model: Model, source: object, test: object, positive: object, options: DataOptions) -> Findings:
    """Read the training `source` and the `test` rows, whichever are given, once each."""
    check_names(options, DataOptions if source is not None else RowOptions)
    positive = chosen_positive(model.ensemble, positive)
    quality = None
    if test is not None:
        if test is source or (isinstance(test, str | os.PathLike) and str(test) == str(source)):
            raise ParameterError("test is the training source, which would flatter the model. Leave test out.")
        of_rows = cast(
            RowOptions, {name: value for name, value in options.items() if name in RowOptions.__optional_keys__}
        )
        quality = replace(evaluate(model.ensemble, test, positive, None, of_rows), method="a separate test table")
    if source is None:
        return Findings(quality or (model.out_of_bag if positive is None else None))
    with open_training([], source, model.target, _as_fitted(model) | options, positive) as opened:
        dataset = with_entity(opened)
        plan = Plan.suited_to(dataset)
        findings = study(model, dataset, plan, quality or held_out_quality(model, dataset, plan))
    learned = model.ensemble.trees[0].rows
    if model.ensemble.kind == "tree" and not math.isclose(learned, dataset.totals.rows):
        findings = findings.noting(
            f"The model learned from {amount(learned, 'row')}, but the source has {dataset.totals.rows:,.0f}. "
            "What is measured on the source describes models that were grown anew from it."
        )
    if model.parameters.get("winnow") and options.get("features") is None and test is None:
        findings = findings.noting(_WINNOWED)
    return findings if plan else replace(findings, why_no_quality=TOO_FEW_ROWS)


def held_out_quality(model: Model, dataset: Dataset, plan: Plan | None) -> Evaluation | None:
    """A forest's out-of-bag figures cost nothing, but they know nothing of groups or time."""
    if (
        model.out_of_bag
        and model.out_of_bag.focus == _focus(dataset)
        and not (dataset.roles.group or dataset.roles.time)
    ):
        return model.out_of_bag
    return validate(learner_of(model.ensemble), dataset, plan) if plan else None


def _focus(dataset: Dataset) -> int | None:
    return 1 if dataset.positive is None and dataset.classes == 2 else dataset.positive


def study(model: Model, dataset: Dataset, plan: Plan | None, quality: Evaluation | None) -> Findings:
    """Add the feature ranking and, if there is a plan to hold rows out, the overfitting curve."""
    with feedback.stage("Ranking", 0, 2):
        ranking = rank_dataset(dataset)
    with feedback.stage("Tracing the overfitting curve", 1, 2):
        curve = _overfitting_curve(model, dataset, plan) if plan else None
    return Findings(
        quality,
        rows=dataset.totals.rows,
        ranking=ranking,
        curve=curve,
        curve_method=plan.describe(dataset) if plan else "",
        notices=tuple(dataset.notices),
    )


def typical_size(model: Model) -> float:
    """The number of rules, or of leaves in the average tree."""
    return max(1, model.n_leaves / (1 if model.ensemble.kind == "rules" else len(model.ensemble.trees)))


def _as_fitted(model: Model) -> DataOptions:
    """Only the model's own features, or a column that was excluded from the fit would raise its figures."""
    categorical = [feature.name for feature in model.ensemble.features if not feature.ordered]
    return cast(
        DataOptions,
        {
            "task": TASKS[model.ensemble.is_regression],
            "features": model.features,
            "categorical": categorical,
            **model.ensemble.roles,
        },
    )


def _overfitting_curve(model: Model, dataset: Dataset, plan: Plan) -> pd.DataFrame:
    """From one split to well past the model's size, in steps that look even on a logarithmic axis."""
    most = max(min(500, dataset.totals.rows / 10), 4 * typical_size(model))
    splits = sorted({math.ceil(most ** (step / 9)) for step in range(10)})
    own = replace(dataset, fields=tuple(found for found in dataset.fields if found.feature.name in model.features))
    return curve_of(_single_tree(learner_of(model.ensemble)), own, plan, "n_splits", splits)


def _single_tree(learner: Learner) -> Learner:
    """One tree of the kind that the learner builds on, free to grow deep. Whole ensembles would take far longer."""
    if isinstance(learner, RandomForest):
        shared = {field.name: getattr(learner, field.name) for field in fields(Learner)}
        learner = CART(criterion=learner.criterion, **shared)
    elif isinstance(learner, C50):
        learner = replace(learner, trials=1, rules=False, winnow=False)
    return replace(learner, max_depth=None)
