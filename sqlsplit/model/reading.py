"""From a JSON document to a model.

A document is untrusted. msgspec checks each field's type and range, and these functions check that the fields agree.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from sqlsplit import limits
from sqlsplit.errors import ModelError
from sqlsplit.model.document import COPIED, FORMAT, LARGEST_ADDEND, VERSION, StoredFeature, StoredModel, StoredNode
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.model.values import check_values
from sqlsplit.schema.columns import Derivation, Feature


class _Heading(msgspec.Struct):
    format: Any = None
    version: Any = None


def from_document(document: object, origin: str) -> Ensemble:
    return _read(partial(msgspec.convert, document), origin)


def from_json(text: bytes, origin: str) -> Ensemble:
    """Several times quicker than by way of lists and dictionaries. Raises DecodeError if the text is not JSON."""
    return _read(partial(msgspec.json.decode, text), origin)


def _read(decode: Callable[..., Any], origin: str) -> Ensemble:
    try:
        heading = decode(type=_Heading)
    except msgspec.ValidationError:
        decode(type=Any)  # It may not even be JSON.
        heading = _Heading()
    if heading.format != FORMAT:
        raise ModelError(f"{origin} is not a sqlsplit model.")
    version = heading.version
    if type(version) is int and version > VERSION:
        raise ModelError(
            f"{origin} has format version {version}, and this sqlsplit reads up to version {VERSION}. Upgrade sqlsplit."
        )
    try:
        _require(type(version) is int and version >= 1, "it has no format version")
        return _read_model(decode(type=StoredModel))
    except (msgspec.ValidationError, ValueError, ArithmeticError) as error:
        raise ModelError(f"{origin} is damaged: {error}. Restore it from a copy, or fit it again.") from error


def _read_model(stored: StoredModel) -> Ensemble:
    target = Feature(stored.target.name, stored.target.type, stored.target.ordered, stored.target.classes)
    features = tuple(map(_read_feature, stored.features))
    for column in (target, *(feature.base for feature in features)):
        # A type is the only stored text that goes into SQL unquoted.
        _require(column.has_order if column.ordered else column.family, f"{column.type!r} is not a usable type")
    classes = len(target.categories)
    sizes = {len(stored.class_weights), len(stored.costs)} - {0} | {len(row) for row in stored.costs}
    if target.ordered:
        _require(target.type == "DOUBLE" and not classes, "a numeric target is a DOUBLE without classes")
        _require(
            stored.kind in ("tree", "forest", "additive") and not stored.spreads, "its kind takes no numeric target"
        )
    _require(classes or target.ordered, "it has no classes")
    _require(_distinct(target.categories), "two classes are the same")
    _require(_distinct([feature.name for feature in features]), "two features have the same name")
    _require(sizes <= {classes}, "class_weights or costs do not match the classes")
    _require(stored.positive is None or stored.positive < classes, "the positive class is not among the classes")
    _require(stored.kind != "tree" or len(stored.trees) == 1, "it has the wrong number of trees")
    _require(_fits(stored.parameters, limits.PARAMETER_NESTING), "its parameters are nested too deeply")
    additive = stored.kind == "additive"
    if additive:
        _check_addends(stored, classes)
    else:
        _check_estimates(stored, classes)
    model = Ensemble(
        parameters=stored.parameters,
        target=target,
        features=features,
        trees=tuple(_read_tree(tree.nodes, features) for tree in stored.trees),
        votes=tuple(tree.vote for tree in stored.trees),
        adds_to=tuple(tree.adds_to for tree in stored.trees if additive),
        roles=dict(stored.roles.items()),
        **{name: getattr(stored, name) for name in COPIED},
    )
    _require(all(tree.weight for tree in model.trees) and model.trees[0].rows, "a tree has no rows")
    check_values(model)
    return model


def _read_feature(entry: StoredFeature) -> Feature:
    if not (stored := entry.derived):
        return Feature(entry.name, entry.type, entry.ordered)
    base = Feature(stored.column, stored.type, stored.kind != "rank", stored.categories)
    if stored.kind == "rank":
        valid = entry.ordered and _distinct(base.categories) and stored.unlisted < len(base.categories) + 1
    else:
        valid = base.family == "timestamp" or (base.family == "date" and stored.kind != "hour")
    _require(valid and entry.type == "INTEGER", f"the {stored.kind} of {stored.column!r} is not valid")
    return Feature(entry.name, entry.type, entry.ordered, derived=Derivation(stored.kind, base, stored.unlisted))


def _read_tree(entries: list[StoredNode], features: Sequence[Feature]) -> Node:
    roots: list[Node] = []
    vacancies = [(roots, 0)]  # For each node still to come: the list that it joins, and its depth. The next is last.
    for entry in entries:
        _require(vacancies, "a tree has nodes to spare")
        siblings, depth = vacancies.pop()
        node = Node(entry.counts, entry.rows, value=entry.value, mean=entry.mean, variance=entry.variance)
        siblings.append(node)
        if entry.feature is not None or entry.branches:
            _require(depth < limits.DEPTH, f"a tree is deeper than {limits.DEPTH:,}")
            _require(node.weight and node.rows, "a node without rows is split")
            node.split = _read_split(entry, features)
            node.children = children = list[Node]()
            vacancies += [(children, depth + 1)] * entry.branches
    _require(not vacancies, "a tree is cut short")
    return roots[0]


def _check_estimates(stored: StoredModel, classes: int) -> None:
    """A numeric target has no classes, and its nodes have one count and one value."""
    _require(stored.link == "identity" and not stored.base, "its kind takes no link or base")
    for entry in (entry for tree in stored.trees for entry in tree.nodes):
        value = entry.value
        _require(len(entry.counts) == max(classes, 1), "a node's counts do not match the classes")
        if not classes:
            _require(value and len(value) == 1, "a node has no prediction")
        elif value is not None:
            _require(len(value) == classes and any(value) and all(0 <= p <= 1 for p in value), "a value is not valid")


def _check_addends(stored: StoredModel, classes: int) -> None:
    suits = {"identity": not classes, "log": not classes, "logit": classes == 2, "softmax": classes > 0}
    scores = classes if stored.link == "softmax" else 1
    _require(suits[stored.link], f"the link {stored.link!r} does not suit its target")
    _require(len(stored.base) == scores, "its base does not match the classes")
    _require(not stored.spreads and all(tree.vote == 1 for tree in stored.trees), "its trees cannot vote or spread")
    _require(all(tree.adds_to < scores for tree in stored.trees), "a tree adds to an unknown score")
    for entry in (entry for tree in stored.trees for entry in tree.nodes):
        _require(len(entry.counts) == 1, "a node has no count, or several")
        _require(entry.value and len(entry.value) == 1 and abs(entry.value[0]) < LARGEST_ADDEND, "a value is not valid")


def _read_split(entry: StoredNode, features: Sequence[Feature]) -> Split:
    if entry.feature is None or entry.feature >= len(features):
        raise ValueError("a node tests an unknown feature")
    feature, threshold = features[entry.feature], entry.threshold
    if feature.family == "float" and threshold == "-inf":
        threshold = -math.inf
    elif isinstance(threshold, str):
        _require(feature.ordered and feature.family != "float", "a threshold is not valid")
    elif threshold is not None:
        _require(feature.ordered and feature.is_number and math.isfinite(threshold), "a threshold is not valid")
    # A forest repeats each category thousands of times, and one copy of it takes less memory and hashing.
    groups = tuple(tuple(map(sys.intern, group)) for group in entry.groups)
    entry.groups = ()
    split = Split(entry.feature, threshold, groups, entry.missing, entry.unseen)
    _require(feature.ordered != bool(split.groups), "a test does not suit its feature")
    _require(all(group or n == split.unseen for n, group in enumerate(split.groups)), "a branch has no categories")
    _require(_distinct(split.categories), "a test lists a category twice")
    _require(split.unseen is None or split.unseen < len(split.groups), "an unseen branch is not valid")
    _require((split.missing or 0) <= split.known_branches, "a missing branch is not valid")
    expected = split.known_branches + (split.missing == split.known_branches)
    _require(entry.branches == expected >= 2, "a node has the wrong number of branches")
    return split


def _fits(value: object, levels: int) -> bool:
    """Whether lists and dictionaries are nested no deeper than this."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_fits(item, levels - 1) for item in inner)


def _distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
