"""C5.0, the successor of C4.5."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sqlsplit import checks
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import ParameterError
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.quinlan import QuinlanRules
from sqlsplit.learners.adaboost import boost
from sqlsplit.learners.c45 import C45
from sqlsplit.learners.growing import Grown
from sqlsplit.learners.winnowing import winnow
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import positive_class
from sqlsplit.pruning.error_based import collapse, prune_by_error, prune_globally
from sqlsplit.rulesets.build import rules_from

Costs = Mapping[Any, Any] | Sequence[Sequence[float]]


@dataclass(frozen=True, kw_only=True, repr=False)
class C50(C45):
    """C4.5 with subsets of categories, boosting, rule sets, winnowing and costs."""

    trials: int = 1
    """Boosting rounds."""
    rules: bool = False
    """Whether to turn the tree into a smaller set of rules that may overlap."""
    winnow: bool = False
    """Whether to drop, beforehand, the features that do not help on held-out rows."""
    costs: Costs | None = None
    """`{actual: {predicted: cost}}`, `{(actual, predicted): cost}` or a matrix. Errors that are not named cost 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("trials", self.trials, 1, 100)
        checks.one_of("rules", self.rules, (True, False))
        checks.one_of("winnow", self.winnow, (True, False))
        object.__setattr__(self, "costs", _nested(self.costs))

    def _fit_each(self, parts: Sequence[Dataset]) -> Iterator[Ensemble]:
        return super()._fit_each(parts) if self._growth() else map(self._winnow_and_boost, parts)

    def _winnow_and_boost(self, dataset: Dataset) -> Ensemble:
        member = replace(self, trials=1, winnow=False)
        if self.winnow:
            dataset = winnow(lambda rows: replace(member, rules=False)._fit(rows).ensemble, dataset)

        def fit_member(rows: Dataset, most_leaves: int | None) -> Ensemble:
            caps = [cap for cap in (self.max_leaf_nodes, most_leaves) if cap]
            return replace(member, max_leaf_nodes=min(caps, default=None))._fit(rows).ensemble

        return replace(boost(fit_member, dataset, self.trials), parameters=self._given())

    def _prune(self, grown: Grown) -> Ensemble:
        [root] = self._cut_back(grown)
        collapse(root)
        if self.prune:
            prune_by_error(root, self.confidence)
            prune_globally(root)
        tree = replace(self._ensemble(grown, [root]), spreads=True, smoothing=1.0, costs=self._matrix(grown.dataset))
        return rules_from(tree, grown.dataset, self.confidence) if self.rules else tree

    def _rules(self, dataset: Dataset, rows: Rows) -> QuinlanRules:
        return replace(super()._rules(dataset, rows), subsets=True)

    def _class_weights(self, dataset: Dataset) -> tuple[float, ...]:
        """While the tree grows, each class weighs the sum of the costs of misclassifying it."""
        if not (matrix := self._matrix(dataset)):
            return super()._class_weights(dataset)
        return tuple(max(sum(row), 1e-6 * max(map(sum, matrix))) or 1.0 for row in matrix)

    def _growth(self) -> Self | None:
        growth = super()._growth()
        return replace(growth, rules=False) if growth and self.trials == 1 and not self.winnow else None

    def _matrix(self, dataset: Dataset) -> tuple[tuple[float, ...], ...]:
        """The costs by actual and then predicted class, each multiplied by its actual class's weight."""
        if self.costs is None:
            return ()
        labels = dataset.target.values
        matrix = [[float(actual != predicted) for predicted in labels] for actual in labels]
        if isinstance(self.costs, Mapping):
            for actual, row in self.costs.items():
                for predicted, cost in row.items():
                    matrix[positive_class(labels, actual)][positive_class(labels, predicted)] = cost
        elif {len(self.costs), *map(len, self.costs)} == {len(labels)}:
            matrix = [list(row) for row in self.costs]
        else:
            raise ParameterError(f"costs needs a row and a column for each of the {len(labels)} classes.")
        factors = super()._class_weights(dataset) or [1.0] * len(labels)
        return tuple(tuple(cost * factor for cost in row) for row, factor in zip(matrix, factors, strict=True))


def _nested(costs: Any) -> Costs | None:
    """A checked copy of the costs, as a dict of dicts or a list of lists."""
    if costs is None:
        return None
    try:
        if not isinstance(costs, Mapping):
            return [[_cost(cost) for cost in row] for row in costs]
        nested: dict[Any, dict[Any, float]] = {}
        for key, value in costs.items():
            actual, row = (key[0], {key[1]: value}) if isinstance(key, tuple) else (key, value)
            nested.setdefault(actual, {}).update({predicted: _cost(cost) for predicted, cost in row.items()})
    except (TypeError, AttributeError, IndexError) as error:
        raise ParameterError(f"costs must be like {{'actual': {{'predicted': 5}}}}, not {costs!r}.") from error
    return nested


def _cost(cost: Any) -> float:
    checks.number("A cost", cost, 0, 1e9)
    return float(cost)
