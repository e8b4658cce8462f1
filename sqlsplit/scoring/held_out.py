"""Scores the labelled rows that are already open, such as a test fold."""

import math
from dataclasses import replace

from sqlsplit.backends import Backend, Dialect
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.labelled import Totals
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.predict import predict_query
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import Expr, commas, constant, sql


def on_aliases(model: Ensemble, dataset: Dataset) -> Ensemble:
    """The model, reading its features under the names they have in the dataset's rows."""
    aliases = {field.feature.name: field.alias for field in dataset.fields}
    return model.with_features(f.with_base(replace(f.base, name=aliases[f.base.name])) for f in model.features)


def predict_places(
    model: Ensemble, rows: Expr, dialect: Dialect, cutoff: Cutoff | None = None, counts_if: str = ""
) -> Expr:
    """The rows with `predicted`, a class's place from 0, and each class's probability `p<i>`."""
    places = Feature("place", "INTEGER", False, tuple(map(str, range(len(model.labels)))))
    names = ["predicted", *(f"p{place}" for place in places.categories)]
    return predict_query(replace(model, target=places), rows, names, dialect, cutoff, counts_if)


def recounted(model: Ensemble, dataset: Dataset) -> dict[Node, Node]:
    return recounted_in(dataset.backend, on_aliases(model, dataset), sql(dataset.rows), dataset.totals)


def recounted_in(backend: Backend, model: Ensemble, rows: Expr, totals: Totals) -> dict[Node, Node]:
    """For each node of a single tree, the leaf that the labelled rows there would make. Weights are not rescaled.

    If some labels are none of the model's classes, each leaf has one more count, for those.
    """
    nodes, dialect = model.trees[0].nodes(), backend.dialect
    outputs = [Output("leaf", {node: number for number, node in enumerate(nodes)}.__getitem__, "INTEGER", quoted=False)]
    weight = f"copies * {totals.importance}"
    sums = ["sum(copies)", f"sum({weight})"]
    if model.is_regression:  # Sums around each leaf's own prediction lose no digits.
        outputs.append(Output("predicted", model.mean, quoted=False))
        error = "(CAST(label AS DOUBLE) - predicted)"
        sums += [f"sum({weight} * {error})", f"sum({weight} * {error} * {error})"]
    query = sql(
        f"""SELECT leaf, place, {commas(sums)} FROM (
            SELECT scored.*, coalesce($place, {len(model.labels) + 1}) AS place FROM $scored AS scored
        ) AS placed GROUP BY leaf, place""",
        place=constant(1) if model.is_regression else place_of(model.target, "label", dialect),
        scored=lookup_query(model, rows, outputs, dialect),
    )
    groups = sorted(backend.fetch(query))
    width = max([len(nodes[0].counts), *(place for _, place, *_ in groups)])

    parts: dict[Node, list[Node]] = {node: [] for node in nodes}
    for number, place, size, weight_there, *errors in groups:
        part = Node(tuple(weight_there if own == place else 0.0 for own in range(1, width + 1)), size)
        if errors:
            bias, squared = (total / weight_there for total in errors)
            part.mean, part.variance = model.mean(nodes[number]) + bias, max(squared - bias * bias, 0.0)
        parts[nodes[number]].append(part)
    found: dict[Node, Node] = {}
    for node in reversed(nodes):
        found[node] = _pooled(parts[node] + [found[child] for child in node.children], width)
    return found


def _pooled(parts: list[Node], width: int) -> Node:
    counts = tuple(math.fsum(part.counts[place] for part in parts) for place in range(width))
    pooled = Node(counts, float(sum(part.rows for part in parts)))
    shares = [(part.weight / pooled.weight, part) for part in parts if part.weight]
    pooled.mean = math.fsum(share * part.mean for share, part in shares)
    pooled.variance = math.fsum(share * (part.variance + (part.mean - pooled.mean) ** 2) for share, part in shares)
    return pooled
