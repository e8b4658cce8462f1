"""One feature's scores, worked out step by step."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from sqlsplit import checks
from sqlsplit.api.model import Model, ensemble_of
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.evaluation.remembered import training_options
from sqlsplit.ranking.at_node import division_at
from sqlsplit.ranking.explanation import Explanation, as_ranked, explanation
from sqlsplit.schema.columns import find, folded
from sqlsplit.views.conditions import paths, rule_text

if TYPE_CHECKING:
    import pandas as pd


def contingency(source: object, target: str, *, feature: str, **options: Unpack[DataOptions]) -> pd.DataFrame:
    """The rows of each class (columns) in each of the parts (rows) that `rank` divides the feature into.

    For a numeric target, each part's `rows` and `mean`.
    """
    with open_dataset(source, target, {**options, "features": [feature]}) as dataset:
        return replace(as_ranked(dataset), has_bands=False).table()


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
            return explanation(as_ranked(dataset), source, "")

    tree = ensemble_of(model)
    checks.whole("node", node, 0, len(tree.one_tree("explain").nodes()) - 1)
    here, conditions = list(paths(tree, tree.trees[0]))[node]
    # A group or a time decides only which rows are held out, so this source need not have them.
    options = {**training_options(tree), "group": None, "time": None, **options, "features": tree.columns}
    if isinstance(feature, str) and folded(feature) not in map(folded, tree.columns):
        raise ParameterError(f"The model has no feature {feature!r}. {suggest(feature, tree.columns)}")
    with open_dataset(source, target, options) as dataset:
        division, gains = division_at(dataset, tree, here, find(dataset.features, feature, "feature").name)
        place = f", by {tree.algorithm}, at " + (f"node {node} ({rule_text(conditions)})" if node else "the root")
        return explanation(division, source, place, gains if tree.spreads else None)
