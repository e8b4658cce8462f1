"""A large model as tables of tests, branches and leaves, and the formula that leads a row through them.

Nodes are numbered from 1, level by level across all trees, and siblings follow each other. A test reads the number and
the flag at one of a row's `Places`. The row jumps to the node's first child, and goes one further if the number is
above the cut or the flag is in the bit mask.

Any other way is a branch, which is looked up by node and flag: a third child, categories too many for a mask, and the
parts into which a missing value is spread. A node that has branches is a fork.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.scoring.bits import BITS
from sqlsplit.scoring.large.places import HIGH, MISSING, Places

_TEST = {"node": "INT", "jump": "INT", "place": "BIGINT", "cut": "DOUBLE", "mask": "BIGINT"}
"""A test's node, how far off the first child is, which of the row's numbers and flags it reads, the cut and the mask.

A leaf jumps to itself. Where a rule abstains the node is NULL, so that no join matches and the walk is dropped.
"""
_BRANCH = {"parent": "INT", "flag": "BIGINT", "further": "INT", "portion": "DOUBLE"}
"""A branch's node, the flag that takes it, how many nodes further it leads, and the portion of the row that it gets."""
EVERY_FLAG = -1
"""The mask of a fork on too many categories for a true one. Only there may a walk find no branch."""

Cells = list[Any]
"""The values of one row after another. A tuple for each row would set off Python's slowest garbage collection."""


def _columns(types: Mapping[str, str], cells: Cells) -> dict[str, Constants]:
    return {name: Constants(type_, cells[place :: len(types)]) for place, (name, type_) in enumerate(types.items())}


