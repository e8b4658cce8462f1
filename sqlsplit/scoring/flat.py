"""A model's trees as columns of numbers, in which one formula leads from any node to the next.

A row gives each feature a `number` and a `flag`. The number is an ordered value, and the flag says that the value
is missing or which category it is. A node's `jump` leads to its first child, and a leaf's is 0. The row goes one child
further if its number is above the node's `cut`, and 2^i further if its flag is in `mask<i>`.

Two things do not fit this. Where categories are too many for a mask, `detours` list how much further each goes.
And a missing value that is spread goes to a fork: copies of all the children under one `node`, each with its `portion`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.scoring.bits import BITS, category_codes

MISSING = 1
"""The flag of a missing value. That of an ordered value or an unseen category is 0."""
BLANK = 1
"""The place of the input that leaves test. Its number and flag are 0."""

_MASK = 64


class Entry(NamedTuple):
    """A line of the table of nodes."""

    node: int | None
    """None where a rule abstains. As that matches no join, the walks that get there are dropped."""
    jump: int = 0
    place: int = BLANK
    cut: float | str = 0
    masks: int = 0
    """Side by side, the first lowest."""
    detour: int = 0
    portion: float = 1


class _Copy(NamedTuple):
    fork: int
    original: int
    portion: float


class Flat:
    """Entries are numbered from 1, level by level across all trees, so that the roots come first."""

    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.places = {index: place for place, index in enumerate(model.tested, BLANK + 1)}
        """Each feature's place among the inputs."""
        self.typed: set[int] = set()
        """The features with thresholds that a double cannot hold."""
        self.entries: list[Entry] = []
        self.trees = list(range(len(model.trees)))
        """The tree of each entry."""
        self.levels: list[range] = []
        """Below the roots, each starts with a spare leaf, which walks that have ended can look up."""
        self.ends: dict[int, Node] = {}
        """By number, the nodes that answer."""
        self.detours: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """For an entry's `detour`, pairs of a flag and how much further it goes."""
        self._flags = {
            index: {name: 1 << code if len(codes) <= BITS else 2 * code for name, code in codes.items()}
            for index, codes in category_codes(model).items()
        }
        self._queue: list[Node | _Copy | None] = list(model.trees)
        self._fallbacks: set[int] = set()
        while len(self.entries) < len(self._queue):
            self._add_level()

    @property
    def moving_levels(self) -> list[range]:
        """On the last level only a fork can lead anywhere."""
        return self.levels if self.model.spreads else self.levels[:-1]

    @cached_property
    def columns(self) -> Columns:
        return self._columns(self.entries)

    @cached_property
    def columns_by_level(self) -> list[Columns]:
        return [self._columns(self.entries[level.start - 1 : level.stop - 1]) for level in self.moving_levels]

    def detours_from(self, origins: Iterable[object]) -> Columns:
        wanted = set(origins)
        rows = [(origin, *pair) for origin, pairs in self.detours.items() if origin in wanted for pair in pairs]
        types = {"origin": "INT", "flag": "BIGINT", "further": "INT"}
        return {name: Constants(types[name], [row[place] for row in rows]) for place, name in enumerate(types)}

    def _columns(self, entries: Sequence[Entry]) -> Columns:
        """Only those that these entries need."""
        masks = [entry.masks for entry in entries]
        columns = {
            "node": Constants("INT", [entry.node for entry in entries]),
            "jump": Constants("INT", [entry.jump for entry in entries]),
            "place": Constants("BIGINT", [entry.place for entry in entries]),
            "cut": Constants("DOUBLE", [math.inf if isinstance(e.cut, str) else e.cut for e in entries]),
        }
        for bit in range(math.ceil(max(masks).bit_length() / _MASK)):
            columns[f"mask{bit}"] = Constants("BIGINT", [(mask >> _MASK * bit) % 2**_MASK for mask in masks])
        for index in sorted(self.typed):
            cuts = [e.cut if e.place == self.places[index] and isinstance(e.cut, str) else None for e in entries]
            columns[f"text{index}"] = Constants("TEXT", cuts)
        if self.detours and any(detours := [entry.detour for entry in entries]):
            columns["detour"] = Constants("INT", detours)
        if self.model.spreads:
            columns["portion"] = Constants("DOUBLE", [entry.portion for entry in entries])
        return columns

    def _add_level(self) -> None:
        self.levels.append(level := range(len(self.entries) + 1, len(self._queue) + 1))
        for number, item in zip(level, self._queue[level.start - 1 :], strict=True):
            tree = self.trees[number - 1]
            if isinstance(item, _Copy):
                original = self.entries[item.original - 1]
                jump = original.jump + item.original - item.fork
                entry = original._replace(node=item.fork, jump=jump, portion=item.portion)
            elif item is None:
                entry = Entry(number)
            elif item.split and number not in self._fallbacks:
                if len(self._queue) < level.stop:
                    self._enqueue([None], tree)
                entry = self._test(number, tree, item, item.split)
            elif self.model.kind == "rules" and not any(item.counts):
                entry = Entry(None)
            else:
                entry = Entry(number)
                self.ends[number] = item
            self.entries.append(entry)

    def _enqueue(self, items: Sequence[Node | _Copy | None], tree: int) -> None:
        self._queue += items
        self.trees += [tree] * len(items)

    def _test(self, number: int, tree: int, node: Node, split: Split) -> Entry:
        first = len(self._queue) + 1
        offsets, missing = self._enqueue_below(tree, node, split)
        masks, flags = MISSING * _across_masks(missing), self._flags.get(split.feature, {})
        for group, offset in zip(split.groups, offsets, strict=False):
            if offset and len(flags) <= BITS:
                masks += sum(map(flags.__getitem__, group)) * _across_masks(offset)
            elif offset:
                self.detours[number] += [(flags[name], offset) for name in group]
        cut = 0 if split.groups else math.inf if split.threshold is None else split.threshold
        if isinstance(cut, str):
            self.typed.add(split.feature)
        return Entry(number, first - number, self.places[split.feature], cut, masks, number * (number in self.detours))

    def _enqueue_below(self, tree: int, node: Node, split: Split) -> tuple[list[int], int]:
        """How far from the first node below each child is, and how far the node for missing values is."""
        first, children = len(self._queue) + 1, node.children
        offsets = list(range(len(children)))
        # An unseen category passes no test, so whatever answers for it comes first.
        if split.groups and self.model.spreads:
            self._fallbacks.add(first)
            children, offsets = [node, *children], [offset + 1 for offset in offsets]
        elif split.groups and (default := node.default_branch):
            children = [children[default], *children[:default], *children[default + 1 :]]
            offsets.insert(default, offsets.pop(0))
        self._enqueue(children, tree)
        if not self.model.spreads:
            return offsets, offsets[node.missing_branch]
        shares = zip(offsets, (child.weight / node.weight for child in node.children), strict=True)
        self._enqueue([_Copy(first + len(children), first + offset, share) for offset, share in shares if share], tree)
        return offsets, len(children)


@cache
def _across_masks(offset: int) -> int:
    """The factor that puts a flag into the mask of each bit of the offset."""
    return sum((offset >> bit & 1) << _MASK * bit for bit in range(offset.bit_length()))


flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
