"""CART."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from sqlsplit import checks
from sqlsplit.criteria.catalogue import FOR_CLASSES, FOR_NUMBERS, for_numbers
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.roots import in_batches
from sqlsplit.errors import ParameterError
from sqlsplit.features.dependence import without_identifier
from sqlsplit.features.prepare import prepared
from sqlsplit.features.restore import with_category_sets, with_whole_thresholds
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.stopping import Stops
from sqlsplit.learners.base import Learner
from sqlsplit.learners.growing import Grown
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.pruning.cost_complexity import pruning_path
from sqlsplit.pruning.error_based import collapse, prune_by_error
from sqlsplit.pruning.evidence import Evidence
from sqlsplit.pruning.held_out import choose_alpha
from sqlsplit.pruning.penalised import prune_by_description_length
from sqlsplit.pruning.shrinkage import CLASS_PULL, NUMBER_PULL, shrink


@dataclass(frozen=True, kw_only=True, repr=False)
class CART(Learner):
    """Two branches at each node, by a threshold or a subset of categories."""

    criterion: str | None = None
    """Default: Gini, but entropy under 'auto' pruning, as Gini overlooks a rare class beside two common ones."""
    prune: str | None = "auto"
    """'auto', 'cost_complexity', 'error', 'mdl' or None.

    'auto' also prepares ids, dates and many-valued categories. With any other, the tree is the textbook's.
    """
    ccp_alpha: float | None = None
    """The price of a leaf in cost-complexity pruning, which it selects. Default: chosen on held-out rows."""
    smoothing: float | None = None
    """Rows added to each leaf's probabilities, in equal parts to all classes.

    Default: 1, but under 'auto' pruning each node's estimate is pulled toward its parent's instead.
    """

    _takes_numbers: ClassVar[bool] = True
    _only_counts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("criterion", self.criterion, (*FOR_CLASSES, *FOR_NUMBERS, None))
        checks.one_of("prune", self.prune, ("auto", "cost_complexity", "error", "mdl", None))
        checks.number("ccp_alpha", self.ccp_alpha, 0, optional=True)
        checks.number("smoothing", self.smoothing, 0, optional=True)
        if self.ccp_alpha is not None and self.prune in ("error", "mdl"):
            raise ParameterError(f"ccp_alpha belongs to cost-complexity pruning, not to prune={self.prune!r}.")

    def _grow(self, parts: Sequence[Dataset]) -> Iterator[Grown]:
        if self._method != "auto":
            yield from super()._grow([without_identifier(part) for part in parts] if self._holds_out else parts)
            return
        for batch in in_batches(parts):
            with ExitStack() as tables:
                yield from super()._grow([tables.enter_context(prepared(part)) for part in batch])

    def _prune(self, grown: Grown) -> Ensemble:
        [root], dataset = self._cut_back(grown), grown.dataset
        match self._method:
            case "error":
                collapse(root)
                prune_by_error(root, confidence=0.25)
            case "mdl":
                prune_by_description_length(root)
            case "auto":
                root = self._evidence(dataset, root).prune(root)
                # The evidence assumes that rows are independent and that time changes nothing.
                if dataset.roles.group or dataset.roles.time:
                    root = self._prune_at_a_price(root, grown)
            case "cost_complexity":
                root = self._prune_at_a_price(root, grown)
        model = replace(
            self._ensemble(grown, [root]), smoothing=1.0 if self.smoothing is None else float(self.smoothing)
        )
        if self._method != "auto":
            return model
        assert dataset.original
        if self.smoothing is None:
            shrink(model.trees[0], NUMBER_PULL if model.is_regression else CLASS_PULL)
        with_whole_thresholds(model, dataset.original)
        return with_category_sets(model, dataset.original)

    def _prune_at_a_price(self, root: Node, grown: Grown) -> Node:
        path = pruning_path(root, grown.criterion.node_loss)
        if self.ccp_alpha is not None or not root.split:
            return path.prune(root, self.ccp_alpha or 0)

        def before_this_step(parts: Sequence[Dataset]) -> Iterator[Ensemble]:
            learner = replace(self, prune="auto" if self.prune == "auto" else None)
            return learner._fit_each([part.without_groups() for part in parts])

        return path.prune(
            root, choose_alpha(grown.dataset.original or grown.dataset, path, grown.criterion, before_this_step)
        )

    def _criterion_name(self, dataset: Dataset) -> str:
        if dataset.is_regression and self._method in ("error", "mdl"):
            raise ParameterError(
                f"prune={self.prune!r} counts wrong classes. For numbers use 'auto' or 'cost_complexity'."
            )
        if self.criterion or dataset.is_regression:
            return self.criterion or for_numbers(dataset)
        return "entropy" if self._method == "auto" else "gini"

    def _rules(self, dataset: Dataset, rows: Rows) -> Rules:
        chance = 1 / dataset.totals.evenness if self._method == "auto" else 0.0
        ratio = self.criterion == "gain_ratio"
        return Rules("side", ratio, subsets=True, min_leaf=self._min_leaf(dataset), chance=chance)

    def _stops(self, dataset: Dataset, root: Node) -> Stops:
        stops = super()._stops(dataset, root)
        if self._method != "auto":
            return stops
        evidence = self._evidence(dataset, root)
        if self._criterion_name(dataset) in ("entropy", "squared_error") and not self.class_weight:
            stops = replace(stops, least_gain=evidence.least_gain)  # The evidence is then measured as the gain is.
        return replace(stops, hopeless=evidence.hopeless, weak=evidence.is_weak, patience=evidence.patience)

    def _evidence(self, dataset: Dataset, root: Node) -> Evidence:
        return Evidence(root, len(dataset.fields), dataset.totals.evenness, self._class_weights(dataset))

    @property
    def _method(self) -> str | None:
        return self.prune if self.ccp_alpha is None else "cost_complexity"

    @property
    def _holds_out(self) -> bool:
        return self.ccp_alpha is None and self.prune in ("auto", "cost_complexity")

    def _growth(self) -> Self:
        method = self.prune if self._holds_out else None
        return replace(self, max_depth=None, max_leaf_nodes=None, prune=method, ccp_alpha=None, smoothing=None)

    def _default_grid(self) -> dict[str, list[Any]]:
        sizes = [2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256]
        return {} if self.max_leaf_nodes else {"max_leaf_nodes": sizes}
