"""The fields of a model's JSON document, and how it is written. Each version only adds fields that have defaults."""

import math
import sys
from itertools import repeat
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sqlsplit import limits
from sqlsplit.model.ensemble import Ensemble, Kind, Link
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature

FORMAT = "sqlsplit model"
VERSION = 3
"""The latest. Only additive models are written in it, so that earlier releases can still open the others."""
VOTING_VERSION = 2

LARGEST_ADDEND = 10 * limits.TARGET

_Place = Annotated[int, Meta(ge=0)]
_Amount = Annotated[float, Meta(ge=0, lt=1e100)]
_Factor = Annotated[float, Meta(gt=0, lt=1e100)]
_Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_Addend = Annotated[float, Meta(gt=-LARGEST_ADDEND, lt=LARGEST_ADDEND)]
_Name = Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]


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


class StoredFeature(Struct, omit_defaults=True):
    name: _Name
    type: str
    ordered: bool
    derived: _Derivation | None = None


class StoredNode(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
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
    nodes: list[StoredNode]
    """Parents first, each followed by its subtrees."""
    adds_to: _Place = 0


class StoredModel(Struct, kw_only=True):
    algorithm: str
    parameters: dict[str, Any]
    kind: Kind
    target: _Target
    features: Annotated[list[StoredFeature], Meta(max_length=limits.FEATURES)]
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


COPIED = (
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
    fields: dict[str, Any] = {name: getattr(model, name) for name in COPIED} | {"roles": dict(model.roles)}
    stored = StoredModel(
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


def _write_feature(feature: Feature) -> StoredFeature:
    entry, base = StoredFeature(feature.name, feature.type, feature.ordered), feature.base
    if derived := feature.derived:
        ranked = base.categories if feature.is_rank else ()
        entry.derived = _Derivation(derived.kind, base.name, base.type, ranked, derived.unlisted)
    return entry


def _write_node(node: Node) -> StoredNode:
    entry = StoredNode(node.rows, node.counts, node.value)
    if node.mean:
        entry.mean = node.mean
    if node.variance:
        entry.variance = node.variance
    if split := node.split:
        entry.feature, entry.branches = split.feature, len(node.children)
        entry.threshold = "-inf" if split.threshold == -math.inf else split.threshold  # JSON has no infinity.
        entry.groups, entry.missing, entry.unseen = split.groups, split.missing, split.unseen
    return entry
