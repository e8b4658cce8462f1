"""Sends a node's rows through another subtree, to see how that subtree would do in its place."""

from collections.abc import Sequence
from itertools import count

from sqlsplit.growth.layout import Rows
from sqlsplit.growth.nodes import root_nodes
from sqlsplit.growth.routing import Move, route, sums_by_branch
from sqlsplit.growth.search.results import shares, spread
from sqlsplit.model.tree import Node

Level = dict[int, Node]
"""Nodes by the id that their rows have."""


class Recounter:
    """Keeps a copy of the rows of each node that it passes, so that no stretch of the tree is travelled twice."""

    def __init__(self, rows: Rows, root: Node) -> None:
        self._root = root
        self._row_weight = root_nodes(rows)[0].row_weight
        self._ids = count(1)
        self._visited = {root: 0}
        self._visits = rows.derive(f"SELECT * FROM {rows.table}")

    def close(self) -> None:
        self._visits.table.free()

    def __call__(self, trials: Sequence[tuple[Node, Node]]) -> None:
        """Set the counts of each trial subtree to those of its node's rows."""
        self._visit([node for node, _ in trials])
        level = {self._visited[node]: subtree for node, subtree in trials}
        rows = self._rows_of(level)
        while level:
            self._count_children(rows, level)
            rows, level = self._descend(rows, level, {c for node in level.values() for c in node.children if c.split})
        rows.table.free()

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
        rows, level = self._descend(self._rows_of(level), level, ahead)
        while level:
            rows.backend.insert(self._visits.table, f"SELECT * FROM {rows.table}")
            self._visited |= {node: id_ for id_, node in level.items()}
            rows, level = self._descend(rows, level, ahead)
        rows.table.free()

    def _rows_of(self, level: Level) -> Rows:
        visits = self._visits
        with visits.backend.upload({"node": "INT"}, [(id_,) for id_ in level], "starts") as starts:
            return visits.derive(f"SELECT visits.* FROM {visits.table} AS visits JOIN {starts} USING (node)")

    def _count_children(self, rows: Rows, level: Level) -> None:
        schema = rows.layout.schema
        nothing = [0.0] * len(schema.sums("sum"))
        found = sums_by_branch(rows, [Move(id_, node.split) for id_, node in level.items() if node.split])
        for id_, node in level.items():
            known = [found.get((id_, branch), nothing) for branch in range(len(node.children))]
            for child, sums in zip(node.children, spread(schema, known, found.get((id_, None))), strict=True):
                counted = rows.layout.leaf(sums, self._row_weight)
                child.counts, child.rows = counted.counts, counted.rows

    def _descend(self, rows: Rows, level: Level, wanted: set[Node]) -> tuple[Rows, Level]:
        """Move the rows on to those of the level's children that are wanted."""
        moves = []
        below: Level = {}
        for parent, node in sorted(level.items()):
            ids = {branch: next(self._ids) for branch, child in enumerate(node.children) if child in wanted}
            if node.split and ids:
                moves.append(Move(parent, node.split, ids, shares([child.weight for child in node.children])))
                below |= {id_: node.children[branch] for branch, id_ in ids.items()}
        return route(rows, moves) if moves else rows, below
