"""Cross-validation and hold-out."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Unpack

from sqlsplit import checks, feedback
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import Fold, folds_by, hold_out, k_folds
from sqlsplit.data.options import DataOptions, Roles
from sqlsplit.data.sample import sampled
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.measuring import evaluate_scored
from sqlsplit.evaluation.scored import Scored
from sqlsplit.features.dependence import cautious
from sqlsplit.learners.base import Fit, Learner, open_training
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import cutoff_of, focus_of
from sqlsplit.schema.columns import find

_MOST_FOLDS = 1_000
_FEWEST_ROWS_TO_JUDGE = 50
_ONE_SPLIT_FROM = 10_000
_SAMPLE_ROWS = 400_000


@dataclass(frozen=True)
class Plan:
    """How rows are held out."""

    folds: int | str = 5
    holdout: float | None = None
    seed: int = 0
    found: Roles | None = None
    """The roles with a group or a time that sqlsplit found in the rows, where the user named none."""
    one_in: int = 1
    """Above 1, the folds are made from a sample of one row in so many."""

    def __post_init__(self) -> None:
        if not isinstance(self.folds, str):
            checks.whole("folds", self.folds, 2, _MOST_FOLDS)
        checks.number("holdout", self.holdout, 0.001, 0.999, optional=True)
        checks.whole("seed", self.seed, 0, 2**63 - 1)

    @classmethod
    def suited_to(cls, dataset: Dataset, seed: int = 0) -> "Plan | None":
        """The cheapest plan that gives a steady figure, or None if the rows are too few for any."""
        if dataset.totals.rows < _FEWEST_ROWS_TO_JUDGE:
            return None
        one_in = dataset.totals.records // _SAMPLE_ROWS if dataset.totals.records >= 3 * _SAMPLE_ROWS else 1
        holdout = 0.25 if dataset.totals.rows >= _ONE_SPLIT_FROM else None
        return cls(holdout=holdout, seed=seed, one_in=one_in).cautious(dataset)

    def cautious(self, dataset: Dataset) -> "Plan":
        """This plan, also holding rows out by any repeating key or date that is found to matter."""
        by_column = isinstance(self.folds, str) and not self.holdout
        roles = dataset.roles if by_column else cautious(dataset).roles
        return self if roles == dataset.roles else replace(self, found=roles)

    @contextmanager
    def open(
        self, learners: Sequence[Learner], source: object, target: str, options: DataOptions, positive: object = None
    ) -> Iterator[Dataset]:
        """The training rows, in which a column of folds is no feature."""
        for learner in learners:
            if not isinstance(learner, Learner):
                raise ParameterError(f"Expected a learner, such as sqlsplit.CART(), not {learner!r}.")
        folds = self.folds if isinstance(self.folds, str) else None
        with open_training(learners, source, target, options, positive, folds) as dataset:
            yield dataset

    @contextmanager
    def divide(self, dataset: Dataset) -> Iterator[list[Fold]]:
        """The folds. Their training rows have the user's own roles, so each model is made as the final one is."""
        with (
            sampled(replace(dataset, roles=self.found or dataset.roles), self.one_in, self.seed) as rows,
            self._folds(rows) as folds,
        ):
            if not folds:
                raise DataError("There are too few rows, groups or moments in time to hold any out.")
            yield [replace(fold, train=replace(fold.train, roles=dataset.roles)) for fold in folds]

    def _folds(self, dataset: Dataset) -> AbstractContextManager[list[Fold]]:
        if self.holdout:
            return hold_out(dataset, self.holdout, self.seed)
        if isinstance(self.folds, str):
            return folds_by(dataset, find(dataset.aliases, self.folds, "folds"), _MOST_FOLDS)
        return k_folds(dataset, self.folds, self.seed)

    def describe(self, dataset: Dataset) -> tuple[str, str]:
        """In words: how rows are held out, and which rows the figures then hold for, if not for just any."""
        if isinstance(self.folds, str) and not self.holdout:
            return f"cross-validated by {self.folds}", ""
        how, rows = f"{self.holdout:.0%} held out" if self.holdout else f"{self.folds}-fold cross-validation", ""
        roles = self.found or dataset.roles
        if roles.group:
            how, rows = f"{how}, grouped by {roles.group.name}", f" with a new {roles.group.name}"
        if roles.time:
            return f"{how}, later by {roles.time.name}", f"later rows{rows}"
        return how, rows and f"rows{rows}"


