"""A model as a JSON document, and back. A document is untrusted: every field is checked as it is read."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar, get_args

from sqlsplit import limits
from sqlsplit.backends import connect, constants
from sqlsplit.errors import EngineError, ModelError
from sqlsplit.model.ensemble import Ensemble, Kind
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.sql import sql

FORMAT = "sqlsplit model"
VERSION = 1

T = TypeVar("T")


def to_document(model: Ensemble) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "algorithm": model.algorithm,
        "parameters": dict(model.parameters),
        "kind": model.kind,
        "target": {
            "name": model.target.name,
            "type": model.target.type,
            "classes": list(model.target.categories),
        },
        "features": [{"name": f.name, "type": f.type, "ordered": f.ordered} for f in model.features],
        "spreads": model.spreads,
        "smoothing": model.smoothing,
        "class_weights": list(model.class_weights),
        "costs": [list(row) for row in model.costs],
        "notices": list(model.notices),
        "trees": [
            {"vote": v, "nodes": list(map(_node_entry, t.nodes()))}
            for t, v in zip(model.trees, model.votes, strict=True)
        ],
    }


def _node_entry(node: Node) -> dict[str, Any]:
    entry: dict[str, Any] = {"rows": node.rows, "counts": list(node.counts)}
    if split := node.split:
        entry |= {"feature": split.feature, "branches": len(node.children)}
        # JSON has no infinity.
        threshold = "-inf" if split.threshold == -math.inf else split.threshold
        details = {
            "threshold": threshold,
            "groups": [list(g) for g in split.groups] or None,
            "missing": split.missing,
        }
        entry |= {key: value for key, value in details.items() if value is not None}
    return entry


def from_document(document: object, origin: str) -> Ensemble:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelError(f"{origin} is not a sqlsplit model.")
    if not isinstance(document.get("version"), int):
        raise ModelError(f"{origin} is damaged: it has no format version. Restore it, or fit it again.")
    if document["version"] != VERSION:
        raise ModelError(
            f"{origin} has format version {document.get('version')!r}, and this sqlsplit reads version {VERSION}. "
            "Upgrade sqlsplit."
        )
    try:
        return _read_model(document)
    except (KeyError, ValueError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"{origin} is damaged: {cause}. Restore it from a copy, or fit it again.") from error


def _read_model(document: Mapping[str, Any]) -> Ensemble:
    entry = _get(document, "target", dict)
    target = _read_feature(entry, ordered=False, categories=tuple(_items(entry, "classes", str)))
    classes = len(target.categories)
    _require(1 <= classes == len(set(target.categories)) <= limits.CLASSES, "the classes are not valid")
    features = tuple(_read_feature(f, _get(f, "ordered", bool)) for f in _items(document, "features", dict))
    trees = _items(document, "trees", dict)
    model = Ensemble(
        algorithm=_get(document, "algorithm", str),
        parameters=_get(document, "parameters", dict),
        target=target,
        features=features,
        trees=tuple(_read_tree(_items(tree, "nodes", dict), features, classes) for tree in trees),
        kind=document["kind"],
        votes=_amounts([tree["vote"] for tree in trees], "vote"),
        spreads=_get(document, "spreads", bool),
        smoothing=_amounts([document["smoothing"]], "smoothing")[0],
        class_weights=_amounts(_get(document, "class_weights", list), "class_weights"),
        costs=tuple(_amounts(row, "costs") for row in _items(document, "costs", list)),
        notices=tuple(_items(document, "notices", str)),
    )
    _require(model.kind in get_args(Kind), "its kind is unknown")
    _require(len(trees) == 1 if model.kind == "tree" else bool(trees), "it has the wrong number of trees")
    _require(all(vote > 0 for vote in model.votes + model.class_weights), "a vote or class weight is zero")
    _require(all(tree.weight for tree in model.trees) and model.trees[0].rows > 0, "a tree has no rows")
    sizes = {len(model.class_weights), len(model.costs)} - {0} | {len(row) for row in model.costs}
    _require(sizes <= {classes}, "class_weights or costs do not match the classes")
    _require(len(features) <= limits.FEATURES, f"it has more than {limits.FEATURES:,} features")
    _require(len({feature.name for feature in features}) == len(features), "two features have the same name")
    _check_plain(model.parameters)
    _check_casts(model)
    return model


def _check_plain(parameters: Mapping[str, Any]) -> None:
    """They are only shown and saved again, which must not fail."""
    level: list[Any] = [parameters]
    for _ in range(limits.PARAMETER_NESTING):
        groups = [
            value.values() if isinstance(value, dict) else value for value in level if type(value) in (dict, list)
        ]
        level = [value for group in groups for value in group]
    _require(not level, "its parameters are nested too deeply")
    json.dumps(parameters, ensure_ascii=False, allow_nan=False).encode()


def _check_casts(model: Ensemble) -> None:
    """Only the database knows which dates, intervals and decimals it can read."""
    stored: list[tuple[Feature, Sequence[str]]] = [(model.target, model.target.categories)]
    for split in (node.split for tree in model.trees for node in tree.nodes() if node.split):
        threshold = [split.threshold] if isinstance(split.threshold, str) else []
        stored.append((model.features[split.feature], [*chain(*split.groups), *threshold]))
    by_type: dict[str, set[str]] = defaultdict(set)
    for feature, values in stored:
        if feature.family == "decimal" or (values and feature.family not in ("text", "boolean")):
            by_type[feature.type].update(values)
    if not by_type:
        return
    with connect(None) as backend:
        for type_, texts in by_type.items():
            listed = backend.dialect.table({"cell": constants.Constants("TEXT", list(texts))})
            try:
                backend.fetch(
                    sql(f"SELECT count(DISTINCT CAST(cell AS {type_})) FROM $listed AS listed", listed=listed)
                )
            except EngineError as error:
                raise ValueError(f"a value is not a {type_}") from error


def _read_feature(entry: Mapping[str, Any], ordered: bool, categories: tuple[str, ...] = ()) -> Feature:
    feature = Feature(_get(entry, "name", str), _get(entry, "type", str), ordered, categories)
    # A type is the only stored text that goes into SQL unquoted.
    _require(bool(feature.has_order if ordered else feature.family), f"{feature.type!r} is not a usable type")
    _require(bool(feature.name) and "\0" not in feature.name, "a column has no usable name")
    _check_values(feature, categories)
    return feature


def _check_values(column: Column, values: tuple[str, ...]) -> None:
    for value in values:
        _require(column.family != "boolean" or value in ("true", "false"), f"{value!r} is not a boolean")
        parsed = column.parse(value)
        _require(parsed == parsed, f"{value!r} is not a value")


def _read_tree(entries: list[dict[str, Any]], features: tuple[Feature, ...], classes: int) -> Node:
    """Nodes are listed parents first, each followed by its subtrees."""
    root = None
    unfinished: list[tuple[Node, int, int]] = []  # With their number of branches, and their depth.
    for entry in entries:
        node = Node(_amounts(_get(entry, "counts", list), "counts"), _amounts([entry["rows"]], "rows")[0])
        _require(len(node.counts) == classes, "a node's counts do not match the classes")
        _require(root is None or bool(unfinished), "a tree has nodes to spare")
        root, depth = root or node, 0
        if unfinished:
            parent, branches, depth = unfinished[-1]
            parent.children.append(node)
            if len(parent.children) == branches:
                unfinished.pop()
        if entry.keys() - {"rows", "counts"}:
            _require(depth < limits.DEPTH, f"a tree is deeper than {limits.DEPTH:,}")
            _require(node.weight > 0 and node.rows > 0, "a node without rows is split")
            node.split = _read_split(entry, features)
            unfinished.append((node, entry["branches"], depth + 1))
    if root is None or unfinished:
        raise ValueError("a tree is cut short")
    return root


def _read_split(entry: Mapping[str, Any], features: tuple[Feature, ...]) -> Split:
    index, branches = _get(entry, "feature", int), _get(entry, "branches", int)
    _require(0 <= index < len(features), "a node tests an unknown feature")
    feature, threshold = features[index], entry.get("threshold")
    groups = tuple(tuple(_items({"groups": g}, "groups", str)) for g in _items({"groups": [], **entry}, "groups", list))
    names = tuple(name for group in groups for name in group)
    _require(
        feature.ordered != bool(groups) and all(groups) and len(set(names)) == len(names),
        "a test is not valid",
    )
    _check_values(feature, names)
    if feature.family == "float" and threshold == "-inf":
        threshold = -math.inf
    elif isinstance(threshold, str) and feature.ordered and feature.family != "float":
        _check_values(feature, (threshold,))
    elif threshold is not None:
        valid = feature.ordered and feature.is_number and type(threshold) in (int, float) and math.isfinite(threshold)
        _require(valid, "a threshold is not valid")
        threshold = float(threshold)
    split = Split(index, threshold, groups, _get(entry, "missing", int) if "missing" in entry else None)
    _require(split.missing is None or 0 <= split.missing <= split.known_branches, "a missing branch is not valid")
    expected = split.known_branches + (split.missing == split.known_branches)
    _require(branches == expected >= 2, "a node has the wrong number of branches")
    return split


def _get(entry: Mapping[str, Any], key: str, kind: type[T]) -> T:
    value: T = entry[key]
    _require(_is(value, kind), f"{key!r} has the wrong type")
    return value


def _items(entry: Mapping[str, Any], key: str, kind: type[T]) -> list[T]:
    values: list[T] = _get(entry, key, list)
    _require(all(_is(value, kind) for value in values), f"{key!r} holds a value of the wrong type")
    return values


def _is(value: object, kind: type) -> bool:
    if isinstance(value, str):
        value.encode()  # JSON can spell half a character, which nothing could print.
    return type(value) is kind


def _amounts(values: list[Any], key: str) -> tuple[float, ...]:
    _require(all(type(value) in (int, float) and 0 <= value < 1e100 for value in values), f"{key!r} is not valid")
    return tuple(map(float, values))


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
