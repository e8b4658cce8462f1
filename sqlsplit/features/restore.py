"""Turns a single tree's tests on prepared features back into tests that people read."""

import math
from dataclasses import replace

from msgspec import structs

from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Derivation
from sqlsplit.scoring.held_out import recounted

Reach = frozenset[str | None]
"""The categories that can reach a node. None stands for all those that are not listed."""


def with_category_sets(model: Ensemble, dataset: Dataset) -> Ensemble:
    """Each threshold on a rank becomes a set of categories. It changes the tree in place.

    The tree grew on ranks that differ from fold to fold, so the rows are counted again by where they now go. The
    nodes' values stay, as those were not learned from the rows' own labels.
    """
    ranks = {index: f.derived for index, f in enumerate(model.features) if f.derived and f.derived.kind == "rank"}
    plain = [replace(f.base, categories=()) if index in ranks else f for index, f in enumerate(model.features)]
    places = {name: place for place, name in enumerate(dict.fromkeys(feature.name for feature in plain))}
    needs_recount = not ranks.keys().isdisjoint(model.tested)
    stack: list[tuple[Node, dict[str, Reach]]] = [(model.trees[0], {})]
    while stack:
        node, reach = stack.pop()
        if not (split := node.split):
            continue
        name, rank = plain[split.feature].name, ranks.get(split.feature)
        below = [reach] * len(node.children)
        if rank:
            sides = _sides(rank, split, reach.get(name, frozenset([*rank.base.categories, None])))
            if not all(sides):
                _without_empty_side(node, sides)
                if node.split is not split or not node.split:
                    stack.append((node, reach))
                    continue
                split, sides = structs.replace(split, missing=1), [max(sides, key=len)]
            groups = tuple(rank.base.sort(name for name in side if name is not None) for side in sides)
            unseen = next((branch for branch, side in enumerate(sides) if None in side), None)
            groups = tuple(() if branch == unseen else group for branch, group in enumerate(groups))
            split = Split(split.feature, None, groups, split.missing, unseen)
            below = [reach | {name: side} for side in (*sides, frozenset[str | None]())]
        node.split = structs.replace(split, feature=places[name])
        stack += zip(node.children, below, strict=False)
    model = replace(model, features=tuple({feature.name: feature for feature in plain}.values()))
    if needs_recount:
        _recount(model, dataset)
    return replace(model)  # A new object, as the old one has cached what it tests.


def _sides(rank: Derivation, split: Split, reach: Reach) -> list[Reach]:
    threshold = math.inf if split.threshold is None else float(split.threshold)
    left = reach & {*rank.base.categories[: int(min(threshold, 1e9))], *[None] * (rank.unlisted <= threshold)}
    return [left, reach - left]


def _without_empty_side(node: Node, sides: list[Reach]) -> None:
    """If missing values go there, it becomes their branch and comes last. Otherwise the other child takes over."""
    assert node.split
    empty = int(bool(sides[0]))
    if node.split.missing == empty and any(sides):
        node.children = [node.children[1 - empty], node.children[empty]]
    else:
        _take_over(node, node.children[1 - empty if any(sides) else node.missing_branch])


def _take_over(node: Node, child: Node) -> None:
    node.split, node.children, node.value = child.split and structs.replace(child.split), child.children, child.value


def _recount(model: Ensemble, dataset: Dataset) -> None:
    root = model.trees[0]
    found = recounted(model, dataset)
    scale = root.weight / found[root].weight
    for node in reversed(root.nodes()):
        real = found[node]
        node.counts, node.rows = tuple(float(f"{count * scale:.12g}") for count in real.counts), real.rows
        node.mean, node.variance = float(f"{real.mean:.12g}"), float(f"{real.variance:.9g}")
        if node.split and len(reached := [child for child in node.children if child.rows]) < 2:
            _take_over(node, (reached or node.children)[0])


def with_whole_thresholds(model: Ensemble, dataset: Dataset) -> None:
    """In a column of whole numbers, `<= 15` says the same as `<= 15.5`."""
    tests = [(node, node.split) for node in model.trees[0].nodes() if node.split]
    fields = {field.feature.name: field for field in dataset.fields}
    for index, feature in enumerate(model.features):
        own = [(node, split, split.threshold) for node, split in tests if split.feature == index]
        halves = [(node, split, limit) for node, split, limit in own if isinstance(limit, float) and limit % 0.5 == 0]
        if halves and not feature.derived and dataset.is_whole(fields[feature.name]):
            for node, split, limit in halves:
                node.split = structs.replace(split, threshold=limit // 1)
