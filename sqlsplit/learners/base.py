"""The way from a dataset to a model, which all learners share: prepare, grow, prune.

The methods are for the package alone. Users get these classes from `sqlsplit.api.learners`, which adds `fit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from sqlsplit import limits
from sqlsplit.criteria.catalogue import FOR_NUMBERS, criterion_for
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.data.roots import as_roots, in_batches
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.stopping import keep_best_first
from sqlsplit.learners.growing import Grown, grow_trees, restore_values
from sqlsplit.learners.parameters import Parameters, is_share
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.positive import positive_class
from sqlsplit.model.tree import Node


@dataclass(frozen=True)
class Fit:
    ensemble: Ensemble
    out_of_bag: Evaluation | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Learner(Parameters, ABC):
    _takes_numbers: ClassVar[bool] = False
    _only_counts: ClassVar[bool] = False
    """Whether it can do with SELECTs alone."""

    def _fit(self, dataset: Dataset) -> Fit:
        [ensemble] = self._fit_each([dataset])
        return Fit(ensemble)

    def _fit_each(self, parts: Sequence[Dataset]) -> Iterator[Ensemble]:
        """A model from each part of the same rows, such as folds."""
        for grown in self._grow(parts):
            yield self._prune(grown)

    def _grow(self, parts: Sequence[Dataset]) -> Iterator[Grown]:
        """Small parts grow together, as roots of the same statements. Prune each before taking the next."""
        for batch in in_batches(parts) if self._same_search_for(parts) else ([part] for part in parts):
            criterion = self._criterion(batch[0])
            rows = self._encode(as_roots(batch), criterion)
            roots = grow_trees(batch, rows, self._rules(batch[0], rows), self._stops)
            for part, root in zip(batch, roots, strict=True):
                yield Grown(part, criterion, [root])

    def _prune(self, grown: Grown) -> Ensemble:
        """Takes trees that this learner grew, or one with the same `_growth` and looser limits."""
        return self._ensemble(grown, self._cut_back(grown))

    # What a learner searches for.

    @abstractmethod
    def _criterion_name(self, dataset: Dataset) -> str: ...

    def _criterion(self, dataset: Dataset) -> Criterion:
        if dataset.is_regression and not self._takes_numbers:
            raise DataError(
                f"{type(self).__name__} predicts classes, and {dataset.target.name!r} is read as a number. Use CART, "
                "RandomForest or GradientBoosting, or pass task='classification' if each value is a class."
            )
        return criterion_for(dataset, self._criterion_name(dataset), self._class_weights(dataset))

    @abstractmethod
    def _rules(self, dataset: Dataset, rows: Rows) -> Rules: ...

    def _encode(self, dataset: Dataset, criterion: Criterion) -> Rows:
        return encode(dataset, criterion, Encoding(self.max_bins, only_counted=self._only_counts))

    def _same_search_for(self, parts: Sequence[Dataset]) -> bool:
        """Whether nothing in the search is fitted to a part's own rows."""
        fitted_to_rows = self.max_bins or self.class_weight == "balanced" or is_share(self.min_samples_leaf)
        same_columns = len({tuple(field.alias for field in part.fields) for part in parts}) == 1
        return same_columns and not fitted_to_rows and not any(field.ranked for field in parts[0].fields)

    # The steps of pruning that all share.

    def _cut_back(self, grown: Grown) -> list[Node]:
        """Copies of the trees, within this learner's limits."""
        deepest = self.max_depth or limits.DEPTH
        roots = [root.copy(stop=lambda _, depth: depth >= deepest) for root in grown.roots]
        if self.max_leaf_nodes:
            for root in roots:
                keep_best_first(root, self.max_leaf_nodes)
        return roots

    def _ensemble(self, grown: Grown, roots: Sequence[Node]) -> Ensemble:
        dataset, class_weights = grown.dataset, tuple(grown.criterion.stratum_weights)
        roots = [weigh_classes(root, [1 / factor for factor in class_weights]) for root in roots]
        restore_values(dataset, roots)
        return Ensemble(
            algorithm=type(self).__name__,
            parameters=self._parameters(dataset),
            target=dataset.target,
            features=tuple(field.stands_for or replace(field.feature, categories=()) for field in dataset.fields),
            trees=tuple(roots),
            votes=(1.0,) * len(roots),
            class_weights=class_weights,
            notices=tuple(dataset.notices),
            missing_marks=dataset.missing_marks,
            positive=dataset.positive,
            roles={role: column.name for role, column in vars(dataset.roles).items() if column and role != "target"},
        )

    def _parameters(self, dataset: Dataset) -> dict[str, Any]:
        """As the model records them, with the criterion that was used."""
        given = self._given()
        return given | {"criterion": self._criterion_name(dataset)} if "criterion" in given else given

    # What `tune` needs to know, so that configurations can share one growth.

    def _growth(self) -> Self | None:
        """This learner with the parameters that only `_prune` uses reset. None if `_fit` takes more steps."""
        return replace(self, max_depth=None, max_leaf_nodes=None)

    def _default_grid(self) -> dict[str, list[Any]]:
        return {} if self.max_depth else {"max_depth": [1, 2, 3, 4, 5, 6, 8, 10, 12]}


@contextmanager
def open_training(
    learners: Sequence[Learner],
    source: object,
    target: str,
    options: DataOptions,
    positive: object = None,
    folds: str | None = None,
) -> Iterator[Dataset]:
    """The rows that these learners are to learn from. A criterion for numbers settles the task."""
    if not options.get("task") and any(getattr(learner, "criterion", None) in FOR_NUMBERS for learner in learners):
        options = {**options, "task": "regression"}
    stored_by = next((type(learner).__name__ for learner in learners if not learner._only_counts), "")
    with open_dataset(source, target, options, folds=folds, stored_by=stored_by) as dataset:
        if positive is not None and dataset.is_regression:
            raise ParameterError(f"positive names a class, and the target {dataset.target.name!r} is read as a number.")
        yield (
            dataset if positive is None else replace(dataset, positive=positive_class(dataset.target.values, positive))
        )