@dataclass
class Level:
    tests: Cells = field(default_factory=list)
    branches: Cells = field(default_factory=list)
    forks: dict[int, int] = field(default_factory=dict)
    """For each fork, a bit mask that holds its branches' flags."""
    texts: dict[int, tuple[int, str]] = field(default_factory=dict)
    """By node, the place and the threshold of each test whose threshold a double cannot hold."""

    @cached_property
    def test_columns(self) -> Columns:
        """Each feature with such thresholds gets a column `text<place>`."""
        columns = _columns(_TEST, self.tests)
        if not any(columns["mask"].values):
            del columns["mask"]
        for place in self.typed:
            own = {node: text for node, (at, text) in self.texts.items() if at == place}
            columns[f"text{place}"] = Constants("TEXT", list(map(own.get, self.nodes)))
        return columns

    @cached_property
    def fork_column(self) -> Constants:
        return Constants("BIGINT", [self.forks.get(node, 0) for node in self.nodes])

    @cached_property
    def branch_columns(self) -> Columns:
        """Each fork also gets a branch with the flag 0, which leads no further. Node 0 stands for all other nodes."""
        return _columns(_BRANCH, self.branches + [cell for node in [0, *self.forks] for cell in (node, 0, 0, 1)])

    @cached_property
    def each_branch(self) -> list[Cells]:
        return [self.branches[start : start + len(_BRANCH)] for start in range(0, len(self.branches), len(_BRANCH))]

    @property
    def nodes(self) -> Cells:
        return self.tests[:: len(_TEST)]

    @cached_property
    def typed(self) -> list[int]:
        return sorted({place for place, _ in self.texts.values()})

    @property
    def reads_flags(self) -> bool:
        return "mask" in self.test_columns or bool(self.forks)

    def side(self, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """0 for a test's first child, and 1 for its second. `read` gives the test's columns."""
        tests = [f"{number} > {read('cut')}"]
        if "mask" in self.test_columns:
            tests.append(f"({flag} & {read('mask')}) <> 0")
        tests += [f"coalesce(sqlsplit_value{place} > {read(f'cut{place}')}, false)" for place in self.typed]
        return f"CAST({' OR '.join(tests)} AS INT)"


class Flat:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.places = Places(model)
        self.leaves: dict[int, Node] = {}
        """By number, the node that answers there."""
        self.trees = list(range(len(model.trees)))
        """For each node, the number of its tree."""
        self.levels: list[Level] = []
        """Without the last, unless that holds the roots: no walk goes on from there."""
        self._stops: dict[Node, Node] = {}
        """For each leaf that was added for unseen categories, the node that answers for them."""
        self._queue, done = list(model.trees), 0
        while waiting := self._queue[done:]:
            self.levels.append(self._level(waiting, done))
            done += len(waiting)
        self.levels = self.levels[:-1] or self.levels

    @cached_property
    def all_levels(self) -> Level:
        whole = Level()
        for level in self.levels:
            whole.tests += level.tests[len(_TEST) :]
            whole.branches += level.branches
            whole.forks |= level.forks
            whole.texts |= level.texts
        return whole

    def _level(self, nodes: list[Node], before: int) -> Level:
        """It starts with a spare leaf. Walks that have ended join to that, as an outer join would be slower."""
        blank, may_abstain = self.places.blank, self.model.kind == "rules"
        level = Level([before, 0, blank, 0, 0])
        for number, node in enumerate(nodes, before + 1):
            if node.split:
                level.tests += number, len(self._queue) + 1 - number, *self._test(number, node, node.split, level)
            elif may_abstain and node.is_empty:
                level.tests += None, 0, blank, 0, 0
            else:
                level.tests += number, 0, blank, 0, 0
                self.leaves[number] = self._stops.get(node, node)
        return level

    def _test(self, number: int, node: Node, split: Split, level: Level) -> tuple[int, float, int]:
        """Queues the node's children, and returns its place, cut and mask."""
        places, below, first = self.places, node.children, 0
        if split.groups:  # An unseen category has no flag, so the node that answers for it comes first.
            if self.model.keeps_unseen(split):
                below, first = [node.as_leaf(), *below], -1
                self._stops[below[0]] = node
            elif first := node.default_branch:
                below = [*below[first:], *below[:first]]
        self._queue += below
        self.trees += [self.trees[number - 1]] * len(below)

        place, cut, flags = places.of[split.feature], split.threshold, places.flags.get(split.feature, {})
        missing = None if self.model.spreads else node.missing_branch
        mask = 0
        if len(flags) <= BITS:
            second = (first + 1) % len(below)
            mask = MISSING * (second == missing)
            if second < len(split.groups):
                mask += sum(map(flags.__getitem__, split.groups[second]))
        if len(below) > 2 or len(flags) > BITS or missing is None:
            self._fork(number, node, split, first, len(below), level)

        if split.groups:
            return place, 0, mask
        if isinstance(cut, str):
            places.typed.add(place)
            level.texts[number] = place, self.model.features[split.feature].spelt(cut)
            return place, math.inf, mask
        # A number of its own for missing values spares the mask, and so a third of the work if no test has one.
        if cut is None:
            return places.one_if_missing(place) if mask else places.blank, 0, 0
        if mask and cut < HIGH:
            return places.high_if_missing(place), cut, 0
        return place, cut, mask

    def _fork(self, number: int, node: Node, split: Split, first: int, width: int, level: Level) -> None:
        """Adds the ways from the node that its mask does not hold. The child `first` is first of `width` nodes."""
        flags, missing = self.places.flags.get(split.feature, {}), None if self.model.spreads else node.missing_branch
        has_mask, weight, start = len(flags) <= BITS, node.weight, len(level.branches)
        for branch, child in enumerate(node.children):
            further = (branch - first) % width
            if missing is None and (portion := child.weight / weight):
                level.branches += number, MISSING, further, portion
            if further > (1 if has_mask else 0):
                for name in split.groups[branch] if branch < len(split.groups) else ():
                    level.branches += number, flags[name], further, 1
                if branch == missing:
                    level.branches += number, MISSING, further, 1
        level.forks[number] = sum(set(level.branches[start + 1 :: len(_BRANCH)])) if has_mask else EVERY_FLAG


flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
