"""Divides the rows by each feature, into the contingency tables that the measures read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlsplit.counts.encode import Encoding, encode
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.engine.sql import Expr, sql, union
from sqlsplit.measures.chance import MANY_CUTS
from sqlsplit.measures.impurity import ENTROPY, GINI, Impurity
from sqlsplit.scoring.conditions import threshold_of
from sqlsplit.splits.rules import Rules
from sqlsplit.splits.search import Search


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
    layout = encode(ordered, Encoding(), "rows")
    search = Search(ordered, layout, Rules(ENTROPY, "branch", per_feature=True))
    [root] = search.counter.roots()
    search.rules = replace(search.rules, impurity=_impurity(by, root.sums[: layout.classes]))
    found = {choice.split.feature: choice.split.threshold for choice in search.best([root])}
    values = dataset.engine.fetch_pairs("SELECT feature, count(position) FROM scratch.cells GROUP BY feature")
    cuts = {}
    for place, index in enumerate(indices):
        threshold = found.get(place)
        if isinstance(threshold, float):
            threshold = ordered.values_at(place, {threshold})[threshold]
        cuts[index] = Cut(threshold, MANY_CUTS if layout.codings[place].bins else values[place] - 1)
    return cuts


def _impurity(by: str, totals: tuple[float, ...]) -> Impurity:
    if by == "chi2":  # Pearson's statistic is a Gini gain in which rare classes count for more.
        return replace(GINI, scales=tuple(sum(totals) / (total or 1) / len(totals) for total in totals))
    return GINI if by == "gini" else ENTROPY


def define_counts(dataset: Dataset, cuts: Mapping[int, Cut]) -> None:
    """Store `scratch.counts (feature, part, label, weight, copies)`, all in numbers.

    A part is a category's place from 1, or 1 and 2 for the sides of a threshold, or NULL for missing values.
    """
    engine, tally = dataset.engine, dataset.tally
    copies = "sum(copies)" if dataset.roles.frequency else "count(*)"
    weight = f"sum(copies * {tally.importance})" if dataset.roles.weight else copies
    for start in range(0, len(dataset.fields), 64):
        queries, parts = [], {"label": place_of(dataset.target, "label", engine.dialect)}
        for index, field in list(enumerate(dataset.fields))[start : start + 64]:
            value = f"$side{index}" if index in cuts else field.alias
            grouped = (
                f"SELECT {value} AS value, label, {weight} AS weight, {copies} AS copies FROM chosen GROUP BY 1, 2"
            )
            queries.append(
                f"SELECT {index} AS feature, $part{index} AS part, label, weight, copies FROM ({grouped}) AS grouped"
            )
            if index in cuts:
                parts |= {f"side{index}": _side(dataset, index, cuts[index]), f"part{index}": sql("value")}
            else:
                parts[f"part{index}"] = place_of(field.feature, "value", engine.dialect)
        # Each branch reads only its own column, which is quicker than sharing one read of them all.
        template = f"""
            WITH chosen AS NOT MATERIALIZED ({dataset.rows})
            SELECT feature, part, $label - 1 AS label, CAST(copies AS DOUBLE) AS copies,
                weight * sum(copies) OVER (PARTITION BY feature) / sum(weight) OVER (PARTITION BY feature) AS weight
            FROM ({union(queries)}) AS tallies"""
        (engine.append if start else engine.create)("counts", sql(template, **parts))


def _side(dataset: Dataset, index: int, cut: Cut) -> Expr:
    field = dataset.fields[index]
    if cut.threshold is None:
        return sql(f"CASE WHEN {field.alias} IS NOT NULL THEN 1 END")
    return sql(f"1 + CAST({field.alias} > $limit AS INT)", limit=threshold_of(field.feature, cut.threshold))
