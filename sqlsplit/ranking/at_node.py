"""The split that a model's learner would make on one feature at one of its nodes."""

import math
from dataclasses import replace

from msgspec import structs

from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import DataError
from sqlsplit.growth.histogram.counting import histograms
from sqlsplit.growth.nodes import root_nodes
from sqlsplit.growth.search.best import best_splits
from sqlsplit.growth.search.quinlan import QuinlanRules
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.learners.growing import restore_values
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.ranking.one_feature import Division
from sqlsplit.schema.columns import Column
from sqlsplit.scoring.held_out import on_aliases
from sqlsplit.scoring.inline import share_reaching
from sqlsplit.sql import commas, sql
from sqlsplit.views.conditions import branch_condition

_SHARE = Column("share", "DOUBLE")


def division_at(dataset: Dataset, tree: Ensemble, node: Node, name: str) -> tuple[Division, tuple[float, float]]:
    """The rows of the node, divided by the named feature, and the learner's gain before and after any penalty."""
    index = [feature.name for feature in dataset.features].index(name)
    trial, gains = _best_split(dataset, tree, node, index)
    named_tree = replace(tree, features=dataset.features)
    parts = [branch_condition(named_tree, trial, branch).test() for branch in range(len(trial.children))]
    share = share_reaching(tree, node, dataset.backend.dialect)
    division = Division(
        dataset, dataset.features[index], trial.split, parts, share=share, class_weights=tree.class_weights
    )
    return division, gains


def _best_split(everything: Dataset, tree: Ensemble, node: Node, index: int) -> tuple[Node, tuple[float, float]]:
    learner, name = learner_of(tree), everything.features[index].name
    dataset = _rows_at(everything, tree, node)
    with learner._encode(dataset, learner._criterion(everything)) as rows:
        [root] = root_nodes(rows)
        root.features = [index]
        [histogram] = histograms(rows, [root])
        # A size limit that is a share is one of all the rows, not of the node's.
        rules = learner._rules(everything, rows)
        rules = replace(rules, many_valued=()) if isinstance(rules, QuinlanRules) else rules
        with histogram.table:
            splits = best_splits(histogram, rules, rows)
    for best in splits:
        trial = Node((), 0, best.split, [rows.layout.leaf(sums, root.row_weight) for sums in best.branches])
        restore_values(dataset, [trial])
        if node.split and tree.features[node.split.feature].name == name and _divide_alike(node, trial):
            trial.split = structs.replace(node.split, feature=index)  # C4.5 moves a threshold once it has chosen it.
        return trial, (best.gain, best.merit)
    raise DataError(f"{tree.algorithm}'s rules allow no split on {name!r} at that node.")


def _divide_alike(first: Node, second: Node) -> bool:
    pairs = zip(first.children, second.children, strict=False)
    return len(first.children) == len(second.children) and all(math.isclose(a.rows, b.rows) for a, b in pairs)


def _rows_at(dataset: Dataset, tree: Ensemble, node: Node) -> Dataset:
    """The rows that reach the node, each with as much of its weight as does."""
    share = share_reaching(on_aliases(tree, dataset), node, dataset.backend.dialect)
    columns = commas(["label", "weight", *(field.alias for field in dataset.fields)])
    shared = f"SELECT {columns}, copies * $share AS copies FROM ({dataset.rows}) AS chosen"
    rows = dataset.backend.define(sql(f"SELECT * FROM ({shared}) AS shared WHERE copies > 0", share=share), "at_node")
    reached = dataset.with_rows(f"SELECT * FROM {rows}")
    if not reached.totals.records:
        raise DataError("None of these rows reach that node.")
    return replace(reached, roles=replace(reached.roles, frequency=_SHARE))
