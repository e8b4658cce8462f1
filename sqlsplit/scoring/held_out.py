"""Scores the rows of a dataset that is already open, such as a test fold."""

from dataclasses import replace

from sqlsplit.backends import Dialect
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.lookup import Output, lookup_query
from sqlsplit.scoring.predict import Cutoff, predict_query
from sqlsplit.sql import Expr, sql


def on_aliases(model: Ensemble, dataset: Dataset) -> Ensemble:
    """The model, reading its features under the names they have in the dataset's rows."""
    aliases = {field.feature.name: field.alias for field in dataset.fields}
    return replace(model, features=tuple(replace(feature, name=aliases[feature.name]) for feature in model.features))


def predict_places(
    model: Ensemble, rows: Expr, dialect: Dialect, cutoff: Cutoff | None = None, counts_if: str = ""
) -> Expr:
    """The rows with `predicted`, a class's place from 0, and each class's probability `p<i>`."""
    places = Feature("place", "INTEGER", False, tuple(map(str, range(len(model.labels)))))
    names = ["predicted", *(f"p{place}" for place in places.categories)]
    return predict_query(replace(model, target=places), rows, names, dialect, cutoff, counts_if)


def counts_by_node(model: Ensemble, dataset: Dataset) -> dict[Node, list[float]]:
    """The weight of each class among the dataset's rows that reach each node of a single tree."""
    nodes, backend = model.trees[0].nodes(), dataset.backend
    numbers = {node: number for number, node in enumerate(nodes)}
    leaf = Output("leaf", numbers.__getitem__, "INTEGER")
    query = sql(
        f"SELECT leaf, $label - 1, sum(copies * {dataset.totals.importance}) FROM $scored AS scored GROUP BY 1, 2",
        label=place_of(dataset.target, "label", backend.dialect),
        scored=lookup_query(on_aliases(model, dataset), sql(dataset.rows), [leaf], backend.dialect),
    )
    counts = {node: [0.0] * dataset.classes for node in nodes}
    for number, label, weight in backend.fetch(query):
        counts[nodes[number]][label] = weight
    for node in reversed(nodes):
        if node.split:
            counts[node] = [sum(column) for column in zip(*(counts[child] for child in node.children), strict=True)]
    return counts
