"""C4.5, as Weka's J48 implements it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sqlsplit import checks
from sqlsplit.counts.encode import Encoding, encode
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.data.dataset import Dataset
from sqlsplit.learners.base import Grown, Learner
from sqlsplit.model.tree import Node
from sqlsplit.pruning.error_based import collapse, prune_by_error
from sqlsplit.pruning.recount import Recounter
from sqlsplit.splits.rules import QUINLAN_TIE, Quinlan, Rules
from sqlsplit.splits.search import Search
from sqlsplit.splits.snapping import list_values, values_up_to
from sqlsplit.trees.stops import Stops

_MANY_VALUES = 0.3  # Of the number of rows.


@dataclass(frozen=True, kw_only=True, repr=False)
class C45(Learner):
    """One branch for each category, chosen by gain ratio. A missing value is spread over the branches."""

    confidence: float = 0.25
    """Lower values prune more."""
    min_cases: int = 2
    """At least two branches of a split must get this many rows."""
    prune: str | None = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("confidence", self.confidence, 1e-9, 0.5)
        checks.whole("min_cases", self.min_cases, 1)
        checks.one_of("prune", self.prune, ("error", None))

    def growth(self) -> Self:
        return replace(super().growth(), confidence=0.25, prune="error")

    def search(self, dataset: Dataset, class_weights: Sequence[float]) -> Search:
        # Subtree raising sends the rows down again, so an unmoved copy is kept.
        layout = encode(dataset, Encoding(self.max_bins, class_weights, raw_only=True, fractional=True), "coded")
        dataset.backend.create("rows", "SELECT * FROM scratch.coded")
        rules = self.split_rules(dataset)
        assert rules.quinlan
        quinlan = replace(rules.quinlan, gapless=list_values(dataset.backend, layout))
        return Search(dataset, layout, replace(rules, quinlan=quinlan))

    def grow(self, dataset: Dataset) -> Grown:
        grown = super().grow(dataset)
        _snap_thresholds(grown)
        return grown

    def split_rules(self, dataset: Dataset) -> Rules:
        least = _MANY_VALUES * dataset.totals.rows - QUINLAN_TIE
        many = tuple(i for i, f in enumerate(dataset.features) if not f.ordered and len(f.categories) >= least)
        min_leaf = self._min_leaf(dataset)
        quinlan = Quinlan(max(self.min_cases, min_leaf), many if len(many) < len(dataset.fields) else ())
        return Rules(ENTROPY, "spread", ratio=True, by_value=True, min_leaf=min_leaf, quinlan=quinlan)

    def _can_stack(self, parts: Sequence[Dataset]) -> bool:
        return False  # Its thresholds and its pruning go back to the part's own rows.

    def _stops(self, dataset: Dataset, root: Node, class_weights: Sequence[float]) -> Stops:
        stops = super()._stops(dataset, root, class_weights)
        return replace(stops, min_split=max(stops.min_split, 2 * self.min_cases))

    def _prune(self, root: Node, grown: Grown) -> Node:
        collapse(root)
        if self.prune:
            prune_by_error(root, self.confidence, Recounter(grown.grower, root))
        return root


def _snap_thresholds(grown: Grown) -> None:
    """Move each threshold down to a value that occurs in the training rows."""
    search = grown.grower.search
    assert search.rules.quinlan
    tests, limits = [], []
    for node in grown.roots[0].nodes():
        if (split := node.split) and isinstance(split.threshold, float) and search.layout.codings[split.feature].raw:
            tolerant = max(math.nextafter(split.threshold + QUINLAN_TIE, -math.inf), split.threshold)
            tests.append((node, split))
            limits.append(
                (
                    split.feature,
                    split.threshold if split.feature in search.rules.quinlan.gapless else tolerant,
                )
            )
    for (node, split), value in zip(tests, values_up_to(search.dataset.backend, limits) if tests else (), strict=True):
        node.split = replace(split, threshold=value)
