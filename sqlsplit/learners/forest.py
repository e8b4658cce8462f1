"""Random forests."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from sqlsplit import checks, feedback
from sqlsplit.criteria.catalogue import FOR_CLASSES, FOR_NUMBERS, for_numbers
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.line import numbered_rows
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.measuring import evaluate_scored
from sqlsplit.evaluation.scored import Scored
from sqlsplit.features.dependence import cautious
from sqlsplit.features.prepare import prepared
from sqlsplit.growth.bootstrap import Bootstrap
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.grower import Draw, Grower
from sqlsplit.growth.histogram.counting import histograms
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.growth.nodes import root_nodes
from sqlsplit.growth.search.rules import Rules
from sqlsplit.learners.base import Fit, Learner
from sqlsplit.learners.growing import Grown, check_for_leaks
from sqlsplit.learners.parameters import is_share
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.tree import Node
from sqlsplit.pruning.shrinkage import shrink

_ROWS_PER_PASS = 6_000_000
_MOST_PULL = 8.0  # Less than a single tree's, as the mean of many is steady already.
_OUT_OF_BAG_ROWS = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class RandomForest(Learner):
    """The mean of many unpruned CART trees, each grown on a bootstrap sample with random features at each node."""

    n_trees: int = 100
    max_features: float | str | None = "auto"
    """How many features a node may choose from: a number, a share, 'sqrt', 'log2', or None for all.

    Default: the square root for classes, and a third for a numeric target, but at least two.
    """
    seed: int = 0
    criterion: str | None = None
    """Default: Gini for classes; for numbers squared error, or Poisson with an exposure."""
    min_samples_leaf: float | None = None
    """Default: from 1 to 5 in a small table, rising to a 2,000th of the rows in a large one."""
    max_bins: int | None = 255
    out_of_bag: bool = True
    """Whether `fit` also judges the forest, each row by the trees that did not draw it."""

    _takes_numbers: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("n_trees", self.n_trees, 1, 100_000)
        checks.whole("seed", self.seed, 0, 2**63 - 1)
        checks.one_of("criterion", self.criterion, (*FOR_CLASSES, *FOR_NUMBERS, None))
        checks.one_of("out_of_bag", self.out_of_bag, (True, False))
        if isinstance(self.max_features, str):
            checks.one_of("max_features", self.max_features, ("auto", "sqrt", "log2"))
        elif not is_share(self.max_features):
            checks.whole("max_features", self.max_features, 1, optional=True)

    def _fit(self, dataset: Dataset) -> Fit:
        with prepared(dataset) as ready, numbered_rows(ready, self.seed) as numbered:
            grown = self._grow_forest(ready, numbered)
            forest = self._prune(grown)
            return Fit(forest, self._judge(forest, grown, dataset, numbered) if self.out_of_bag else None)

    def _grow(self, parts: Sequence[Dataset]) -> Iterator[Grown]:
        for dataset in parts:
            with prepared(dataset) as ready, numbered_rows(ready, self.seed) as numbered:
                yield self._grow_forest(ready, numbered)

    def _grow_forest(self, dataset: Dataset, numbered: Dataset) -> Grown:
        """As many trees as fit in memory grow at once, each from its own sample of the rows."""
        criterion, bootstrap = self._criterion(dataset), Bootstrap(self.seed, numbered.totals.records)
        forest: list[Node] = []
        with encode(numbered, criterion, Encoding(self.max_bins, resampled=True)) as rows:
            if not dataset.is_part:
                [root] = root_nodes(rows)
                for histogram in histograms(rows, [root]):
                    with histogram.table:
                        check_for_leaks(dataset, histogram, root)
            step = _trees_per_pass(numbered, rows.layout)
            for start in range(0, self.n_trees, step):
                trees = range(start, min(start + step, self.n_trees))
                roots = root_nodes(samples := bootstrap.resample(rows, trees))
                stops = [self._stops(dataset, root.node) for root in roots]
                draw = self._draw(dataset, trees)
                with feedback.stage("Growing", start // step, math.ceil(self.n_trees / step)):
                    forest += Grower(samples, roots, self._rules(dataset, rows), stops, draw).grow()
        for tree in forest:
            _steady(tree, criterion.stratum_weights)
        return Grown(dataset, criterion, forest)

    def _prune(self, grown: Grown) -> Ensemble:
        return replace(super()._prune(grown), kind="forest")

    def _criterion_name(self, dataset: Dataset) -> str:
        return self.criterion or (for_numbers(dataset) if dataset.is_regression else "gini")

    def _rules(self, dataset: Dataset, rows: Rows) -> Rules:
        return Rules("side", ratio=self.criterion == "gain_ratio", subsets=True, min_leaf=self._min_leaf(dataset))

    def _growth(self) -> Self | None:
        """A cap on leaves changes which nodes draw features, and so the draws."""
        return self if self.max_leaf_nodes else super()._growth()

    def _default_grid(self) -> dict[str, list[Any]]:
        return {} if self.max_depth else {"max_depth": [4, 8, 12, None]}

    def _min_leaf(self, dataset: Dataset) -> int:
        if self.min_samples_leaf is not None:
            return super()._min_leaf(dataset)
        rows = dataset.totals.rows
        steady = min(rows / (100 * (dataset.classes or 10)), 5)
        return math.ceil(max(steady, rows / 2_000 * min(1, rows / 150_000)))

    def _draw(self, dataset: Dataset, trees: range) -> Draw | None:
        features = len(dataset.fields)
        usual = max(math.sqrt(features), features / 3 * dataset.is_regression, 2)
        named = {"auto": usual, "sqrt": math.sqrt(features), "log2": math.log2(features), None: features}
        wanted = self.max_features
        if isinstance(wanted, str) or wanted is None:
            count = max(1, int(named[wanted]))
        else:
            count = max(1, int(wanted * features if is_share(wanted) else wanted))
        # Each tree has its own stream, so the forest does not depend on how many share a pass.
        streams = [random.Random(f"{self.seed}/{tree}") for tree in trees]
        return (lambda tree: streams[tree].sample(range(features), count)) if count < features else None

    def _judge(self, forest: Ensemble, grown: Grown, dataset: Dataset, numbered: Dataset) -> Evaluation | None:
        roles = cautious(dataset).roles
        if shared := roles.group or roles.time:
            dataset.notice(f"There is no out-of-bag figure, as rows that share a {shared.name!r} would flatter it.")
            return None
        if any(field.stands_for or field.feature.derived for field in numbered.fields):
            # The rows are judged by their prepared features, as a category's final rank has seen each row's label.
            numbered = replace(numbered, fields=tuple(field.as_it_is() for field in numbered.fields))
            forest = self._prune(replace(grown, dataset=numbered))
        stride = math.ceil(numbered.totals.records / _OUT_OF_BAG_ROWS)
        sample = numbered.with_rows(f"SELECT * FROM ({numbered.rows}) AS numbered WHERE id % {stride} = 0")
        scored = Scored(dataset.backend, dataset.target)
        scored.add(0, forest, sample, Bootstrap(self.seed, numbered.totals.records).out_of_bag("source.id", "tree"))
        if not scored.backend.fetch(f"SELECT 1 FROM {scored.table()} LIMIT 1"):
            return None
        return evaluate_scored(scored, dataset.positive_label, "out of bag")


def _steady(root: Node, class_weights: Sequence[float]) -> None:
    """Gives the nodes their values, by the rows as they are. Cutting the tree back later changes none of them."""
    shrink(unweighted := weigh_classes(root, [1 / factor for factor in class_weights]), _MOST_PULL, keep_class=False)
    for node, twin in zip(root.nodes(), unweighted.nodes(), strict=True) if class_weights else ():
        node.value = twin.value


def _trees_per_pass(numbered: Dataset, layout: Layout) -> int:
    rows = min(_ROWS_PER_PASS, numbered.backend.memory // (8 * layout.row_bytes))
    return max(1, min(500, int(rows / (0.63 * numbered.totals.records))))
