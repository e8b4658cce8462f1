"""The way from a source to a model, which all learners share: `grow`, then `finish`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

from sqlsplit import limits
from sqlsplit.api.model import Model
from sqlsplit.counts.cells import cells_by_class
from sqlsplit.counts.encode import Encoding, encode
from sqlsplit.counts.layout import Layout
from sqlsplit.data.dataset import Dataset, open_dataset
from sqlsplit.data.leaks import warn_of_leaks
from sqlsplit.data.options import DataOptions
from sqlsplit.data.stacks import in_batches, stack
from sqlsplit.learners.parameters import Parameters, is_share
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.tree import Node
from sqlsplit.splits.rules import Rules
from sqlsplit.splits.search import Search
from sqlsplit.trees.garbage import collection_paused
from sqlsplit.trees.grower import Grower
from sqlsplit.trees.stops import keep_best_first
from sqlsplit.trees.values import restore_values


@dataclass(frozen=True)
class Grown:
    """Trees before pruning. Their counts still include the class weights, and their thresholds are numbers."""

    dataset: Dataset
    roots: Sequence[Node]
    class_weights: tuple[float, ...]
    grower: Grower


@dataclass(frozen=True, kw_only=True, repr=False)
class Learner(Parameters, ABC):
    def fit(self, source: object, target: str, **options: Unpack[DataOptions]) -> Model:
        """Learn to predict the column `target` of a table, file, relation or data frame."""
        with open_dataset(source, target, options) as dataset:
            return self.model(dataset)

    def model(self, dataset: Dataset) -> Model:
        return next(self.models([dataset]))

    def models(self, parts: Sequence[Dataset]) -> Iterator[Model]:
        """A model from each part of the same rows. Use each before taking the next."""
        if not self.shares_growth:
            return (Model(self.learn(part)) for part in parts)
        return (self._model(grown, part) for grown, part in zip(self.grow_each(parts), parts, strict=True))

    def learn(self, dataset: Dataset) -> Ensemble:
        return self.finish(self.grow(dataset))

    def grow(self, dataset: Dataset) -> Grown:
        [grown] = self._grow_stacked([dataset])
        return grown

    def grow_each(self, parts: Sequence[Dataset]) -> Iterator[Grown]:
        for batch in in_batches(parts):
            yield from self._grow_stacked(batch) if self._can_stack(batch) else map(self.grow, batch)

    def search(self, dataset: Dataset, class_weights: Sequence[float]) -> Search:
        """Write the working table, and set up the search for splits in it."""
        layout = encode(dataset, Encoding(self.max_bins, class_weights), "rows")
        return Search(dataset, layout, self.split_rules(dataset))

    @abstractmethod
    def split_rules(self, dataset: Dataset) -> Rules: ...

    @collection_paused()
    def finish(self, grown: Grown) -> Ensemble:
        """Cut back and prune trees that this learner grew, or one with the same `growth` and looser limits."""
        deepest = self.max_depth or limits.DEPTH
        roots = [root.copy(stop=lambda _, depth: depth >= deepest) for root in grown.roots]
        if self.max_leaf_nodes:
            for root in roots:
                keep_best_first(root, self.max_leaf_nodes)
        return self._ensemble(grown, [self._prune(root, grown) for root in roots])

    def as_grown(self, grown: Grown) -> Ensemble:
        return self._ensemble(grown, [root.copy() for root in grown.roots])

    def default_grid(self) -> dict[str, list[Any]]:
        """What `tune` tries unless told otherwise."""
        return {} if self.max_depth else {"max_depth": [1, 2, 3, 4, 5, 6, 8, 10, 12]}

    @property
    def shares_growth(self) -> bool:
        """Whether `learn` is just `grow` and `finish`."""
        return True

    def growth(self) -> Self:
        """This learner with the parameters that only `finish` uses reset, so that equal ones can share a growth."""
        return replace(self, max_depth=None, max_leaf_nodes=None)

    def _prepared(self, dataset: Dataset) -> Dataset:
        return dataset

    def _can_stack(self, parts: Sequence[Dataset]) -> bool:
        """Whether one search serves all the parts, and finds for each just what its own would."""
        fitted_to_rows = self.max_bins or self.class_weight == "balanced" or is_share(self.min_samples_leaf)
        return not fitted_to_rows and not any(field.ranked for field in parts[0].fields)

    def _grow_stacked(self, given: Sequence[Dataset]) -> list[Grown]:
        parts = [self._prepared(part) for part in given]
        class_weights = self.class_weights(parts[0])
        grower = Grower(self.search(stack(parts), class_weights))
        stops = [self._stops(part, root.node, class_weights) for part, root in zip(parts, grower.roots, strict=True)]
        roots = grower.grow(stops, self._leak_check(parts[-1], grower.search.layout, len(parts) - 1))
        return [Grown(part, [root], class_weights, grower) for part, root in zip(parts, roots, strict=True)]

    def _leak_check(self, dataset: Dataset, layout: Layout, first_root: int = 0) -> Callable[[], None]:
        """It reads the roots' cells. Parts of the rows, such as folds, need no check of their own."""
        return lambda: None if dataset.is_part else warn_of_leaks(dataset, cells_by_class(layout, first_root))

    def _prune(self, root: Node, grown: Grown) -> Node:
        return root

    def _ensemble(self, grown: Grown, roots: list[Node]) -> Ensemble:
        dataset = grown.dataset
        roots = [weigh_classes(root, [1 / factor for factor in grown.class_weights]) for root in roots]
        restore_values(dataset, roots)
        return Ensemble(
            algorithm=type(self).__name__,
            parameters=self.parameters(),
            target=dataset.target,
            features=tuple(replace(feature, categories=()) for feature in dataset.features),
            trees=tuple(roots),
            votes=(1.0,) * len(roots),
            spreads=grown.grower.search.rules.missing == "spread",
            class_weights=grown.class_weights,
            notices=tuple(dataset.notices),
        )

    def _model(self, grown: Grown, given: Dataset) -> Model:
        return Model(self.finish(grown))
