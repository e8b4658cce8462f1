"""A model as data frames."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.predict import output_names
from sqlsplit.views.conditions import branch_condition, reached_leaves, rule_text

if TYPE_CHECKING:
    import pandas as pd


def frame(records: Iterable[Sequence[Any]], columns: Sequence[Any], dtype: type | None = None) -> pd.DataFrame:
    import pandas as pd  # Only now, as importing it takes longer than a small fit.

    return pd.DataFrame(list(records), columns=list(columns), dtype=dtype)


def nodes_table(model: Ensemble) -> pd.DataFrame:
    """`node` numbers each tree's nodes from 0, parents first."""
    records = []
    for tree, root in enumerate(model.trees):
        above: dict[Node, tuple[int, str]] = {}
        for number, (node, depth) in enumerate(root.walk()):
            above |= {c: (number, branch_condition(model, node, b).text()) for b, c in enumerate(node.children)}
            parent, condition = above.get(node, (None, None))
            feature = model.features[node.split.feature] if node.split else None
            threshold: Any = node.split.threshold if node.split else None
            if feature and feature.is_rank:  # The conditions of its branches list the categories.
                feature, threshold = feature.base, None
            if feature and isinstance(threshold, str):
                threshold = feature.parse(threshold)
            test = (feature and feature.name, math.nan if threshold is None else threshold)
            answer = (_prediction(model, node), not node.split, condition, *_figures(model, node))
            records.append((tree, number, parent, depth, *test, node.rows, *answer))
    columns = ["tree", "node", "parent", "depth", "feature", "threshold", "rows", "prediction", "is_leaf", "condition"]
    # As objects first, or pandas would round a large integer threshold to a double.
    table = frame(records, [*columns, *_figure_names(model)], dtype=object)
    plain = all(isinstance(threshold, float) for threshold in table["threshold"])
    table = table.infer_objects().assign(
        parent=table["parent"].astype("Int64"),
        threshold=table["threshold"].astype(float if plain else object),
    )
    return _without_idle_columns(model, table)


def rules_table(model: Ensemble) -> pd.DataFrame:
    """For a model that has a positive class, `rate` is that class's share of a rule's rows."""
    positive = [] if model.positive is None else [model.positive]
    by_shares = not (model.is_regression or model.is_additive)
    records = []
    for tree, root in enumerate(model.trees):
        for number, node, conditions in reached_leaves(model, root, exact=True):
            rule = "otherwise" if model.kind == "rules" and not conditions else rule_text(conditions)
            support = node.rows / (root.rows if root.split else model.trees[0].rows)
            if by_shares:
                figures = [model.shares(node)[place] for place in (model.prediction(node), *positive)]
            else:
                figures = _figures(model, node)
            records.append((tree, number, rule, _prediction(model, node), node.rows, support, *figures))
    names = ["confidence", *["rate"] * len(positive)] if by_shares else _figure_names(model)
    table = frame(records, ["tree", "leaf", "rule", "prediction", "rows", "support", *names])
    return _without_idle_columns(model, table)


def _figure_names(model: Ensemble) -> list[str]:
    if model.is_additive:
        return ["adds", "to_class"] if model.labels else ["adds"]
    return ["mean", "std"] if model.is_regression else output_names(model, "")[1:]


def _figures(model: Ensemble, node: Node) -> list[Any]:
    if model.is_additive:
        label, value = model.addend(node)
        return [value, *model.labels[label : label + 1]]
    return [node.mean, math.sqrt(node.variance)] if model.is_regression else list(model.probabilities(node))


def _prediction(model: Ensemble, node: Node) -> Any:
    if model.is_additive:
        return None
    return model.mean(node) if model.is_regression else model.labels[model.prediction(node)]


def _without_idle_columns(model: Ensemble, table: pd.DataFrame) -> pd.DataFrame:
    """A lone tree needs no number, and a node of an additive model predicts nothing by itself."""
    return table.drop(columns=["tree"] * (model.kind == "tree") + ["prediction"] * model.is_additive)
