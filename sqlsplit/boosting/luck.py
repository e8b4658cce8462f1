"""Trees that know single days' luck, such as their weather. That helps with more rows of those days, and no others."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from sqlsplit.boosting.pool import Tree
from sqlsplit.data.profile import Field
from sqlsplit.features.clock import Lucky
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split


def for_seen_days(tree: Tree, fields: Sequence[Field]) -> Tree:
    """Under a test that adds nothing to the score of a later day."""
    [(clock, last)] = [(place, f.last) for place, f in enumerate(fields) if isinstance(f, Lucky) and f.last is not None]
    root = tree.root.as_leaf()
    root.split, root.children = Split(clock, last, missing=0), [tree.root, Node((0.0,), 0.0, value=(0.0,))]
    return replace(tree, root=root)


def with_each_feature_once(model: Ensemble) -> Ensemble:
    """A column may have been learned from both coarse and as it is. This changes the trees in place."""
    features = {feature.name: feature for feature in model.features}
    if len(features) < len(model.features):
        places = {name: place for place, name in enumerate(features)}
        for node in model.nodes:
            if split := node.split:
                node.split = structs.replace(split, feature=places[model.features[split.feature].name])
    return replace(model, features=tuple(features.values()))
