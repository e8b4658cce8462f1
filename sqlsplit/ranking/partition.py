"""Divides the rows by each feature, into the contingency tables that the measures read."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlsplit.backends import Table
from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.classes import Classes
from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.data.categories import list_categories
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.histogram.counting import histograms
from sqlsplit.growth.nodes import root_nodes
from sqlsplit.growth.search.best import best_splits
from sqlsplit.growth.search.rules import Rules
from sqlsplit.scoring.conditions import threshold_of
from sqlsplit.sql import Expr, named, sql, union


@dataclass(frozen=True)
class Cut:
    threshold: float | str | None
    """None where the feature has fewer than two values."""
    tried: int


def best_cuts(dataset: Dataset, by: str) -> dict[int, Cut]:
    """The best threshold of each ordered feature, by its number in the dataset."""
    indices = [index for index, feature in enumerate(dataset.features) if feature.ordered]
    if not indices:
        return {}
    ordered = replace(dataset, fields=tuple(dataset.fields[index] for index in indices))
    with encode(ordered, Classes(ENTROPY, dataset.classes), Encoding(root_only=True)) as rows:
        [root] = root_nodes(rows)
        criterion = Classes(_impurity(by, root.sums[: dataset.classes]), dataset.classes)
        layout = replace(rows.layout, criterion=criterion)
        [histogram] = histograms(replace(rows, layout=layout), [root])
        with histogram.table as table:
            splits = best_splits(histogram, Rules("branch", per_feature=True), rows)
            values = dataset.backend.fetch_pairs(f"SELECT feature, count(position) FROM {table} GROUP BY feature")
    found = {best.split.feature: best.split.threshold for best in splits}
    cuts = {}
    for place, index in enumerate(indices):
        threshold = found.get(place)
        if isinstance(threshold, float):
            threshold = ordered.values_at(place, {threshold})[threshold]
        cuts[index] = Cut(threshold, MANY_CUTS if layout.codings[place].bins else values[place] - 1)
    return cuts


def _impurity(by: str, totals: Sequence[float]) -> Impurity:
    if by == "chi2":  # Pearson's statistic is a Gini gain in which rare classes count for more.
        return replace(GINI, scales=tuple(sum(totals) / (total or 1) / len(totals) for total in totals))
    return GINI if by == "gini" else ENTROPY


def count_parts(dataset: Dataset, cuts: Mapping[int, Cut]) -> Table:
    """A table of `(feature, part, label, weight, copies)`, all in numbers.

    A part is a category's number, or 1 and 2 for the sides of a threshold, or NULL for missing values.
    """
    backend, counted = dataset.backend, [dataset.category_counts] if dataset.category_counts else []
    parts = {
        field.alias: named(_side(dataset, index, cuts[index]) if index in cuts else sql(field.alias), field.alias)
        for index, field in enumerate(dataset.fields)
        if index in cuts or not counted
    }
    with ExitStack() as owned:
        if parts:
            parted = sql(
                f"SELECT label, weight, copies, $parts FROM ({dataset.rows}) AS chosen", parts=[*parts.values()]
            )
            with backend.define(parted, "parts") as rows:
                amounts = dataset.totals.amounts(dataset.roles)
                counted.append(owned.enter_context(list_categories(backend, rows, list(parts), amounts)))
        listed = [(field.alias, index) for index, field in enumerate(dataset.fields)]
        features = owned.enter_context(backend.upload({"alias": "TEXT", "feature": "INT"}, listed, "features"))
        counts = f"""
            SELECT feature, $label - 1 AS label, CAST(copies AS DOUBLE) AS copies,
                CASE WHEN category IS NOT NULL
                    THEN dense_rank() OVER (PARTITION BY feature ORDER BY category) END AS part,
                weight * sum(copies) OVER (PARTITION BY feature) / sum(weight) OVER (PARTITION BY feature) AS weight
            FROM ({union(f"SELECT * FROM {table}" for table in counted)}) AS counted JOIN {features} USING (alias)"""
        return backend.materialize(sql(counts, label=place_of(dataset.target, "label", backend.dialect)), "counts")


def _side(dataset: Dataset, index: int, cut: Cut) -> Expr:
    field = dataset.fields[index]
    if cut.threshold is None:
        return sql(f"CASE WHEN {field.alias} IS NOT NULL THEN 1 END")
    return sql(
        f"1 + CAST({field.alias} > $limit AS INT)",
        limit=threshold_of(field.feature, cut.threshold, dataset.backend.dialect),
    )
