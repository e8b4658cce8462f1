"""Moves the working table's rows from nodes to their children.

Each test owns a run of *slots*: the first for missing values, then one for each side of its threshold or for each
category. A row finds its slot by arithmetic, and its child by a join.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlsplit.counts.cells import add_up
from sqlsplit.counts.layout import LOCATION, Layout, Sums
from sqlsplit.data.dataset import Dataset
from sqlsplit.model.tree import Split
from sqlsplit.sql import commas


@dataclass(slots=True)
class Move:
    node: int
    split: Split
    children: Mapping[int, int] = field(default_factory=dict)
    """By branch, for those whose rows are still needed."""
    shares: Sequence[float] = ()
    """Of the missing values, where they are spread."""


def _slot_sql(layout: Layout, moves: Sequence[Move]) -> str:
    """Codes settle most rows. Only those in the `doubtful` bin, which holds the threshold, need their raw value."""
    features = sorted({move.split.feature for move in moves})
    code = layout.code_sql(features)
    cases = f"WHEN cut IS NULL THEN {code}"
    if raws := [index for index in features if layout.codings[index].raw]:
        side = f"coalesce(CAST({layout.raw_sql(raws)} > threshold AS INT) + 1, 0)"
        cases += f" WHEN {code} = doubtful THEN {side}"
    known = f"CAST({code} > 0 AS INT)" if any(layout.has_missing) else "1"
    return f"CASE {cases} ELSE {known} + CAST({code} > cut AS INT) END"


class Router:
    def __init__(self, dataset: Dataset, layout: Layout, *, spreads: bool) -> None:
        self._backend = dataset.backend
        self._layout = layout
        self._spreads = spreads
        self._codes = [{value: code for code, value in enumerate(f.categories, 1)} for f in dataset.features]

    def move(self, moves: Sequence[Move], *, compact: bool) -> None:
        """With `compact`, or where it cannot be helped, the rows that do not move are dropped."""
        branches = []
        for move, first in zip(moves, self._load_tests(moves), strict=True):
            for branch, child in move.children.items():
                branches += [(first + slot, child, 1.0) for slot in self._slots(move.split, branch)]
                if self._spreads and move.shares[branch]:
                    branches.append((first, child, move.shares[branch]))
        self._backend.load("branches", {"slot": "BIGINT", "child": "INT", "share": "DOUBLE"}, branches)

        matches = f"rows.node = tests.node AND slot = first_slot + {_slot_sql(self._layout, moves)}"
        if self._backend.updates_in_place and not (compact or self._spreads):
            self._backend.update("rows", f"SET node = child FROM scratch.tests, scratch.branches WHERE {matches}")
            return
        layout = self._layout
        amounts = [f"ceil({name} * share) AS {name}" if self._spreads else name for name in layout.amounts]
        columns = commas(["child AS node", *amounts, *layout.payload])
        rewrite = f"SELECT {columns} FROM scratch.rows, scratch.tests, scratch.branches WHERE {matches}"
        self._backend.create("rows", rewrite)

    def tally(self, moves: Sequence[Move]) -> dict[int, dict[int | None, list[Sums]]]:
        """For each node and branch, the sums of the slots that lead there. None stands for no branch."""
        self._load_tests(moves)
        query = f"""
            SELECT node, {_slot_sql(self._layout, moves)} AS slot, {add_up(self._layout)}
            FROM scratch.rows JOIN scratch.tests USING (node) GROUP BY 1, 2"""
        branch_of = {
            move.node: {
                slot: branch for branch in range(move.split.known_branches) for slot in self._slots(move.split, branch)
            }
            for move in moves
        }
        found: dict[int, dict[int | None, list[Sums]]] = {move.node: {} for move in moves}
        for node, slot, *sums in self._backend.fetch(query):
            found[node].setdefault(branch_of[node].get(slot), []).append(tuple(sums))
        return found

    def _load_tests(self, moves: Sequence[Move]) -> list[int]:
        """Returns each test's first slot."""
        tests, firsts = [], [0]
        for move in moves:
            split, coding = move.split, self._layout.codings[move.split.feature]
            threshold = math.inf if split.threshold is None else float(split.threshold)
            cut = None if split.groups else coding.code(threshold)
            doubtful = cut if coding.raw else -1
            tests.append((move.node, *self._layout.locations[split.feature], cut, doubtful, threshold, firsts[-1]))
            firsts.append(firsts[-1] + (coding.size + 1 if split.groups else 3))
        details = {"cut": "BIGINT", "doubtful": "BIGINT", "threshold": "DOUBLE", "first_slot": "BIGINT"}
        self._backend.load("tests", {"node": "INT", **LOCATION, **details}, tests)
        return firsts[:-1]

    def _slots(self, split: Split, branch: int) -> list[int]:
        codes = self._codes[split.feature]
        slots = [0] if branch == split.missing else []
        if branch < split.known_branches:
            slots += [codes[value] for value in split.groups[branch]] if split.groups else [branch + 1]
        return slots