def cross_validate(
    learner: Learner,
    source: object,
    target: str,
    *,
    folds: int | str = 5,
    holdout: float | None = None,
    seed: int = 0,
    positive: object = None,
    cutoff: float | None = None,
    **options: Unpack[DataOptions],
) -> Evaluation:
    """Judge a learner on rows that it did not learn from, pooled over the folds.

    `folds` is a number or a column. `holdout` makes a single split instead, which tests on that share of the rows.
    """
    plan = Plan(folds, holdout, seed)
    with plan.open([learner], source, target, options, positive) as dataset:
        return validate(learner, dataset, plan.cautious(dataset), cutoff)


def validate(learner: Learner, dataset: Dataset, plan: Plan, cutoff: float | None = None) -> Evaluation:
    with _validation(learner, dataset, plan, cutoff) as (quality, _):
        return quality


def fit_and_validate(
    learner: Learner, dataset: Dataset, plan: Plan, cutoff: float | None = None
) -> tuple[Ensemble, Evaluation]:
    """A model from all the rows, grown beside those of the folds."""
    with _validation(learner, dataset, plan, cutoff, [dataset]) as (quality, models):
        return next(models), quality


def cheapest_quality(learner: Learner, fit: Fit, dataset: Dataset, plan: Plan | None) -> Evaluation | None:
    """A forest's out-of-bag figures, which cost nothing, or else the plan's. Out of bag ignores groups and time."""
    out_of_bag = fit.out_of_bag
    if (
        not out_of_bag
        or out_of_bag.focus != focus_of(dataset.target.values, dataset.positive_label)
        or dataset.roles.group
        or dataset.roles.time
    ):
        return validate(learner, dataset, plan) if plan else None
    if not plan or not plan.found:
        return out_of_bag
    with _validation(learner, dataset, plan, None, ordinary=out_of_bag) as (quality, _):
        return quality


@contextmanager
def _validation(
    learner: Learner,
    dataset: Dataset,
    plan: Plan,
    cutoff: float | None,
    also: Sequence[Dataset] = (),
    ordinary: Evaluation | None = None,
) -> Iterator[tuple[Evaluation, Iterator[Ensemble]]]:
    """The held-out quality, and the models of the parts that are `also` to be fitted. All grow together.

    A plan that found a group or a time is run without them too, unless those `ordinary` figures are known already.
    """
    chosen = cutoff_of(dataset.target.values, cutoff, dataset.positive_label)
    plans = [plan, replace(plan, found=None)] if plan.found and not ordinary else [plan]
    with ExitStack() as stack:
        divisions = [stack.enter_context(each.divide(dataset)) for each in plans]
        parts = [*(fold.train for folds in divisions for fold in folds), *also]
        models = feedback.in_stages("Fitting" if also else "Validating", learner._fit_each(parts), len(parts))
        judged = []
        for each, folds in zip(plans, divisions, strict=True):
            scored, (method, holds_for) = Scored(dataset.backend, dataset.target, chosen), each.describe(dataset)
            if each.one_in > 1 and (used := folds[0].train.totals.rows) < dataset.totals.rows / 2.5:
                method += f", for a model from a sample of {used:,.0f} rows"
            for part, fold in enumerate(folds):
                scored.add(part, next(models), fold.test)
            quality = evaluate_scored(scored, dataset.positive_label, method, [fold.name for fold in folds])
            judged.append(replace(quality, holds_for=holds_for))
        yield replace(judged[0], ordinary=judged[1] if judged[1:] else ordinary), models
