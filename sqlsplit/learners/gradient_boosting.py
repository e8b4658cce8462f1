"""Gradient boosting."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from sqlsplit import checks, feedback, limits
from sqlsplit.boosting.losses import Loss, loss_for
from sqlsplit.boosting.luck import for_seen_days, with_each_feature_once
from sqlsplit.boosting.monotone import MonotoneRules, by_column, without_date_parts
from sqlsplit.boosting.pool import Tree
from sqlsplit.boosting.rounds import Booster, Settings
from sqlsplit.criteria.catalogue import FOR_NUMBERS, for_numbers
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import Fold, hold_out, k_folds
from sqlsplit.data.profile import Field
from sqlsplit.data.roots import as_roots
from sqlsplit.errors import ParameterError
from sqlsplit.features.by_mean import all_ordered
from sqlsplit.features.clock import Lucky
from sqlsplit.features.prepare import prepared
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.histogram.counting import histograms
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.nodes import LevelNode, root_nodes
from sqlsplit.learners.base import Learner
from sqlsplit.learners.growing import Grown, check_for_leaks
from sqlsplit.model.ensemble import Ensemble

_DEEPEST = 20  # A tree is scored by nested CASE, which parsers take only so deep.
_SMALL, _FEW_CLASSES, _FOLDS = 50_000, 6, 5
_BLIND_TREES = 30
_TREES_A_ROUND, _WIDEST_ROUND = 10, 5
_LONGEST_ROUND = 0.5
"""The trees of a round correct the same errors, so their rates add up to at most this, or twice it in a wide round."""


@dataclass(frozen=True, kw_only=True, repr=False)
class GradientBoosting(Learner):
    """The sum of many small trees, each grown on the errors of those before it."""

    n_trees: int | None = None
    """With more than two classes, each class has this many. Default: until held-out rows gain no more."""
    learning_rate: float | None = None
    """The share of its step that each tree takes. Default: from the number of rows, and of trees."""
    max_depth: int | None = 6
    monotone: Mapping[str, int] | None = None
    """By column: 1 if the prediction must never fall as the column rises, and -1 if it must never rise."""
    seed: int = 0
    criterion: str | None = None
    """For numbers, 'squared_error' or 'poisson'. Default: the first, or Poisson with an exposure."""
    min_samples_leaf: float | None = 5
    max_bins: int | None = 255

    _takes_numbers: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("n_trees", self.n_trees, 1, 100_000, optional=True)
        checks.number("learning_rate", self.learning_rate, 1e-4, 1, optional=True)
        checks.whole("max_depth", self.max_depth, 1, _DEEPEST, optional=True)
        checks.whole("max_bins", self.max_bins, 2, limits.BINS)
        checks.whole("seed", self.seed, 0, 2**63 - 1)
        checks.one_of("criterion", self.criterion, (*FOR_NUMBERS, None))
        if self.monotone is not None:
            if not isinstance(self.monotone, Mapping):
                raise ParameterError(f"monotone must be a dict such as {{'income': -1}}, not {self.monotone!r}.")
            for name, direction in self.monotone.items():
                checks.one_of(f"The monotone direction of {name!r}", direction, (1, -1, 0))
            object.__setattr__(self, "monotone", dict(self.monotone))

    def _fit_each(self, parts: Sequence[Dataset]) -> Iterator[Ensemble]:
        for part in parts:
            yield self._boost(part)

    def _boost(self, given: Dataset) -> Ensemble:
        directions = by_column(given, self.monotone or {})
        follows_dates = any(each.name in directions and each.family in ("date", "timestamp") for each in given.features)
        with_luck = not (self.n_trees or given.roles.time or self.max_depth == 1 or follows_dates)
        with prepared(given, with_luck=with_luck) as ready, all_ordered(ready) as ordered:
            dataset = without_date_parts(ordered, directions)
            if self.n_trees:
                return self._model(dataset, [dataset], self.n_trees)
            with self._folds(dataset) as folds:
                if not folds:
                    dataset.notice(f"No rows can be held out to stop by, so there are {_BLIND_TREES} trees.")
                    return self._model(dataset, [dataset], _BLIND_TREES)
                model = self._model(dataset, [part for fold in folds for part in (fold.train, fold.test)])
            if not dataset.roles.time:
                return model
            # The latest rows were held out, and they say the most about the future.
            again = replace(self, learning_rate=model.parameters["learning_rate"])
            return again._model(dataset, [dataset], len(model.trees) // len(model.base))

    def _folds(self, dataset: Dataset) -> AbstractContextManager[list[Fold]]:
        """A small table cannot spare any rows. So each fold gets its own trees, and the model is their mean."""
        if dataset.roles.time:
            return hold_out(dataset, 0.2, self.seed)
        if dataset.totals.rows <= _SMALL and dataset.classes <= _FEW_CLASSES:
            return k_folds(dataset, _FOLDS, self.seed)
        return hold_out(dataset, min(0.15, max(0.01, 100_000 / dataset.totals.rows)), self.seed)

    def _model(self, dataset: Dataset, parts: Sequence[Dataset], count: int | None = None) -> Ensemble:
        """`parts` are rows to learn from. Without a `count` of trees, each is followed by its held-out rows."""
        criterion = self._criterion(dataset)
        with encode(as_roots(parts), criterion, Encoding(self.max_bins)) as rows:
            roots = root_nodes(rows)
            for histogram in histograms(rows, roots[:1]) if not dataset.is_part else ():
                with histogram.table:
                    check_for_leaks(dataset, histogram, roots[0])
            loss = loss_for(criterion, [root.node for root in roots[::2]])
            settings = self._settings(dataset, roots[::2], loss, self._rules(dataset, rows), count)
            with Booster(rows, roots, loss, settings) as booster:
                trees = self._trees(booster, dataset.fields, count)
        model = self._ensemble(Grown(dataset, booster.criterion, ()), [tree.root for tree in trees])
        return replace(
            with_each_feature_once(model),
            parameters={**model.parameters, "learning_rate": settings.rate},
            kind="additive",
            link=loss.link,
            base=loss.without_weights(criterion.stratum_weights),
            adds_to=tuple(tree.score for tree in trees),
            class_weights=tuple(criterion.stratum_weights),
        )

    def _trees(self, booster: Booster, fields: Sequence[Field], count: int | None) -> list[Tree]:
        """First those that hold for any day. Then, if days have their own luck, those that learn it."""
        lasting = [place for place, field in enumerate(fields) if not isinstance(field, Lucky)]
        depth = self.max_depth or _DEEPEST
        if count:
            booster.add_trees(count, lasting, depth)
            return booster.trees()
        if len(lasting) == len(fields):
            booster.add_while_it_helps(lasting, depth)
            return booster.trees()
        with feedback.stage("Boosting", 0, 2):
            for_any_day = booster.add_while_it_helps(lasting, depth)
        with feedback.stage("Boosting", 1, 2):
            booster.add_while_it_helps(range(len(fields)), depth - 1)
        trees = booster.trees()
        return trees[:for_any_day] + [for_seen_days(tree, fields) for tree in trees[for_any_day:]]

    def _settings(
        self, dataset: Dataset, parts: Sequence[LevelNode], loss: Loss, rules: MonotoneRules, count: int | None
    ) -> Settings:
        rows = dataset.totals.rows
        width = min(math.ceil(_TREES_A_ROUND / len(parts) / len(loss.base)), _WIDEST_ROUND)
        if self.learning_rate:
            rate = self.learning_rate
        elif count:  # More rows bear more boosting.
            rate = float(f"{min(0.3 * rows**0.35 / count, max(0.1, 5 / count), 1):.2g}")
        else:
            rate = float(f"{min(max(0.03 * rows**0.25, 0.15), _LONGEST_ROUND) / width:.2g}")
        narrow = max(1, min(int(_LONGEST_ROUND / rate + 1e-9), width))
        return Settings(
            rows=rows,
            rate=rate,
            width=narrow,
            widest=2 * narrow if rate <= _LONGEST_ROUND else narrow,
            feature_share=1.0 if count else 0.6,  # Fewer features learn less noise, but take more trees.
            stops=replace(self._stops(dataset, parts[0].node), min_decrease=self.min_impurity_decrease / loss.scale**2),
            rules=rules,
            seed=self.seed,
        )

    def _criterion_name(self, dataset: Dataset) -> str:
        """That of the constant which boosting starts from."""
        return self.criterion or (for_numbers(dataset) if dataset.is_regression else "entropy")

    def _parameters(self, dataset: Dataset) -> dict[str, Any]:
        return super()._parameters(dataset) if dataset.is_regression else self._given()

    def _rules(self, dataset: Dataset, rows: Rows) -> MonotoneRules:
        directions = by_column(dataset, self.monotone or {})
        by_place = {place: directions.get(feature.base.name, 0) for place, feature in enumerate(dataset.features)}
        return MonotoneRules("side", min_leaf=self._min_leaf(dataset), directions=by_place)

    def _growth(self) -> None:
        """Each tree depends on all before it, so no configuration is a cut of another."""

    def _default_grid(self) -> dict[str, list[Any]]:
        return {"max_depth": [2, 4, 6]} if self.max_depth == GradientBoosting.max_depth else {}
