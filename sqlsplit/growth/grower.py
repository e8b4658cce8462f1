"""Grows any number of trees breadth-first, a whole level in each pass over the rows."""

from collections.abc import Callable, Sequence
from itertools import count

from msgspec.structs import replace

from sqlsplit import feedback
from sqlsplit.growth.histogram.counting import Histogram, histograms
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.nodes import LevelNode, measure_variances
from sqlsplit.growth.routing import Move, route
from sqlsplit.growth.search.best import best_splits
from sqlsplit.growth.search.results import BestSplit, shares
from sqlsplit.growth.search.rules import TIE, Rules
from sqlsplit.growth.stopping import Stops, keep_best_first
from sqlsplit.model.tree import Node

Draw = Callable[[int], Sequence[int]]
"""From a tree's number, the features that its next node may be split on."""
Families = dict[LevelNode, list[LevelNode]]
"""The nodes that were split, each with its children."""


class Grower:
    """Grows a tree from each root. Folds and a forest's trees are simply more roots. It uses up the rows."""

    def __init__(
        self, rows: Rows, roots: list[LevelNode], rules: Rules, stops: Sequence[Stops], draw: Draw | None = None
    ) -> None:
        self._rows, self._roots, self._rules, self._stops, self._draw = rows, roots, rules, stops, draw
        self._spreads = rules.missing == "spread" and bool(rows.layout.schema.with_missing)
        self._ids = count(roots[-1].id + 1)
        self._stored = self._all_records = sum(root.records for root in roots)
        self._level = roots
        self.histogram: Histogram | None = None
        """The one that was searched last."""
        for root in roots:
            root.open = self._can_split(root)

    def grow(self) -> list[Node]:
        while self.grow_level():
            pass
        self._keep(None)
        self._rows.table.free()
        return [root.node for root in self._roots]

    def grow_level(self) -> bool:
        """Split the open nodes, and move their rows down. Returns whether there were any."""
        if not any(node.open for node in self._level):
            return False
        families = self._branch(self._search_drawn() if self._draw else self._search(self._level))
        self._level = [child for children in families.values() for child in children]
        if families:
            self._route(families)
        if families and self._rows.layout.criterion.has_variance:
            measure_variances(self._rows, self._level)
            for node in self._level:
                node.open &= self._can_split(node)
        return True

    def _search(self, level: Sequence[LevelNode]) -> list[BestSplit]:
        # A spread row is rounded in each child, so the children do not add up to their parent.
        parents = self.histogram if self.histogram and self.histogram.subtractable and not self._spreads else None
        self._keep(parents)
        for node in level:
            if node.open and node.weak_above == (stops := self._stops[node.tree]).patience(node.node):
                node.least_gain = stops.least_gain(node.node)
        found = []
        for histogram in histograms(self._rows, level, parents):
            self._keep(histogram)
            found += best_splits(histogram, self._rules, self._rows)
        return found

    def _search_drawn(self) -> list[BestSplit]:
        """Each node looks among its own draw of the features. If none of those can split it, it may use any."""
        assert self._draw
        for node in self._level:
            node.features = self._draw(node.tree) if node.open else ()
        found = self._search(self._level)
        settled = {best.node for best in found}
        stuck = [replace(node, features=None) for node in self._level if node.open and node.id not in settled]
        return sorted(found + self._search(stuck), key=lambda best: best.node) if stuck else found

    def _keep(self, histogram: Histogram | None) -> None:
        if self.histogram and self.histogram is not histogram:
            self.histogram.table.free()
        self.histogram = histogram

    def _branch(self, splits: Sequence[BestSplit]) -> Families:
        """Attach the splits that gain enough. Returns the families whose rows are still needed."""
        by_id, criterion = {node.id: node for node in self._level}, self._rows.layout.criterion
        families = {}
        for best in splits:
            parent = by_id[best.node]
            decrease = best.gain * parent.node.weight / self._roots[parent.tree].node.weight
            if decrease >= self._stops[parent.tree].min_decrease - TIE * criterion.unit:
                parent.node.decrease = round(decrease / criterion.unit, 12)
                families[parent] = self._children(parent, best)
        if most := self._stops[0].max_leaves:
            hopeful = set().union(*(keep_best_first(root.node, most) for root in self._roots))
            for child in (child for children in families.values() for child in children):
                child.open &= child.node in hopeful
        return {
            parent: children
            for parent, children in families.items()
            if parent.node.split and (criterion.has_variance or any(child.open for child in children))
        }

    def _children(self, parent: LevelNode, best: BestSplit) -> list[LevelNode]:
        parent.node.split = best.split
        parent.node.children = tuple([self._rows.layout.leaf(sums, parent.row_weight) for sums in best.branches])
        weak_above = parent.weak_above + 1 if self._stops[parent.tree].weak(parent.node) else 0
        children = [
            LevelNode(
                id=next(self._ids),
                node=leaf,
                sums=sums,
                records=parent.records * leaf.rows / parent.node.rows,
                tree=parent.tree,
                row_weight=parent.row_weight,
                parent=parent.id,
                branch=branch,
                depth=parent.depth + 1,
                weak_above=weak_above,
            )
            for branch, (sums, leaf) in enumerate(zip(best.branches, parent.node.children, strict=True))
            if leaf.rows
        ]
        for child in children:
            child.open = self._can_split(child)
        return children

    def _can_split(self, each: LevelNode) -> bool:
        stops, slack = self._stops[each.tree], self._rules.slack
        return (
            each.node.rows >= stops.min_split - slack
            and each.depth < stops.max_depth
            and each.weak_above <= stops.patience(each.node)
            and not self._rows.layout.criterion.is_pure(each.node, slack)
            and not stops.hopeless(each.node)
        )

    def _route(self, families: Families) -> None:
        moves = []
        for parent, children in families.items():
            assert parent.node.split
            # A finished child's rows move too, as they may be counted for its sibling's subtraction.
            ids = {child.branch: child.id for child in children if child.open or not self._spreads}
            parts = shares([leaf.weight for leaf in parent.node.children]) if self._spreads else ()
            moves.append(Move(parent.id, parent.node.split, ids, parts))
        moved = sum(node.records for node in self._level)
        compact = moved < self._stored / 2  # Finished rows are dropped once they are half of the table.
        self._rows = route(self._rows, moves, records=moved, compact=compact)
        self._stored = moved if compact else self._stored
        unfinished = sum(node.records for node in self._level if node.open) / self._all_records
        feedback.progress("Growing", max(self._level[0].depth / self._stops[0].max_depth, 1 - unfinished))
