"""Cross-validation and hold-out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

from sqlsplit import checks, feedback
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.entities import with_entity
from sqlsplit.data.folds import Fold, folds_by, hold_out, k_folds
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.evaluation.evaluation import Evaluation, evaluate_scored
from sqlsplit.evaluation.scored import Scored
from sqlsplit.learners.base import Learner, open_training
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import find
from sqlsplit.schema.names import names_of
from sqlsplit.scoring.predict import cutoff_of

_MOST_FOLDS = 1_000
_FEWEST_ROWS_TO_JUDGE = 50
_ONE_SPLIT_FROM = 10_000


@dataclass(frozen=True)
class Plan:
    """How rows are held out."""

    folds: int | str = 5
    holdout: float | None = None
    seed: int = 0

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
        return cls(holdout=0.25 if dataset.totals.rows >= _ONE_SPLIT_FROM else None, seed=seed)

    @contextmanager
    def open(
        self, learners: Sequence[Learner], source: object, target: str, options: DataOptions, positive: object = None
    ) -> Iterator[Dataset]:
        """A column of folds is no feature."""
        if isinstance(self.folds, str):
            options = {**options, "exclude": [*names_of(options.get("exclude")), self.folds]}
        with open_training(learners, source, target, options, positive) as dataset:
            yield dataset

    @contextmanager
    def divide(self, dataset: Dataset) -> Iterator[list[Fold]]:
        if self.holdout:
            divided = hold_out(dataset, self.holdout, self.seed)
        elif isinstance(self.folds, str):
            divided = folds_by(dataset, find(dataset.aliases, self.folds, "folds"), _MOST_FOLDS)
        else:
            divided = k_folds(dataset, self.folds, self.seed)
        with divided as folds:
            if not folds:
                raise DataError("There are too few rows, groups or moments in time to hold any out.")
            yield folds

    def describe(self, dataset: Dataset) -> str:
        roles = dataset.roles
        if self.holdout:
            how = f"{self.holdout:.0%} held out"
        elif isinstance(self.folds, str):
            return f"cross-validated by {self.folds}"
        else:
            how = f"{self.folds}-fold cross-validation"
        return (
            how
            + f", grouped by {roles.group and roles.group.name}" * bool(roles.group)
            + (f", later by {roles.time.name}" if roles.time else "")
        )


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
    check_learner(learner)
    with plan.open([learner], source, target, options, positive) as dataset:
        return validate(learner, with_entity(dataset), plan, cutoff)


def validate(learner: Learner, dataset: Dataset, plan: Plan, cutoff: float | None = None) -> Evaluation:
    scored = Scored(dataset.backend, dataset.target, cutoff_of(dataset.target.values, cutoff, dataset.positive_label))
    with plan.divide(dataset) as folds:
        models = feedback.in_stages("Validating", learner._fit_each([fold.train for fold in folds]), len(folds))
        return _judge(models, folds, scored, dataset.positive_label, plan.describe(dataset))


def fit_and_validate(learner: Learner, dataset: Dataset, plan: Plan) -> tuple[Ensemble, Evaluation]:
    """A model from all the rows, grown beside those of the folds."""
    with plan.divide(dataset) as folds:
        models = feedback.in_stages(
            "Fitting", learner._fit_each([*(fold.train for fold in folds), dataset]), len(folds) + 1
        )
        quality = _judge(
            models, folds, Scored(dataset.backend, dataset.target), dataset.positive_label, plan.describe(dataset)
        )
        return next(models), quality


def _judge(models: Iterator[Ensemble], folds: list[Fold], scored: Scored, positive: object, method: str) -> Evaluation:
    for part, fold in enumerate(folds):
        scored.add(part, next(models), fold.test)
    return evaluate_scored(scored, positive, method, [fold.name for fold in folds])


def check_learner(learner: object) -> None:
    if not isinstance(learner, Learner):
        raise ParameterError(f"Expected a learner, such as sqlsplit.CART(), not {type(learner).__name__}.")
