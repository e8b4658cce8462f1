"""Divides the rows by each feature, into the contingency tables that the measures read.

A categorical feature has a part for each category. An ordered one is divided twice: at its best threshold, and into
bands of about equal size, which show an effect that rises and falls.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from sqlsplit.backends import Table
from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.classes import Classes
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.criteria.numbers import SquaredError
from sqlsplit.criteria.scores import band, has_band_edge, score_steps, variance_steps
from sqlsplit.data.categories import list_categories
from sqlsplit.data.dataset import Dataset
from sqlsplit.growth.encode import Encoding, encode
from sqlsplit.growth.histogram.counting import Histogram, histograms
from sqlsplit.growth.histogram.schema import among
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.nodes import LevelNode, root_nodes
from sqlsplit.growth.search.best import best_splits
from sqlsplit.growth.search.refine import refined
from sqlsplit.growth.search.results import BestSplit
from sqlsplit.growth.search.rules import Rules
from sqlsplit.sql import Steps, chain, commas, double, sql, union


@dataclass(frozen=True)
class Cut:
    threshold: float | str | None
    """None where the feature has fewer than two values."""
    tried: int
    """The number of thresholds that it was chosen from."""


@dataclass(frozen=True)
class Partition:
    """Features are numbered as in the dataset."""

    cuts: dict[int, Cut]
    """The best threshold of each ordered feature."""
    counts: str
    """A local query for the `counts` that `sqlsplit.criteria.scores` reads."""
    histogram: str
    """The same with an ordered feature's values, or fine bins of them, as its parts."""


@contextmanager
def partition(dataset: Dataset, by: str) -> Iterator[Partition]:
    """A part is a number, or NULL for missing values."""
    ordered = [index for index, feature in enumerate(dataset.features) if feature.ordered]
    with ExitStack() as owned:
        found = [_by_order(dataset, ordered, by, owned)] if ordered else []
        if len(ordered) < len(dataset.features):
            categories = f"SELECT * FROM {owned.enter_context(_count_categories(dataset))}"
            found.append(Partition({}, categories, categories))
        variance = f", {double(_variance(dataset))} AS variance" if dataset.is_regression else ""
        counts, histogram = (
            f"SELECT *{variance} FROM ({union(queries)}) AS all_features"
            for queries in ([each.counts for each in found], [each.histogram for each in found])
        )
        yield Partition(found[0].cuts, counts, histogram)


def scoring_steps(dataset: Dataset) -> Steps:
    return (variance_steps if dataset.is_regression else score_steps)(evenness=dataset.totals.evenness)


def _by_order(dataset: Dataset, indices: Sequence[int], by: str, owned: ExitStack) -> Partition:
    ordered, backend = replace(dataset, fields=tuple(dataset.fields[index] for index in indices)), dataset.backend.local
    criterion: Criterion = SquaredError(dataset.scale) if dataset.scale else Classes(ENTROPY, dataset.classes)
    with encode(ordered, criterion, Encoding(root_only=True, only_counted=True)) as rows:
        [root] = root_nodes(rows)
        if not dataset.is_regression:
            criterion = Classes(_impurity(by, root.sums[: dataset.classes]), dataset.classes)
            rows = replace(rows, layout=replace(rows.layout, criterion=criterion))
        [histogram] = histograms(rows, [root])
        table = owned.enter_context(histogram.table)
        splits = {best.split.feature: best for best in best_splits(histogram, Rules("branch", per_feature=True), rows)}
        bands = owned.enter_context(_count_bands(histogram, replace(rows, layout=histogram.layout)))

    cuts, schema = {}, rows.layout.schema
    values = backend.fetch_pairs(f"SELECT feature, count(DISTINCT position) FROM {table} GROUP BY feature")
    for place, index in enumerate(indices):
        threshold = splits[place].split.threshold if place in splits else None
        if isinstance(threshold, float):
            threshold = ordered.values_at(place, {threshold})[threshold]
        cuts[index] = Cut(threshold, MANY_CUTS if rows.layout.codings[place].bins else values[place] - 1)

    dense = replace(schema, is_sparse=False)
    types = {"feature": "INT", "position": "DOUBLE", **dense.bin_types}
    listed = [(place, *side) for place in range(len(indices)) for side in _sides(splits.get(place), root)]
    sides = owned.enter_context(backend.upload(types, listed, "sides"))
    places = owned.enter_context(backend.upload({"place": "INT", "given": "INT"}, [*enumerate(indices)], "places"))

    def counts(cells: str, banded: bool) -> str:
        scale = double(schema.size(root.sums) / schema.weight(root.sums))
        total = schema.criterion.total(schema.sums("sum")) if isinstance(schema.criterion, SquaredError) else "0e0"
        return f"""
            SELECT given AS feature, {banded} AS banded, position AS part, stratum AS label,
                weight * {scale} AS weight, size AS copies, ({total}) * {scale} AS total
            FROM ({cells}) JOIN {places} ON feature = place"""

    divisions = [counts(dense.by_stratum(sides), False), counts(schema.by_stratum(bands), True)]
    return Partition(cuts, union(divisions), counts(schema.by_stratum(table), False))


