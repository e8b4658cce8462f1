"""A model's trees as columns of numbers, in which one formula leads from any node to the next.

A row gives each feature a `number` and a `flag`. The number is an ordered value, and the flag says that the value
is missing or which category it is. From a node, a row moves on by `jump`, and by one more if its number is above the
node's `cut` or its flag is in the node's `mask`. A leaf's jump is 0. What does not fit this is listed as a detour.
"""

import math
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlsplit.engine.lists import Columns, Constants
from sqlsplit.scoring.bits import BITS, category_codes
from sqlsplit.splits.split import Split
from sqlsplit.trees.classifier import Classifier
from sqlsplit.trees.nodes import Node

MISSING = 1
"""The flag of a missing value. That of an ordered value or an unseen category is 0."""
BLANK = 1
"""The place of the input that leaves test. Its number and flag are 0."""


class Detour(NamedTuple):
    """At the node `origin`, a row with this flag sends a portion of itself to `target`."""

    origin: int
    flag: int
    target: int
    portion: float


DETOUR_TYPES = {"origin": "INT", "flag": "BIGINT", "target": "INT", "portion": "DOUBLE"}


class Flat:
    """Nodes are numbered from 1, level by level across all trees, so that the roots come first."""

    def __init__(self, model: Classifier) -> None:
        self.model = model
        self.places = {index: place for place, index in enumerate(model.tested, BLANK + 1)}
        """Each feature's place among the inputs."""
        self.levels: list[range] = []
        """The numbers on each level. Below the roots, the first is a spare leaf, for walks that have ended."""
        self.nodes: list[Node | None] = list(model.trees)
        self.trees = list(range(len(model.trees)))
        self.ends: list[int] = []
        """The numbers of the nodes that answer. The leaves where a rule abstains are not among them."""
        self.detours: list[Detour] = []
        self.typed: dict[int, dict[int, str]] = defaultdict(dict)
        """By feature and then by number, the thresholds that a double cannot hold."""
        self._flags = {
            index: {name: 1 << code if len(codes) <= BITS else 2 * code for name, code in codes.items()}
            for index, codes in category_codes(model).items()
        }
        self._fallbacks: set[int] = set()
        self._numbers: list[int | None] = []
        self._tests: list[float] = []
        while len(self._numbers) < len(self.nodes):
            self._add_level()

    @cached_property
    def columns(self) -> Columns:
        return self._columns(range(1, len(self.nodes) + 1))

    @cached_property
    def columns_by_level(self) -> list[Columns]:
        """The last level tests nothing, and is left out."""
        return [self._columns(level) for level in self.levels[:-1]]

    def _columns(self, numbers: range) -> Columns:
        start, stop = numbers.start - 1, numbers.stop - 1
        columns = {"node": Constants("INT", self._numbers[start:stop])}
        for offset, (name, type_) in enumerate(_TEST_TYPES.items()):
            columns[name] = Constants(type_, self._tests[4 * start + offset : 4 * stop : 4])
        for index, thresholds in self.typed.items():
            columns[f"text{index}"] = Constants("TEXT", list(map(thresholds.get, numbers)))
        return columns

    def _add_level(self) -> None:
        self.levels.append(level := range(len(self._numbers) + 1, len(self.nodes) + 1))
        nodes = self.nodes[level.start - 1 :]
        for number, node in zip(level, nodes, strict=True):
            if node and node.split and number not in self._fallbacks:
                if len(self.nodes) < level.stop:
                    self.nodes.append(None)
                    self.trees.append(0)
                self._numbers.append(number)
                self._add_test(number, node, node.split)
                continue
            # Without a number, a node matches no join, and the walks that reach it are dropped.
            abstains = node and self.model.kind == "rules" and not any(node.counts)
            self._numbers.append(None if abstains else number)
            self._tests += BLANK, 0, 0, 0
            if node and not abstains:
                self.ends.append(number)

    def _add_test(self, number: int, node: Node, split: Split) -> None:
        first, children = len(self.nodes) + 1, node.children
        targets = list(range(first, first + len(children)))
        # An unseen category passes no test, so whatever answers for it comes first.
        if split.groups and self.model.spreads:
            self._fallbacks.add(first)
            children, targets = [node, *children], [target + 1 for target in targets]
        elif split.groups and (default := node.default_branch):
            children = [children[default], *children[:default], *children[default + 1 :]]
            targets.insert(default, targets.pop(0))
        self.nodes += children
        self.trees += [self.trees[number - 1]] * len(children)

        cut = 0 if split.groups else math.inf
        if isinstance(split.threshold, str):
            self.typed[split.feature][number] = split.threshold
        elif split.threshold is not None:
            cut = split.threshold
        mask = self._route(number, node, split, targets, first + 1)
        self._tests += self.places[split.feature], cut, mask, first - number

    def _route(self, number: int, node: Node, split: Split, targets: list[int], second: int) -> int:
        """The mask of the flags that lead to the `second` node below. Those that lead further get detours."""
        mask = 0
        for group, target in zip(split.groups, targets, strict=False):
            flags = self._flags[split.feature]
            if target == second and len(flags) <= BITS:
                mask = sum(map(flags.__getitem__, group))
            elif target >= second:
                self.detours += [Detour(number, flags[name], target, 1.0) for name in group]
        if self.model.spreads:
            shares = zip(targets, (child.weight / node.weight for child in node.children), strict=True)
            self.detours += [Detour(number, MISSING, target, share) for target, share in shares if share]
        elif (target := targets[node.missing_branch]) == second:
            mask += MISSING
        elif target > second:
            self.detours.append(Detour(number, MISSING, target, 1.0))
        return mask


_TEST_TYPES = {"place": "BIGINT", "cut": "DOUBLE", "mask": "BIGINT", "jump": "INT"}

flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
