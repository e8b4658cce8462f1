"""What labelled rows tell about a model, measured for its report."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, cast

from sqlsplit import feedback
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.options import DataOptions, RowOptions, check_names
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.figures import Figures
from sqlsplit.evaluation.labelled import open_labelled
from sqlsplit.evaluation.measuring import evaluate_scored, figures_by
from sqlsplit.evaluation.remembered import training_options
from sqlsplit.evaluation.scored import Scored
from sqlsplit.evaluation.segments import Segments, segments
from sqlsplit.learners.base import Fit, Learner, open_training
from sqlsplit.learners.c50 import C50
from sqlsplit.learners.cart import CART
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive
from sqlsplit.ranking.rank import rank_dataset
from sqlsplit.selection.overfitting import curve_of
from sqlsplit.selection.validation import Plan, cheapest_quality
from sqlsplit.views.wording import amount

if TYPE_CHECKING:
    import pandas as pd

TOO_FEW_ROWS = "There are too few rows to measure quality on held-out ones."
_WINNOWED = "Winnowing chose the features on all the rows, so the held-out figures may be a little optimistic."


@dataclass(frozen=True)
class Findings:
    quality: Evaluation | None = None
    """Always on rows that the model did not learn from."""
    why_no_quality: str = "No held-out rows were judged for this report."
    positive: object = None
    """The class that the report is about, if the user named one."""
    tested: Segments | None = None
    """A tree's segments in the test rows."""
    training: Figures | None = None
    """The model's figures on the rows that it learned from, to tell whether it overfits."""
    rows: float | None = None
    ranking: tuple[tuple[str, float], ...] = ()
    """Each feature's adjusted gain, greatest first."""
    curve: pd.DataFrame | None = None
    curve_method: str = ""
    notices: tuple[str, ...] = ()

    def noting(self, notice: str) -> Findings:
        return replace(self, notices=(*self.notices, notice))


def investigate(fit: Fit, source: object, test: object, positive: object, options: DataOptions) -> Findings:
    """Measure the model on the training `source` and the `test` rows, whichever are given."""
    model = fit.ensemble
    check_names(options, DataOptions if source is not None else RowOptions)
    positive = chosen_positive(model, positive)
    quality = tested = None
    if test is not None:
        if test is source or (isinstance(test, str | os.PathLike) and str(test) == str(source)):
            raise ParameterError("test is the training source, which would flatter the model. Leave test out.")
        of_rows = {name: value for name, value in options.items() if name in RowOptions.__optional_keys__}
        with open_labelled(model, test, cast(RowOptions, of_rows)) as labelled:
            quality = evaluate_scored(labelled.scored(), positive, "a separate test table")
            if model.kind == "tree":
                tested = segments(model, positive, labelled.recounted(), "test rows")
    if source is None:
        is_own = positive == chosen_positive(model)
        return Findings(quality or (fit.out_of_bag if is_own else None), positive=positive, tested=tested)
    learner = learner_of(model)
    with open_training([learner], source, model.target.name, training_options(model) | options, positive) as dataset:
        plan = Plan.suited_to(dataset)
        quality = quality or cheapest_quality(learner, fit, dataset, plan)
        findings = replace(study(model, dataset, plan, quality), tested=tested)
    learned = model.trees[0].rows
    if model.kind == "tree" and not math.isclose(learned, dataset.totals.rows):
        findings = findings.noting(
            f"The model learned from {amount(learned, 'row')}, but the source has {dataset.totals.rows:,.0f}. "
            "What is measured on the source describes models that were grown anew from it."
        )
    if model.parameters.get("winnow") and options.get("features") is None and test is None:
        findings = findings.noting(_WINNOWED)
    return findings if plan else replace(findings, why_no_quality=TOO_FEW_ROWS)


def study(model: Ensemble, dataset: Dataset, plan: Plan | None, quality: Evaluation | None) -> Findings:
    """Add the feature ranking and, if there is a plan to hold rows out, the overfitting curve."""
    with feedback.stage("Ranking", 0, 2):
        ranking = rank_dataset(dataset)
    with feedback.stage("Tracing the overfitting curve", 1, 2):
        curve = _overfitting_curve(model, dataset, plan) if plan else None
    return Findings(
        quality,
        positive=dataset.positive_label,
        training=_on_training_rows(model, dataset, quality) if quality and model.kind in ("tree", "rules") else None,
        rows=dataset.totals.rows,
        ranking=tuple(zip(ranking["feature"], ranking["adjusted_gain"], strict=True)),
        curve=curve,
        curve_method=plan.describe(dataset)[0] if plan else "",
        notices=tuple(dataset.notices),
    )


def _on_training_rows(model: Ensemble, dataset: Dataset, quality: Evaluation) -> Figures | None:
    if model.labels != dataset.target.values:
        return None
    scored = Scored(dataset.backend, dataset.target)
    scored.add(0, model, dataset)
    return figures_by(scored, dataset.target.categories, quality.focus, "0")[0]


def typical_size(model: Ensemble) -> float:
    """The number of rules, or of leaves in the average tree."""
    return max(1, model.size / (1 if model.kind == "rules" else len(model.trees)))


def _overfitting_curve(model: Ensemble, dataset: Dataset, plan: Plan) -> pd.DataFrame:
    """From one split to well past the model's size, in steps that look even on a logarithmic axis."""
    most = max(min(500, dataset.totals.rows / 10), 4 * typical_size(model))
    splits = sorted({math.ceil(most ** (step / 9)) for step in range(10)})
    own = replace(dataset, fields=tuple(found for found in dataset.fields if found.feature.name in model.columns))
    return curve_of(_single_tree(model), own, plan, "n_splits", splits)


def _single_tree(model: Ensemble) -> Learner:
    """One tree of the kind that the learner builds on, free to grow deep. Whole ensembles would take far longer."""
    learner = learner_of(model)
    if model.kind in ("forest", "additive"):
        shared = {field.name: getattr(learner, field.name) for field in fields(Learner)}
        learner = CART(criterion=model.parameters.get("criterion"), **shared)
    elif isinstance(learner, C50):
        learner = replace(learner, trials=1, rules=False, winnow=False)
    return replace(learner, max_depth=None)