def _impurity(by: str, totals: Sequence[float]) -> Impurity:
    if by == "chi2":  # Pearson's statistic is a Gini gain in which rare classes count for more.
        return replace(GINI, scales=tuple(sum(totals) / (total or 1) / len(totals) for total in totals))
    return GINI if by == "gini" else ENTROPY


def _sides(best: BestSplit | None, root: LevelNode) -> list[tuple[float, ...]]:
    return [(float(side), *sums) for side, sums in enumerate(best.branches if best else [root.sums])]


def _count_bands(histogram: Histogram, rows: Rows) -> Table:
    """A histogram whose positions are bands. Rows are read only in the bins that a band's edge runs through."""
    backend, layout, schema = rows.backend.local, rows.layout, rows.layout.schema
    sums = schema.sums("sum")
    size = "n" if schema.is_sparse else schema.size(sums)

    def running(source: object, order: str) -> str:
        values = "PARTITION BY feature, position IS NULL"
        return f"""
            SELECT *, {size} AS size, sum({size}) OVER ({values}) AS known,
                sum({size}) OVER ({values} ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS upto
            FROM {source}"""

    banded = f"CASE WHEN position IS NOT NULL THEN {band('upto', 'size', 'known')} END"
    if schema.is_sparse:
        values = f"(SELECT feature, position, sum(size) AS n FROM {histogram.table} GROUP BY ALL)"
        query = f"""
            SELECT feature, band AS position, stratum, sum(weight) AS weight, sum(size) AS size
            FROM {histogram.table} LEFT JOIN (
                SELECT feature, position, {banded} AS band FROM ({running(values, "position")})
            ) USING (feature, position) GROUP BY feature, band, stratum"""
        return backend.materialize(query, "bands")
    result = f"""
        SELECT feature, {banded} AS position,
            {commas(f"sum({name}) AS {name}" for name in sums)}
        FROM running GROUP BY 1, 2"""
    if not (histogram.binned and layout.refinable):
        return backend.materialize(chain({"running": running(histogram.table, "position")}, result), "bands")
    edges = f"""
        SELECT DISTINCT node, feature, CASE WHEN {among(layout.refinable)} AND {has_band_edge("upto", "size", "known")}
            THEN CAST(position AS BIGINT) END AS bin
        FROM ({running(histogram.table, "position")}) AS running"""
    with backend.materialize(edges, "edges") as opened, refined(rows, histogram, opened, layout.refinable) as table:
        return backend.materialize(chain({"running": running(table, "bin, position")}, result), "bands")


def _count_categories(dataset: Dataset) -> Table:
    backend, counted = dataset.backend, dataset.category_counts
    aliases = {field.alias: index for index, field in enumerate(dataset.fields) if not field.feature.ordered}
    total, columns, amounts = "0e0", "label", dataset.totals.amounts(dataset.roles)
    if dataset.scale:
        total, columns = "total", f"0 AS label, {_deviation(dataset)} AS deviation"
        amounts += f", sum(copies * {dataset.totals.importance} * deviation) AS total"
    with ExitStack() as owned:
        if not counted:
            chosen = f"SELECT {columns}, weight, copies, {commas(aliases)} FROM ({dataset.rows}) AS chosen"
            with backend.define(chosen, "parts") as rows:
                counted = owned.enter_context(list_categories(backend, rows, list(aliases), amounts))
        features = owned.enter_context(
            backend.upload({"alias": "TEXT", "feature": "INT"}, [*aliases.items()], "features")
        )
        # The join leaves behind the values of the columns that are no features, such as keys.
        listed = f"""
            SELECT feature, category, $label AS label, weight, copies, {total} AS total
            FROM {counted} JOIN {features} USING (alias)"""
        types = {"feature": "INT", "category": "TEXT", "label": "INT"}
        types |= dict.fromkeys(["weight", "copies", "total"], "DOUBLE")
        parts = owned.enter_context(backend.collect(sql(listed, label=dataset.label), types))
        scale = "sum(copies) OVER (PARTITION BY feature) / sum(weight) OVER (PARTITION BY feature)"
        counts = f"""
            SELECT feature, false AS banded,
                CASE WHEN category IS NOT NULL
                    THEN dense_rank() OVER (PARTITION BY feature ORDER BY category) END AS part,
                label, CAST(weight AS DOUBLE) * {scale} AS weight, CAST(copies AS DOUBLE) AS copies,
                total * {scale} AS total
            FROM {parts} AS parts"""
        return backend.local.materialize(counts, "counts")


def _deviation(dataset: Dataset) -> str:
    """Summed from its median, a target far from zero keeps its digits."""
    assert dataset.scale
    return f"(label - {double(dataset.scale.median)})"


def _variance(dataset: Dataset) -> float:
    weight, deviation = f"copies * {dataset.totals.importance}", _deviation(dataset)
    means = [f"sum({weight} * {power}) / sum({weight})" for power in (deviation, f"{deviation} * {deviation}")]
    mean, mean_square = dataset.backend.aggregate(means, f"({dataset.rows}) AS chosen")
    return max(float(mean_square - mean * mean), 0.0)
