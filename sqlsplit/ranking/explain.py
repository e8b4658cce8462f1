"""One feature's scores, worked out step by step."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from sqlsplit import checks, feedback
from sqlsplit.data.columns import Column, find
from sqlsplit.data.dataset import Dataset, open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.engine.sql import commas, sql
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.models.model import Model
from sqlsplit.ranking.partition import best_cuts, define_counts
from sqlsplit.ranking.rank import contingency_table, part_names, score_counts
from sqlsplit.ranking.working import quinlan_lines, table_lines, worked_lines
from sqlsplit.scoring.held_out import on_aliases
from sqlsplit.scoring.inline import share_reaching
from sqlsplit.splits.search import Search
from sqlsplit.trees.classifier import Classifier, restore_values
from sqlsplit.trees.nodes import Node
from sqlsplit.views.conditions import branch_condition, paths, printable, rule_text

if TYPE_CHECKING:
    import pandas as pd

_SHARE = Column("share", "DOUBLE")


@dataclass(frozen=True)
class Explanation:
    contingency: pd.DataFrame
    scores: dict[str, float]
    working: str
    """The table, and each formula with its numbers filled in."""
    sql: str
    """The statements that counted the table and scored it."""

    def __repr__(self) -> str:
        return f"{self.working}\n\nSQL\n\n{self.sql}"


def explain(
    source: object,
    target: str,
    *,
    feature: str,
    model: Model | None = None,
    node: int = 0,
    **options: Unpack[DataOptions],
) -> Explanation:
    """Show how a feature is scored: as `rank` does it, or as the model's learner does at one of its nodes."""
    if model is None:
        if node:
            raise ParameterError("node needs a model: pass the tree that has it.")
        with open_dataset(source, target, {**options, "features": [feature]}) as dataset:
            cuts = best_cuts(dataset, "gain")
            with feedback.recording() as statements:
                define_counts(dataset, cuts)
                [scores] = score_counts(dataset, cuts)
            title = f"{dataset.features[0].name} as a split on {dataset.target.name}"
            return _explanation(title, contingency_table(dataset, part_names(dataset, cuts)), scores, statements)

    tree = model.one_tree("explain")
    checks.whole("node", node, 0, len(tree.trees[0].nodes()) - 1)
    options = {
        "categorical": [f.name for f in tree.features if not f.ordered],
        **options,
        "features": model.features,
    }
    with open_dataset(source, target, options) as dataset:
        return _explain_at(dataset, tree, node, feature)


def _explain_at(everything: Dataset, tree: Classifier, number: int, name: str) -> Explanation:
    node, conditions = list(paths(tree, tree.trees[0]))[number]
    chosen = find(everything.features, name, "feature")
    index = everything.features.index(chosen)
    learner = learner_of(tree)
    # Class weights and size limits that are shares come from all the rows, not from the node's.
    class_weights, rules = learner.class_weights(everything), learner.split_rules(everything)
    dataset = _rows_at(everything, tree, node)
    prepared = learner.search(dataset, class_weights)
    if rules.quinlan and prepared.rules.quinlan:
        rules = replace(rules, quinlan=replace(prepared.rules.quinlan, many_valued=()))
    search = Search(dataset, prepared.layout, rules)
    [group] = search.counter.roots()
    group.features = [index]
    with feedback.recording() as statements:
        choices = search.best([group])
    place = f"node {number} ({rule_text(conditions)})" if number else "the root"
    title = f"{chosen.name} as a split on {dataset.target.name}, by {tree.algorithm}, at {place}"
    if not choices:
        raise DataError(f"{tree.algorithm}'s rules allow no split on {chosen.name!r} at node {number}.")

    [choice], layout = choices, search.layout
    branches = choice.unspread or choice.branches
    scale = layout.size(group.sums) / layout.row_size / layout.weight(group.sums)
    counts = [
        (0, part if part <= len(choice.branches) else None, label, weight, weight)
        for part, sums in enumerate(branches, 1)
        for label in range(layout.classes)
        if (weight := round(sums[label] * scale, 9))
    ]
    types = {"feature": "INT", "part": "INT", "label": "INT", "weight": "DOUBLE", "copies": "DOUBLE"}
    dataset.engine.load("counts", types, counts)
    trial = Node((), 0, choice.split)
    restore_values(dataset, [trial])
    named = replace(tree, features=dataset.features)
    parts = [branch_condition(named, trial, branch).test(most=6) for branch in range(len(choice.branches))]
    table = contingency_table(replace(dataset, fields=(dataset.fields[index],)), parts)
    [scores] = score_counts(dataset, {})
    if not rules.quinlan:
        return _explanation(title, table, scores, statements)
    scores |= {"gain": choice.merit, "gain_ratio": choice.merit / scores["split_info"]}
    lines = [title, "", *table_lines(table), "", *quinlan_lines(table, choice.gain, scores)]
    return Explanation(table, scores, "\n".join(map(printable, lines)), ";\n\n".join(statements))


def _rows_at(dataset: Dataset, tree: Classifier, node: Node) -> Dataset:
    """The rows that reach the node, each with as much of its weight as does."""
    share = share_reaching(on_aliases(tree, dataset), node, dataset.engine.dialect)
    columns = commas(["label", "weight", *(field.alias for field in dataset.fields)])
    query = (
        f"SELECT * FROM (SELECT {columns}, copies * $share AS copies FROM scratch.labelled) AS shared WHERE copies > 0"
    )
    dataset.engine.create("at_node", sql(query, share=share))
    reached = dataset.with_rows("SELECT * FROM scratch.at_node")
    if not reached.tally.records:
        raise DataError("None of these rows reach that node.")
    return replace(reached, roles=replace(reached.roles, frequency=reached.roles.frequency or _SHARE))


def _explanation(title: str, table: pd.DataFrame, scores: dict[str, Any], statements: list[str]) -> Explanation:
    lines = [title, "", *table_lines(table), "", *worked_lines(table, scores)]
    return Explanation(table, scores, "\n".join(map(printable, lines)), ";\n\n".join(statements))
