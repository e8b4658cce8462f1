"""Scores the rows of a dataset that is already open, such as a test fold."""

import math
from dataclasses import replace

from sqlsplit.backends import Dialect
from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.combine import Cutoff
from sqlsplit.scoring.predict import predict_query
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import Expr, sql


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
    """For each node of a single tree, the leaf that the dataset's rows there would make. Weights are not rescaled."""
    nodes, backend = model.trees[0].nodes(), dataset.backend
    numbers = {node: number for number, node in enumerate(nodes)}
    outputs = [Output("leaf", numbers.__getitem__, "INTEGER")]
    weight = f"copies * {dataset.totals.importance}"
    if model.is_regression:
        # Sums around each leaf's own prediction lose no digits.
        outputs.append(Output("predicted", model.mean))
        error = "(label - predicted)"
        query = (
            f"SELECT leaf, 0, sum({weight}), sum(copies), sum({weight} * {error}), sum({weight} * {error} * {error})"
        )
    else:
        query = f"SELECT leaf, $label, sum({weight}), sum(copies)"
    scored = lookup_query(on_aliases(model, dataset), sql(dataset.rows), outputs, backend.dialect)
    grouped = f"{query} FROM $scored AS scored GROUP BY leaf" + ", label" * (not model.is_regression)

    parts: dict[Node, list[Node]] = {node: [] for node in nodes}
    for number, label, weight, rows, *errors in sorted(backend.fetch(sql(grouped, label=dataset.label, scored=scored))):
        part = Node(tuple(weight if place == label else 0.0 for place in range(len(nodes[0].counts))), rows)
        if errors:
            bias, squared = (total / weight for total in errors)
            part.mean, part.variance = model.mean(nodes[number]) + bias, max(squared - bias * bias, 0.0)
        parts[nodes[number]].append(part)
    found: dict[Node, Node] = {}
    for node in reversed(nodes):
        found[node] = _pooled(parts[node] + [found[child] for child in node.children], len(node.counts))
    return found


def _pooled(parts: list[Node], width: int) -> Node:
    counts = tuple(math.fsum(part.counts[place] for part in parts) for place in range(width))
    pooled = Node(counts, float(sum(part.rows for part in parts)))
    shares = [(part.weight / pooled.weight, part) for part in parts if part.weight]
    pooled.mean = math.fsum(share * part.mean for share, part in shares)
    pooled.variance = math.fsum(share * (part.variance + (part.mean - pooled.mean) ** 2) for share, part in shares)
    return pooled
