"""Grows any number of trees breadth-first, a whole level in each pass over the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from sqlsplit import feedback, limits
from sqlsplit.counts.groups import Group
from sqlsplit.counts.layout import Sums
from sqlsplit.model.tree import Node
from sqlsplit.splits.choices import Choice, shares
from sqlsplit.splits.rules import QUINLAN_TIE, TIE
from sqlsplit.splits.search import Search
from sqlsplit.trees.garbage import collection_paused
from sqlsplit.trees.router import Move, Router
from sqlsplit.trees.stops import Stops, keep_best_first

Draw = Callable[[int], Sequence[int]]
"""From a tree's number, the features that its next node may be split on."""


@dataclass(eq=False, slots=True, kw_only=True)
class Bud(Group):
    """A node that may yet be split."""

    node: Node
    tree: int
    branch: int = 0
    depth: int = 0
    weak_above: int = 0


class Grower:
    """Grows a tree from each node that the rows of `scratch.rows` are at. The nodes are numbered from 0."""

    def __init__(self, search: Search, draw: Draw | None = None) -> None:
        self.search = search
        self.router = Router(search.dataset, search.layout, spreads=search.spreads)
        self._layout = layout = search.layout
        self._stops: Sequence[Stops] = ()
        self._draw = draw
        # Spread rows have fractional sizes, which C4.5 compares with a tolerance.
        self._slack = QUINLAN_TIE if search.rules.quinlan else 0.0
        groups = search.counter.roots()
        self._row_weights = [layout.weight(g.sums) / layout.size(g.sums) * layout.row_size for g in groups]
        self._ids = count(groups[-1].id + 1)
        self.roots = [
            Bud(id=group.id, sums=group.sums, records=group.records, node=self.node(group.sums, tree), tree=tree)
            for tree, group in enumerate(groups)
        ]

    def node(self, sums: Sums, tree: int = 0) -> Node:
        layout, row_weight = self._layout, self._row_weights[tree]
        if not any(sums):  # Most of C4.5's branches.
            return Node(sums[: layout.classes], 0.0)
        counts = tuple([weight / row_weight for weight in sums[: layout.classes]])
        return Node(counts, layout.size(sums) / layout.row_size)

    @collection_paused()
    def grow(self, stops: Sequence[Stops], at_root: Callable[[], None]) -> list[Node]:
        """Each tree has its own stops. `at_root` is called while `scratch.cells` holds the last root's cells."""
        self._stops, level = stops, self.roots
        for bud in level:
            bud.open = self._can_split(bud)
        stored = everything = sum(bud.records for bud in level)
        while any(bud.open for bud in level):
            families = self._split(level)
            if level is self.roots:
                at_root()
            families = [family for family in families if any(child.open for child in family[1])]
            level = [child for _, children in families for child in children]
            if live := sum(bud.records for bud in level if bud.open):
                moved = sum(bud.records for bud in level)
                compact = moved < stored / 2
                stored = moved if compact else stored
                self.router.move([self._move(*family) for family in families], compact=compact)
                feedback.progress("Growing", max(level[0].depth / stops[0].max_depth, 1 - live / everything))
        return [root.node for root in self.roots]

    def _split(self, level: list[Bud]) -> list[tuple[Bud, list[Bud]]]:
        """Split the level's open nodes. Returns those that were split, each with its children."""
        buds = {bud.id: bud for bud in level}
        families = []
        for choice in self._choose(level):
            bud = buds[choice.node]
            decrease = choice.gain * bud.node.weight / self.roots[bud.tree].node.weight
            if decrease >= self._stops[bud.tree].min_decrease - TIE:
                bud.node.decrease = round(decrease, 12)
                families.append((bud, self._attach(bud, choice)))
        if most := self._stops[0].max_leaves:
            hopeful = set().union(*(keep_best_first(root.node, most) for root in self.roots))
            families = [(bud, children) for bud, children in families if bud.node.split]
            for _, children in families:
                for child in children:
                    child.open &= child.node in hopeful
        return families

    def _choose(self, level: list[Bud]) -> list[Choice]:
        if not self._draw:
            return self.search.best(level)
        for bud in level:
            bud.features = self._draw(bud.tree) if bud.open else ()
        choices = self.search.best(level)
        # A node whose drawn features cannot split it may use any.
        settled = {choice.node for choice in choices}
        stuck = [replace(bud, features=None, parent=None) for bud in level if bud.open and bud.id not in settled]
        return sorted(choices + self.search.best(stuck), key=lambda choice: choice.node) if stuck else choices

    def _attach(self, bud: Bud, choice: Choice) -> list[Bud]:
        bud.node.split = choice.split
        bud.node.children = [self.node(sums, bud.tree) for sums in choice.branches]
        weak_above = bud.weak_above + 1 if self._stops[bud.tree].weak(bud.node) else 0
        children = []
        for branch, (sums, node) in enumerate(zip(choice.branches, bud.node.children, strict=True)):
            if not node.rows:
                continue
            child = Bud(
                id=next(self._ids),
                parent=bud.id,
                sums=sums,
                records=bud.records * node.rows / bud.node.rows,
                node=node,
                tree=bud.tree,
                branch=branch,
                depth=bud.depth + 1,
                weak_above=weak_above,
            )
            child.open = self._can_split(child)
            children.append(child)
        return children

    def _can_split(self, bud: Bud) -> bool:
        stops, node = self._stops[bud.tree], bud.node
        if node.rows < stops.min_split - self._slack or bud.weak_above > stops.patience:
            return False
        if len([weight for weight in node.counts if weight > self._slack]) < 2:
            return False
        if bud.depth >= limits.DEPTH:
            self.search.dataset.notice(f"The tree stopped growing at the depth limit of {limits.DEPTH:,}.")
        return bud.depth < stops.max_depth and not stops.hopeless(node)

    def _move(self, bud: Bud, children: list[Bud]) -> Move:
        assert bud.node.split
        # Unless rows are spread, finished children may still be counted, to be subtracted from their parent.
        spreads = self.search.spreads
        ids = {child.branch: child.id for child in children if child.open or not spreads}
        parts = shares(self._layout, [node.counts for node in bud.node.children]) if spreads else ()
        return Move(bud.id, bud.node.split, ids, parts)
