"""What all learners do between their rows and their pruning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import structs

from sqlsplit import limits
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.criteria.numbers import Numbers
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.leaks import warn_of_leaks
from sqlsplit.growth.grower import Grower
from sqlsplit.growth.histogram.counting import Histogram
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.nodes import LevelNode, root_nodes
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.stopping import Stops
from sqlsplit.model.tree import Node, Split
from sqlsplit.sql import double


@dataclass(frozen=True)
class Grown:
    """Trees before pruning. Their counts still include the class weights, and their thresholds are numbers."""

    dataset: Dataset
    criterion: Criterion
    roots: Sequence[Node]
    rows: Rows | None = None
    """Still at the root, for pruning that sends them down again."""

    @property
    def is_final(self) -> bool:
        """Whether pruning only cuts the trees. Tests on a category's rank are also rewritten, and counted again."""
        return not any(field.stands_for and field.stands_for.derived for field in self.dataset.fields)


def grow_trees(
    parts: Sequence[Dataset], rows: Rows, rules: Rules, stops: Callable[[Dataset, Node], Stops]
) -> list[Node]:
    """A tree for each part, from their working table, which it uses up. Only the last part may be all the rows."""
    roots = root_nodes(rows)
    grower = Grower(rows, roots, rules, [stops(part, root.node) for part, root in zip(parts, roots, strict=True)])
    if grower.grow_level() and grower.histogram:
        check_for_leaks(parts[-1], grower.histogram, roots[-1])
    trees = grower.grow()
    if trees[-1].depth() == limits.DEPTH:
        parts[-1].notice(f"The tree stopped growing at the depth limit of {limits.DEPTH:,}.")
    return trees


def check_for_leaks(dataset: Dataset, histogram: Histogram, root: LevelNode) -> None:
    """The root's histogram shows them at no further cost. A fold needs no check of its own."""
    if dataset.is_part:
        return
    schema, columns = histogram.layout.schema, "stratum AS label"
    if isinstance(schema.criterion, Numbers):
        columns = f"{schema.criterion.total(schema.sums('sum'))} AS total, {double(root.node.variance)} AS variance"
    cells = schema.by_stratum(histogram.table)
    counts = f"SELECT feature, position, weight, {columns} FROM ({cells}) WHERE node = {root.id}"
    warn_of_leaks(dataset, counts)


def restore_values(dataset: Dataset, roots: Sequence[Node]) -> None:
    """Turn the thresholds of features that are not plain numbers, such as dates, back into their own values."""
    tests: dict[int, list[tuple[Node, Split, float]]] = {
        index: []
        for index, field in enumerate(dataset.fields)
        if field.feature.ordered and (field.stands_for or field.ranked or not field.feature.is_number)
    }
    for root in roots if tests else ():
        for node in root.nodes():
            if (split := node.split) and split.feature in tests and split.threshold is not None:
                tests[split.feature].append((node, split, float(split.threshold)))
    for index, own in tests.items():
        values = dataset.values_at(index, {threshold for _, _, threshold in own}) if own else {}
        for node, split, threshold in own:
            node.split = structs.replace(split, threshold=values[threshold])
