"""Sends a node's rows through another subtree, to see how that subtree would do in its place."""

from collections.abc import Sequence
from itertools import count

from sqlsplit.counts.layout import Sums
from sqlsplit.model.tree import Node
from sqlsplit.splits.choices import shares, spread
from sqlsplit.trees.grower import Grower
from sqlsplit.trees.router import Move


class Recounter:
    """Keeps the rows of each node that it passes in `scratch.visits`, so that no stretch is travelled twice."""

    def __init__(self, grower: Grower, root: Node) -> None:
        self._grower = grower
        self._backend = grower.search.dataset.backend
        self._root = root
        self._ids = count(1)
        self._visited = {root: 0}
        self._backend.create("visits", "SELECT * FROM scratch.coded")

    def __call__(self, trials: Sequence[tuple[Node, Node]]) -> None:
        """Set the counts of each trial subtree to those of its node's rows."""
        self._visit([node for node, _ in trials])
        level = {self._visited[node]: subtree for node, subtree in trials}
        self._start_at(level)
        while level:
            self._count_children(level)
            level = self._descend(level, {child for node in level.values() for child in node.children if child.split})

    def _visit(self, goals: list[Node]) -> None:
        if all(goal in self._visited for goal in goals):
            return
        parents = {child: node for node in self._root.nodes() for child in node.children}
        ahead = set()
        for node in goals:
            while node not in self._visited and node not in ahead:
                ahead.add(node)
                node = parents[node]
        level = {self._visited[parents[node]]: parents[node] for node in ahead if parents[node] in self._visited}
        self._start_at(level)
        while level := self._descend(level, ahead):
            self._backend.append("visits", "SELECT * FROM scratch.rows")
            self._visited |= {node: number for number, node in level.items()}

    def _start_at(self, level: dict[int, Node]) -> None:
        self._backend.load("starts", {"node": "INT"}, [(number,) for number in level])
        self._backend.create("rows", "SELECT visits.* FROM scratch.visits JOIN scratch.starts USING (node)")

    def _count_children(self, level: dict[int, Node]) -> None:
        layout = self._grower.search.layout
        width = len(layout.sums("w"))
        tests = [Move(number, node.split) for number, node in level.items() if node.split]
        for number, tallies in self._grower.router.tally(tests).items():
            children = level[number].children
            known = [_total(tallies.get(branch, []), width) for branch in range(len(children))]
            missing = _total(tallies[None], width) if None in tallies else None
            for child, sums in zip(children, spread(layout, known, missing), strict=True):
                counted = self._grower.node(sums)
                child.counts, child.rows = counted.counts, counted.rows

    def _descend(self, level: dict[int, Node], wanted: set[Node]) -> dict[int, Node]:
        """Move the rows on to those of the level's children that are wanted."""
        moves = []
        below: dict[int, Node] = {}
        for number, node in sorted(level.items()):
            ids = {branch: next(self._ids) for branch, child in enumerate(node.children) if child in wanted}
            if node.split and ids:
                parts = shares(self._grower.search.layout, [child.counts for child in node.children])
                moves.append(Move(number, node.split, ids, parts))
                below |= {id_: node.children[branch] for branch, id_ in ids.items()}
        if moves:
            self._grower.router.move(moves, compact=True)
        return below


def _total(parts: Sequence[Sums], width: int) -> Sums:
    return tuple(map(sum, zip(*parts, strict=True))) or (0.0,) * width
