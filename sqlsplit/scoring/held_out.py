"""Scores the rows of a dataset that is already open, such as a test fold."""

from dataclasses import replace

from sqlsplit.data.columns import Feature
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.engine.sql import Expr, sql
from sqlsplit.scoring.lookup import Output, lookup_query
from sqlsplit.scoring.predict import Cutoff, predict_query
from sqlsplit.trees.classifier import Classifier
from sqlsplit.trees.nodes import Node


def on_aliases(model: Classifier, dataset: Dataset) -> Classifier:
    """The model, reading its features under the names they have in the dataset's rows."""
    aliases = {field.feature.name: field.alias for field in dataset.fields}
    return replace(model, features=tuple(replace(feature, name=aliases[feature.name]) for feature in model.features))


def predict_places(
    model: Classifier, rows: Expr, dialect: str, cutoff: Cutoff | None = None, counts_if: str = ""
) -> Expr:
    """The rows with `predicted`, a class's place from 0, and each class's probability `p<i>`."""
    places = Feature("place", "INTEGER", False, tuple(map(str, range(len(model.labels)))))
    names = ["predicted", *(f"p{place}" for place in places.categories)]
    return predict_query(replace(model, target=places), rows, names, dialect, cutoff, counts_if)


def counts_by_node(model: Classifier, dataset: Dataset) -> dict[Node, list[float]]:
    """The weight of each class among the dataset's rows that reach each node of a single tree."""
    nodes, engine = model.trees[0].nodes(), dataset.engine
    numbers = {node: number for number, node in enumerate(nodes)}
    leaf = Output("leaf", numbers.__getitem__, "INTEGER")
    query = sql(
        f"SELECT leaf, $label - 1, sum(copies * {dataset.tally.importance}) FROM $scored AS scored GROUP BY 1, 2",
        label=place_of(dataset.target, "label", engine.dialect),
        scored=lookup_query(on_aliases(model, dataset), sql(dataset.rows), [leaf], engine.dialect),
    )
    counts = {node: [0.0] * dataset.classes for node in nodes}
    for number, label, weight in engine.fetch(query):
        counts[nodes[number]][label] = weight
    for node in reversed(nodes):
        if node.split:
            counts[node] = [sum(column) for column in zip(*(counts[child] for child in node.children), strict=True)]
    return counts
