"""C4.5, as Weka's J48 implements it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

from sqlsplit import checks
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.data.dataset import Dataset
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.quinlan import QUINLAN_TIE, QuinlanRules
from sqlsplit.growth.stopping import Stops
from sqlsplit.learners.base import Learner
from sqlsplit.learners.growing import Grown, grow_trees
from sqlsplit.learners.snapping import crowded_features, snap_thresholds
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.pruning.error_based import collapse, prune_by_error
from sqlsplit.pruning.recount import Recounter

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

    def _grow(self, parts: Sequence[Dataset]) -> Iterator[Grown]:
        for dataset in parts:
            criterion = self._criterion(dataset)
            with self._encode(dataset, criterion) as rows:
                rules = self._rules(dataset, rows)
                # Subtree raising sends the rows down again, so the tree grows on a copy.
                copy = rows.derive(f"SELECT * FROM {rows.table}", dataset.totals.records)
                [root] = grow_trees([dataset], copy, rules, self._stops)
                snap_thresholds(root, rows, rules.gapless)
                yield Grown(dataset, criterion, [root], rows)

    def _prune(self, grown: Grown) -> Ensemble:
        [root] = self._cut_back(grown)
        collapse(root)
        if self.prune and grown.rows:
            with closing(Recounter(grown.rows, root)) as recount:
                prune_by_error(root, self.confidence, recount)
        return replace(self._ensemble(grown, [root]), spreads=True)

    def _criterion_name(self, dataset: Dataset) -> str:
        return "entropy"

    def _encode(self, dataset: Dataset, criterion: Criterion) -> Rows:
        """The penalty for a threshold counts every distinct value, so there are no bins unless they are asked for."""
        return encode(dataset, criterion, Encoding(self.max_bins, raw_only=True, fractional=True))

    def _rules(self, dataset: Dataset, rows: Rows) -> QuinlanRules:
        least = _MANY_VALUES * dataset.totals.rows - QUINLAN_TIE
        many = tuple(i for i, f in enumerate(dataset.features) if not f.ordered and len(f.categories) >= least)
        return QuinlanRules(
            "spread",
            ratio=True,
            by_value=True,
            min_leaf=self._min_leaf(dataset),
            min_cases=max(self.min_cases, self._min_leaf(dataset)),
            classes=dataset.classes,
            many_valued=many if len(many) < len(dataset.fields) else (),
            gapless=crowded_features(rows),
        )

    def _stops(self, dataset: Dataset, root: Node) -> Stops:
        stops = super()._stops(dataset, root)
        return replace(stops, min_split=max(stops.min_split, 2 * self.min_cases))

    def _growth(self) -> Self | None:
        return replace(self, max_depth=None, max_leaf_nodes=None, confidence=0.25, prune="error")
