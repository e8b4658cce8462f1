"""A model as rows, one for each node, and back. They hold data only, never SQL.

Beside what the model's document holds, the rows have what scoring needs worked out in advance, so that the dbt
package only has to follow them. Loading ignores those columns.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from sqlsplit.backends import Row
from sqlsplit.model.document import to_document
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.predict import output_names

STORED = {
    "format_version": "INTEGER",
    "tree": "INTEGER",
    "vote": "DOUBLE",
    "node": "INTEGER",
    "parent": "INTEGER",
    "categories": "VARCHAR[]",
    "feature": "VARCHAR",
    "threshold": "DOUBLE",
    "threshold_text": "VARCHAR",
    "missing_branch": "INTEGER",
    "rows": "DOUBLE",
    "counts": "DOUBLE[]",
    "model": "VARCHAR",
}
OPTIONAL = {
    "value": "DOUBLE[]",
    "variance": "DOUBLE",
    "unseen_branch": "INTEGER",
    "mean": "DOUBLE",
}
"""Tables of format version 1 lack these."""
_DERIVED = {
    "branch": "INTEGER",
    "missing_share": "DOUBLE",
    "takes_unseen": "BOOLEAN",
    "prediction": "VARCHAR",
    "probabilities": "DOUBLE[]",
}
COLUMNS = STORED | _DERIVED | OPTIONAL


def rows_of(model: Ensemble) -> Iterator[Row]:
    header = to_document(model)
    version = header.pop("version")
    nodes = [(tree, node) for tree, root in enumerate(model.trees) for node in root.nodes()]
    header |= {"trees": len(model.trees), "nodes": len(nodes)}
    if model.is_additive:
        header["adds_to"] = model.adds_to
    header["scoring"] = {
        "columns": output_names(model, "")[1:],
        "merits": [model.merit_terms(label) for label in range(len(model.labels))],
    }
    # What the link from its parent says of each node that is still to come.
    links: dict[Node, dict[str, Any]] = {model.trees[0]: {"model": json.dumps(header)}}
    for number, (tree, node) in enumerate(nodes):
        row = {"format_version": version, "tree": tree, "vote": model.votes[tree], "node": number}
        row |= _describe(model, node) | links.pop(node, {})
        links |= {child: {"parent": number} | link for child, link in _branches(model, node)}
        yield tuple(row.get(name) for name in COLUMNS)


def _describe(model: Ensemble, node: Node) -> dict[str, Any]:
    row: dict[str, Any] = {"rows": node.rows, "counts": node.counts, "value": node.value}
    if model.is_regression:
        row |= {"mean": node.mean, "variance": node.variance, "prediction": repr(model.mean(node))}
    elif not model.is_additive:
        row["prediction"] = model.target.categories[model.prediction(node)]
        row["probabilities"] = model.probabilities(node)
    if split := node.split:
        row |= {
            "feature": model.features[split.feature].name,
            "missing_branch": split.missing,
            "unseen_branch": split.unseen,
        }
        row["threshold_text" if isinstance(split.threshold, str) else "threshold"] = split.threshold
    return row


def _branches(model: Ensemble, node: Node) -> Iterator[tuple[Node, dict[str, Any]]]:
    if not node.split:
        return
    groups, missing, unseen = dict(enumerate(node.split.groups)), node.missing_branch, node.default_branch
    for branch, child in enumerate(node.children):
        share = child.weight / node.weight if model.spreads else float(branch == missing)
        takes_unseen = bool(groups) and branch == unseen and not model.keeps_unseen(node.split)
        link = {"branch": branch, "categories": groups.get(branch)}
        yield child, link | {"missing_share": share, "takes_unseen": takes_unseen}


def document_of(rows: list[dict[str, Any]]) -> dict[str, Any]:
    header: dict[str, Any] = msgspec.json.decode(rows[0]["model"])
    places = {feature["name"]: place for place, feature in enumerate(header["features"])}
    children, trees = defaultdict(list), defaultdict(list)
    for row in rows:
        children[row["parent"]].append(row)
        trees[row["tree"]].append(row)
    if [row["node"] for row in rows] != list(range(len(rows))) or len(rows) != header["nodes"]:
        raise ValueError("nodes are missing or repeated")

    def entry(row: dict[str, Any]) -> dict[str, Any]:
        below = children[row["node"]]
        # BigQuery and ClickHouse store an empty array for NULL. Only the branch of unseen categories may list none.
        unseen = row.get("unseen_branch")
        groups = [child["categories"] for place, child in enumerate(below) if child["categories"] or place == unseen]
        found = {
            "rows": row["rows"],
            "counts": row["counts"],
            "value": row.get("value") or None,
            "mean": row.get("mean"),
            "variance": row.get("variance"),
            "feature": None if row["feature"] is None else places[row["feature"]],
            "branches": len(below) or None,
            "threshold": "-inf" if row["threshold"] == -math.inf else row["threshold_text"] or row["threshold"],
            "groups": groups or None,
            "missing": row["missing_branch"],
            "unseen": unseen,
        }
        return {key: value for key, value in found.items() if value is not None}

    listed = [{"vote": nodes[0]["vote"], "nodes": list(map(entry, nodes))} for nodes in trees.values()]
    for tree, score in zip(listed, header.get("adds_to", ()), strict="adds_to" in header):
        tree["adds_to"] = score
    return header | {"version": rows[0]["format_version"], "trees": listed}
