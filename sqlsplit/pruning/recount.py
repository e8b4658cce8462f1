"""Sends a node's rows through another subtree, to see how that subtree would do in its place."""

from collections.abc import Sequence
from itertools import count

from sqlsplit.counts.layout import Sums
from sqlsplit.engine.sql import sql
from sqlsplit.splits.choices import shares, spread
from sqlsplit.trees.grower import Grower
from sqlsplit.trees.nodes import Node
from sqlsplit.trees.router import Move


def recount(grower: Grower, root: Node, trials: Sequence[tuple[Node, Node]]) -> None:
    """Set the counts of each trial subtree. No trial's node may lie below another's. It reads `scratch.coded`."""
    layout, stand_ins = grower.search.layout, dict(trials)
    on_the_way = _ancestors(root, set(stand_ins))
    grower.search.dataset.engine.create("rows", sql("SELECT * FROM scratch.coded"))
    ids = count(1)
    level = {0: stand_ins.get(root, root)}
    while level:
        tests = [Move(number, node.split) for number, node in level.items() if node.split]
        trying = [test for test in tests if level[test.node] not in on_the_way]
        for number, tallies in (grower.router.tally(trying) if trying else {}).items():
            children = level[number].children
            known = [_total(tallies.get(branch, []), len(layout.sums("w"))) for branch in range(len(children))]
            missing = _total(tallies[None], len(known[0])) if None in tallies else None
            for child, sums in zip(children, spread(layout, known, missing), strict=True):
                counted = grower.node(sums)
                child.counts, child.rows = counted.counts, counted.rows

        below: dict[int, Node] = {}
        for test in tests:
            node = level[test.node]
            going_on = [
                c in on_the_way or c in stand_ins if node in on_the_way else bool(c.split) for c in node.children
            ]
            test.children = [next(ids) if goes else None for goes in going_on]
            test.shares = shares(layout, [child.counts for child in node.children])
            below |= {n: stand_ins.get(c, c) for n, c in zip(test.children, node.children, strict=True) if n}
        if below:
            grower.router.move(tests, compact=True)
        level = below


def _total(parts: Sequence[Sums], width: int) -> Sums:
    return tuple(map(sum, zip(*parts, strict=True))) or (0.0,) * width


def _ancestors(root: Node, nodes: set[Node]) -> set[Node]:
    found: set[Node] = set()
    for node in reversed(root.nodes()):
        if any(child in nodes or child in found for child in node.children):
            found.add(node)
    return found
