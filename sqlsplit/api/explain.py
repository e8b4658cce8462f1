"""One feature's scores, worked out step by step."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Unpack

from sqlsplit import checks
from sqlsplit.api.model import Model
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import ParameterError
from sqlsplit.io.table_names import table_named
from sqlsplit.model.tree import Split
from sqlsplit.ranking.at_node import trial_at
from sqlsplit.ranking.one_feature import Division
from sqlsplit.ranking.partition import partition
from sqlsplit.ranking.working import band_lines, chance_lines, quinlan_lines, table_lines, variance_lines, worked_lines
from sqlsplit.schema.columns import find
from sqlsplit.scoring.inline import share_reaching
from sqlsplit.views.conditions import Condition, branch_condition, paths, rule_text
from sqlsplit.views.console import for_console, printable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Explanation:
    contingency: pd.DataFrame
    scores: dict[str, float]
    working: str
    """The table, and each formula with its numbers filled in."""
    sql: str
    """One query on the source that gives the scores, or under C4.5's rules the table."""

    def __repr__(self) -> str:
        return for_console(f"{self.working}\n\n" + "\n".join(map(printable, self.sql.split("\n"))))


def contingency(source: object, target: str, *, feature: str, **options: Unpack[DataOptions]) -> pd.DataFrame:
    """The rows of each class (columns) in each of the parts (rows) that `rank` divides the feature into.

    For a numeric target, each part's `rows` and `mean`.
    """
    with open_dataset(source, target, {**options, "features": [feature]}) as dataset:
        return replace(_as_ranked(dataset), has_bands=False).table()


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
            return _explanation(_as_ranked(dataset), source, "")

    tree = model._ensemble
    checks.whole("node", node, 0, len(tree.one_tree("explain").nodes()) - 1)
    here, conditions = list(paths(tree, tree.trees[0]))[node]
    categorical = [f.base.name for f in tree.features if not f.base.ordered]
    options = {"categorical": categorical, **options, "features": model.features}
    options["task"] = "regression" if tree.is_regression else "classification"
    options.setdefault("exposure", tree.roles.get("exposure"))
    with open_dataset(source, target, options) as dataset:
        chosen = find(dataset.features, feature, "feature")
        trial = trial_at(dataset, tree, here, [f.name for f in dataset.features].index(chosen.name))
        assert trial.node.split
        named_tree = replace(tree, features=dataset.features)
        branches = range(len(trial.node.children))
        division = Division(
            dataset,
            dataset.features[trial.node.split.feature],
            trial.node.split,
            [branch_condition(named_tree, trial.node, branch).test() for branch in branches],
            share=share_reaching(tree, here, dataset.backend.dialect),
            class_weights=tree.class_weights,
        )
        place = f", by {tree.algorithm}, at " + (f"node {node} ({rule_text(conditions)})" if node else "the root")
        return _explanation(division, source, place, (trial.gain, trial.merit) if tree.spreads else None)


def _as_ranked(dataset: Dataset) -> Division:
    [feature] = dataset.features
    if not feature.ordered:
        return Division(dataset, feature, None, feature.values)
    with partition(dataset, "gain") as parts:
        cut = parts.cuts[0]
    sides = [Condition(feature, upto=cut.threshold).test(), Condition(feature, above=cut.threshold).test()]
    split = Split(0, cut.threshold)
    return Division(dataset, feature, split, sides[: split.known_branches], cuts=cut.tried, has_bands=cut.tried > 1)


def _working(division: Division, table: pd.DataFrame, scores: dict[str, float]) -> Iterator[str]:
    gains, of_means = division.gains(), division.dataset.is_regression
    variance = division.variance() if of_means else 0.0
    yield from variance_lines(table, variance, scores["gain"]) if of_means else worked_lines(table, scores)
    if division.has_bands:
        bands, (gain, _) = division.band_table(), gains[1]
        yield from ["", "In bands of about equal size, which show an effect that rises and falls:", ""]
        yield from [*table_lines(bands, of_means=of_means, most=len(bands)), ""]
        yield from variance_lines(bands, variance, gain) if of_means else band_lines(bands, scores["entropy"], gain)
    yield from ["", *chance_lines(gains)]


def _explanation(
    division: Division, source: object, place: str, quinlan: tuple[float, float] | None = None
) -> Explanation:
    """`quinlan` is C4.5's own gain, before and after its penalty."""
    table, scores = division.table(), division.scores()
    if quinlan:
        merit = quinlan[1]
        scores = {"gain": merit, "split_info": scores["split_info"], "gain_ratio": merit / scores["split_info"]}
    working = quinlan_lines(table, quinlan[0], scores) if quinlan else _working(division, table, scores)
    title = f"{division.feature.name} as a split on {division.dataset.target.name}{place}"
    lines = [title, "", *table_lines(table, of_means=division.dataset.is_regression), "", *working]

    dialect = division.dataset.backend.dialect
    shown = table_named(os.fspath(source) if isinstance(source, str | os.PathLike) else "source", dialect)
    query = division.counts_query(shown) if quinlan else division.scores_query(shown)
    return Explanation(table, scores, "\n".join(map(printable, lines)), dialect.render(query, pretty=True))
