"""Random forests."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sqlsplit import checks, feedback
from sqlsplit.api.model import Model
from sqlsplit.counts.bootstrap import Bootstrap
from sqlsplit.counts.encode import Encoding, encode
from sqlsplit.counts.layout import Layout
from sqlsplit.criteria.impurity import CRITERIA
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.entities import with_entity
from sqlsplit.data.folds import numbered_rows
from sqlsplit.evaluation.evaluation import Evaluation, evaluate_scored
from sqlsplit.evaluation.scored import Scored
from sqlsplit.learners.base import Grown, Learner
from sqlsplit.learners.parameters import is_share
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.splits.rules import Rules
from sqlsplit.splits.search import Search
from sqlsplit.trees.grower import Draw, Grower

_ROWS_PER_PASS = 6_000_000
_OUT_OF_BAG_ROWS = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class RandomForest(Learner):
    """The mean of many unpruned CART trees, each grown on a bootstrap sample with random features at each node."""

    n_trees: int = 100
    max_features: float | str | None = "sqrt"
    """How many features a node may choose from: a number, a share, 'sqrt', 'log2', or None for all."""
    seed: int = 0
    criterion: str = "gini"
    min_samples_leaf: float | None = None
    """Default: 1 in a small table, rising to a 2,000th of the rows in a large one."""
    max_bins: int | None = 255
    out_of_bag: bool = True
    """Whether `fit` also judges the forest, each row by the trees that did not draw it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("n_trees", self.n_trees, 1, 100_000)
        checks.whole("seed", self.seed, 0, 2**63 - 1)
        checks.one_of("criterion", self.criterion, CRITERIA)
        checks.one_of("out_of_bag", self.out_of_bag, (True, False))
        if isinstance(self.max_features, str):
            checks.one_of("max_features", self.max_features, ("sqrt", "log2"))
        elif not is_share(self.max_features):
            checks.whole("max_features", self.max_features, 1, optional=True)

    def grow(self, dataset: Dataset) -> Grown:
        class_weights = self.class_weights(dataset)
        units = dataset.backend._undo.enter_context(numbered_rows(dataset, self.seed))
        layout = encode(units, Encoding(self.max_bins, class_weights, resampled=True), "coded", "id")
        search = Search(units, layout, self.split_rules(dataset))
        bootstrap = Bootstrap(self.seed, units.totals.records)
        step, roots = _trees_per_pass(units, layout), []
        for start in range(0, self.n_trees, step):
            trees = range(start, min(start + step, self.n_trees))
            dataset.backend.create("rows", bootstrap.resample(layout, trees))
            grower = Grower(search, self._draw(len(dataset.fields), trees))
            stops = [self._stops(dataset, root.node, class_weights) for root in grower.roots]
            with feedback.stage("Growing", start // step, math.ceil(self.n_trees / step)):
                roots += grower.grow(stops, self._leak_check(dataset, layout) if not start else lambda: None)
        return Grown(units, roots, class_weights, grower)

    def finish(self, grown: Grown) -> Ensemble:
        return replace(super().finish(grown), kind="forest")

    def growth(self) -> Self:
        """A cap on leaves changes which nodes draw features, and so the draws."""
        return self if self.max_leaf_nodes else super().growth()

    def default_grid(self) -> dict[str, list[Any]]:
        return {} if self.max_depth else {"max_depth": [4, 8, 12, None]}

    def split_rules(self, dataset: Dataset) -> Rules:
        ratio = self.criterion == "gain_ratio"
        return Rules(CRITERIA[self.criterion], "side", ratio, subsets=True, min_leaf=self._min_leaf(dataset))

    def _model(self, grown: Grown, given: Dataset) -> Model:
        forest = self.finish(grown)
        judged = self.out_of_bag and not given.is_part  # A fold has test rows of its own.
        return Model(forest, self._judge(forest, given, grown.dataset) if judged else None)

    def _can_stack(self, parts: Sequence[Dataset]) -> bool:
        return False  # Its own trees fill the statements.

    def _min_leaf(self, dataset: Dataset) -> int:
        if self.min_samples_leaf is not None:
            return super()._min_leaf(dataset)
        rows = dataset.totals.rows
        return math.ceil(rows / 2_000 * min(1, rows / 150_000))

    def _draw(self, features: int, trees: range) -> Draw | None:
        named = {"sqrt": math.sqrt(features), "log2": math.log2(features), None: features}
        wanted = self.max_features
        if isinstance(wanted, str) or wanted is None:
            count = max(1, int(named[wanted]))
        else:
            count = max(1, int(wanted * features if is_share(wanted) else wanted))
        # Each tree has its own stream, so the forest does not depend on how many share a pass.
        streams = [random.Random(f"{self.seed}/{tree}") for tree in trees]
        return (lambda tree: streams[tree].sample(range(features), count)) if count < features else None

    def _judge(self, forest: Ensemble, dataset: Dataset, units: Dataset) -> Evaluation | None:
        if key := with_entity(dataset).roles.group:
            dataset.notice(f"There is no out-of-bag figure, as rows that share a {key.name!r} would flatter it.")
            return None
        stride = math.ceil(units.totals.records / _OUT_OF_BAG_ROWS)
        sample = units.with_rows(f"SELECT * FROM ({units.rows}) AS units WHERE id % {stride} = 0")
        scored = Scored(dataset.backend, dataset.target)
        scored.add(0, forest, sample, Bootstrap(self.seed, units.totals.records).out_of_bag("source.id", "tree"))
        if not dataset.backend.fetch(f"SELECT 1 FROM {scored.table()} LIMIT 1"):
            return None
        return evaluate_scored(scored, None, "out of bag")


def _trees_per_pass(units: Dataset, layout: Layout) -> int:
    rows = min(_ROWS_PER_PASS, units.backend.memory // (8 * layout.row_bytes))
    return max(1, min(500, int(rows / (0.63 * units.totals.records))))
