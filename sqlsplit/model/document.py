"""A model as a JSON document, and back.

A document is untrusted. The structs below declare its fields, whose types and ranges msgspec checks, and the functions
check that the fields agree with each other. Each version only adds fields that have defaults.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sqlsplit import limits
from sqlsplit.errors import ModelError
from sqlsplit.model.ensemble import Ensemble, Kind, Link
from sqlsplit.model.tree import Node, Split
from sqlsplit.model.values import check_values
from sqlsplit.schema.columns import Derivation, Feature

FORMAT = "sqlsplit model"
VERSION = 3
"""The latest. Only additive models are written in it, so that earlier releases can still open the others."""
VOTING_VERSION = 2

_LARGEST_ADDEND = 10 * limits.TARGET

_Place = Annotated[int, Meta(ge=0)]
_Amount = Annotated[float, Meta(ge=0, lt=1e100)]
_Factor = Annotated[float, Meta(gt=0, lt=1e100)]
_Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_Addend = Annotated[float, Meta(gt=-_LARGEST_ADDEND, lt=_LARGEST_ADDEND)]
_Name = Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]


class _Heading(Struct):
    format: Any = None
    version: Any = None


class _Target(Struct, omit_defaults=True):
    name: _Name
    type: str
    classes: Annotated[tuple[str, ...], Meta(max_length=limits.CLASSES)]
    ordered: bool = False


class _Derivation(Struct):
    kind: Literal["weekday", "hour", "month", "rank"]
    column: _Name
    type: str
    categories: tuple[str, ...]
    unlisted: _Amount


class _Feature(Struct, omit_defaults=True):
    name: _Name
    type: str
    ordered: bool
    derived: _Derivation | None = None


class _Node(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    rows: _Amount
    counts: tuple[_Amount, ...]
    value: tuple[_Finite, ...] | None = None
    mean: _Finite = 0.0
    variance: Annotated[float, Meta(ge=0, le=sys.float_info.max)] = 0.0
    feature: _Place | None = None
    branches: _Place = 0
    threshold: float | str | None = None
    groups: tuple[tuple[str, ...], ...] = ()
    missing: _Place | None = None
    unseen: _Place | None = None


class _Tree(Struct, omit_defaults=True):
    vote: _Factor
    nodes: list[_Node]
    """Parents first, each followed by its subtrees."""
    adds_to: _Place = 0


class _Model(Struct, kw_only=True):
    algorithm: str
    parameters: dict[str, Any]
    kind: Kind
    target: _Target
    features: Annotated[list[_Feature], Meta(max_length=limits.FEATURES)]
    positive: _Place | None = None
    roles: dict[Literal["weight", "frequency", "exposure", "group", "time"], _Name] = {}
    missing_marks: tuple[str, ...] = ()
    spreads: bool
    smoothing: _Amount
    class_weights: tuple[_Factor, ...]
    costs: tuple[tuple[_Amount, ...], ...]
    notices: tuple[str, ...]
    link: Link = "identity"
    base: tuple[_Addend, ...] = ()
    trees: Annotated[list[_Tree], Meta(min_length=1)]


_COPIED = (
    "algorithm",
    "kind",
    "positive",
    "spreads",
    "smoothing",
    "class_weights",
    "costs",
    "notices",
    "missing_marks",
    "link",
    "base",
)
"""The fields that a model and its document hold in the same form."""


def to_document(model: Ensemble) -> dict[str, Any]:
    fields: dict[str, Any] = {name: getattr(model, name) for name in _COPIED} | {"roles": dict(model.roles)}
    stored = _Model(
        parameters=dict(model.parameters),
        target=_Target(model.target.name, model.target.type, model.target.categories, model.target.ordered),
        features=list(map(_write_feature, model.features)),
        trees=[
            _Tree(vote, list(map(_write_node, tree.nodes())), adds_to)
            for tree, vote, adds_to in zip(model.trees, model.votes, model.adds_to or repeat(0), strict=False)
        ],
        **fields,
    )
    # msgspec does not know subclasses of float, such as NumPy's.
    document = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(stored, enc_hook=float)}
    if not model.is_additive:
        document["version"] = VOTING_VERSION
        del document["link"], document["base"]
    return document


def _write_feature(feature: Feature) -> _Feature:
    entry, base = _Feature(feature.name, feature.type, feature.ordered), feature.base
    if derived := feature.derived:
        ranked = base.categories if feature.is_rank else ()
        entry.derived = _Derivation(derived.kind, base.name, base.type, ranked, derived.unlisted)
    return entry


def _write_node(node: Node) -> _Node:
    entry = _Node(node.rows, node.counts, node.value)
    if node.mean:
        entry.mean = node.mean
    if node.variance:
        entry.variance = node.variance
    if split := node.split:
        entry.feature, entry.branches = split.feature, len(node.children)
        entry.threshold = "-inf" if split.threshold == -math.inf else split.threshold  # JSON has no infinity.
        entry.groups, entry.missing, entry.unseen = split.groups, split.missing, split.unseen
    return entry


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
        return _read_model(decode(type=_Model))
    except (msgspec.ValidationError, ValueError, ArithmeticError) as error:
        raise ModelError(f"{origin} is damaged: {error}. Restore it from a copy, or fit it again.") from error


def _read_model(stored: _Model) -> Ensemble:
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
        **{name: getattr(stored, name) for name in _COPIED},
    )
    _require(all(tree.weight for tree in model.trees) and model.trees[0].rows, "a tree has no rows")
    check_values(model)
    return model


def _read_feature(entry: _Feature) -> Feature:
    if not (stored := entry.derived):
        return Feature(entry.name, entry.type, entry.ordered)
    base = Feature(stored.column, stored.type, stored.kind != "rank", stored.categories)
    if stored.kind == "rank":
        valid = entry.ordered and _distinct(base.categories) and stored.unlisted < len(base.categories) + 1
    else:
        valid = base.family == "timestamp" or (base.family == "date" and stored.kind != "hour")
    _require(valid and entry.type == "INTEGER", f"the {stored.kind} of {stored.column!r} is not valid")
    return Feature(entry.name, entry.type, entry.ordered, derived=Derivation(stored.kind, base, stored.unlisted))


def _read_tree(entries: list[_Node], features: Sequence[Feature]) -> Node:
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
            vacancies += [(node.children, depth + 1)] * entry.branches
    _require(not vacancies, "a tree is cut short")
    return roots[0]


def _check_estimates(stored: _Model, classes: int) -> None:
    """A numeric target has no classes, and its nodes have one count and one value."""
    _require(stored.link == "identity" and not stored.base, "its kind takes no link or base")
    for entry in (entry for tree in stored.trees for entry in tree.nodes):
        value = entry.value
        _require(len(entry.counts) == max(classes, 1), "a node's counts do not match the classes")
        if not classes:
            _require(value and len(value) == 1, "a node has no prediction")
        elif value is not None:
            _require(len(value) == classes and any(value) and all(0 <= p <= 1 for p in value), "a value is not valid")


def _check_addends(stored: _Model, classes: int) -> None:
    suits = {"identity": not classes, "log": not classes, "logit": classes == 2, "softmax": classes > 0}
    scores = classes if stored.link == "softmax" else 1
    _require(suits[stored.link], f"the link {stored.link!r} does not suit its target")
    _require(len(stored.base) == scores, "its base does not match the classes")
    _require(not stored.spreads and all(tree.vote == 1 for tree in stored.trees), "its trees cannot vote or spread")
    _require(all(tree.adds_to < scores for tree in stored.trees), "a tree adds to an unknown score")
    for entry in (entry for tree in stored.trees for entry in tree.nodes):
        _require(len(entry.counts) == 1, "a node has no count, or several")
        _require(
            entry.value and len(entry.value) == 1 and abs(entry.value[0]) < _LARGEST_ADDEND, "a value is not valid"
        )


def _read_split(entry: _Node, features: Sequence[Feature]) -> Split:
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
