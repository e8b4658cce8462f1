"""A large model as tables of tests, branches and leaves, and the formula that leads a row through them.

Nodes are numbered from 1, level by level across all trees, and siblings follow each other. A test reads the number and
the flag at one of a row's `Places`. The row jumps to the node's first child, and goes one further if the number is
above the cut or the flag is in the bit mask.

Any other way is a branch, which is looked up by node and flag: a third child, categories too many for a mask, and the
parts into which a missing value is spread.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from sqlsplit.backends.constants import Columns, Constants, of_rows
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.scoring.bits import BITS
from sqlsplit.scoring.large.places import HIGH, MISSING, Places

_TEST = {"node": "INT", "jump": "INT", "place": "BIGINT", "cut": "DOUBLE", "mask": "BIGINT"}

Test = tuple[int | None, int, int, float, int]
"""Its `node`, how far off the first child is, which of the row's numbers and flags it reads, the cut and the mask.

A leaf jumps to itself. Where a rule abstains the node is None, so that no join matches and the walk is dropped.
"""

Branch = tuple[int, int, int, float]
"""Its node, the flag that takes it, how many nodes further it leads, and the portion of the row that goes there."""


@dataclass
class Level:
    tests: list[Test] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    texts: dict[int | None, tuple[int, str]] = field(default_factory=dict)
    """By node, the place and the threshold of each test whose threshold a double cannot hold."""

    @cached_property
    def test_columns(self) -> Columns:
        """Each feature with such thresholds gets a column `text<place>`."""
        columns = dict(of_rows(_TEST, self.tests))
        for place in self.typed:
            own = {node: text for node, (at, text) in self.texts.items() if at == place}
            columns[f"text{place}"] = Constants("TEXT", [own.get(node) for node, *_ in self.tests])
        return columns

    @cached_property
    def branch_columns(self) -> Columns:
        return of_rows({"parent": "INT", "flag": "BIGINT", "further": "INT", "portion": "DOUBLE"}, self.branches)

    @cached_property
    def typed(self) -> list[int]:
        return sorted({place for place, _ in self.texts.values()})

    @cached_property
    def has_masks(self) -> bool:
        return any(self.test_columns["mask"].values)

    def next_node(self, node: str, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """Where a test leads, before any branch leads further. `read` gives its columns."""
        return f"{node} + {read('jump')} + {self.side(number, flag, read)}"

    def side(self, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """0 for a test's first child, and 1 for its second."""
        tests = [f"{number} > {read('cut')}", *[f"({flag} & {read('mask')}) <> 0"] * self.has_masks]
        tests += [f"coalesce(sqlsplit_value{place} > {read(f'cut{place}')}, false)" for place in self.typed]
        return f"CAST({' OR '.join(tests)} AS INT)"


class Flat:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.places = Places(model)
        self.leaves: dict[int, Node] = {}
        self.trees = list(range(len(model.trees)))
        """For each node, the number of its tree."""
        self._stops: dict[Node, Node] = {}
        """For each leaf that was added for unseen categories, the node that answers for them."""
        self.levels: list[Level] = []
        """Without the last, unless that holds the roots: no walk goes on from there."""
        self._queue, done = list(model.trees), 0
        while waiting := self._queue[done:]:
            # Each level starts with a spare leaf. Walks that have ended join to it, as an outer join would be slower.
            self.levels.append(level := Level([(done, 0, self.places.blank, 0, 0)]))
            level.tests += [
                self._test(number, node, node.split, level) if node.split else self._leaf(number, node)
                for number, node in enumerate(waiting, done + 1)
            ]
            done += len(waiting)
        self.levels = self.levels[:-1] or self.levels

    @cached_property
    def all_levels(self) -> Level:
        return Level(
            [test for level in self.levels for test in level.tests[1:]],
            [branch for level in self.levels for branch in level.branches],
            {node: text for level in self.levels for node, text in level.texts.items()},
        )

    def _leaf(self, number: int, node: Node) -> Test:
        if self.model.kind == "rules" and node.is_empty:
            return None, 0, self.places.blank, 0, 0
        self.leaves[number] = self._stops.get(node, node)
        return number, 0, self.places.blank, 0, 0

    def _test(self, number: int, node: Node, split: Split, level: Level) -> Test:
        model, places, below = self.model, self.places, node.children
        place = places.of[split.feature]
        flags, missing = places.flags.get(split.feature, {}), None if model.spreads else node.missing_branch
        cut, mask, first = split.threshold, 0, 0
        if split.groups:  # An unseen category has no flag, so the node that answers for it comes first.
            if model.keeps_unseen(split):
                below, first = [node.as_leaf(), *below], -1
                self._stops[below[0]] = node
            else:
                first = node.default_branch
                below = [*below[first:], *below[:first]]
        jump = len(self._queue) + 1 - number
        self._queue += below
        self.trees += [self.trees[number - 1]] * len(below)

        has_mask = len(flags) <= BITS
        if has_mask:
            second = (first + 1) % len(below)
            mask = MISSING * (second == missing)
            if second < len(split.groups):
                mask += sum(map(flags.__getitem__, split.groups[second]))
        if len(below) > 2 or not has_mask or model.spreads:
            level.branches += self._branches(number, node, split, first, len(below))

        if split.groups:
            return number, jump, place, 0, mask
        if isinstance(cut, str):
            places.typed.add(place)
            level.texts[number] = place, model.features[split.feature].spelt(cut)
            return number, jump, place, math.inf, mask
        # A number of its own for missing values spares the mask, and so a third of the work if no test has one.
        if cut is None:
            return number, jump, places.one_if_missing(place) if mask else places.blank, 0, 0
        if mask and cut < HIGH:
            return number, jump, places.high_if_missing(place), cut, 0
        return number, jump, place, cut, mask

    def _branches(self, number: int, node: Node, split: Split, first: int, width: int) -> Iterator[Branch]:
        """The ways from the node that its mask does not hold. The branch `first` leads to the first of its nodes."""
        flags, missing = self.places.flags.get(split.feature, {}), None if self.model.spreads else node.missing_branch
        weight = node.weight
        for branch, child in enumerate(node.children):
            further = (branch - first) % width
            if self.model.spreads and child.weight:
                yield number, MISSING, further, child.weight / weight
            if further > 1 or (further and len(flags) > BITS):
                for name in split.groups[branch] if branch < len(split.groups) else ():
                    yield number, flags[name], further, 1
                if branch == missing:
                    yield number, MISSING, further, 1


flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
