"""Moves the working table's rows from nodes to their children.

Each test owns a run of *slots*: the first for missing values, then one for each side of its threshold or for each
category. A row finds its slot by arithmetic, and its child by a join.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.counts.cells import add_up
from sqlsplit.counts.layout import LOCATION, Layout, Sums
from sqlsplit.data.dataset import Dataset
from sqlsplit.engine.sql import commas
from sqlsplit.splits.split import Split


@dataclass(slots=True)
class Move:
    node: int
    split: Split
    children: Sequence[int | None] = ()
    """None where the rows are no longer needed."""
    shares: Sequence[float] = ()
    """Of the missing values, where they are spread."""


def _slot_sql(layout: Layout) -> str:
    """Codes settle most rows. Only those in the `doubtful` bin, which holds the threshold, need their raw value."""
    code = layout.code_sql()
    cases = f"WHEN cut IS NULL THEN {code}"
    if layout.raws:
        side = f"coalesce(CAST({layout.raw_sql(layout.raws)} > threshold AS INT) + 1, 0)"
        cases += f" WHEN {code} = doubtful THEN {side}"
    known = f"CAST({code} > 0 AS INT)" if any(layout.has_missing) else "1"
    return f"CASE {cases} ELSE {known} + CAST({code} > cut AS INT) END"


class Router:
    def __init__(self, dataset: Dataset, layout: Layout, *, spreads: bool) -> None:
        self._engine = dataset.engine
        self._layout = layout
        self._spreads = spreads
        self._codes = [{value: code for code, value in enumerate(f.categories, 1)} for f in dataset.features]
        self._slot = _slot_sql(layout)

    def move(self, moves: Sequence[Move], *, compact: bool) -> None:
        """With `compact`, or where it cannot be helped, the rows that do not move are dropped."""
        branches = []
        for move, first in zip(moves, self._load_tests(moves), strict=True):
            for slot, branch in self._slots(move.split):
                branches.append((first + slot, move.children[branch], 1.0))
            if self._spreads:
                branches += [(first, child, share) for child, share in zip(move.children, move.shares, strict=True)]
        needed = [branch for branch in branches if branch[1] is not None and branch[2]]
        self._engine.load("branches", {"slot": "BIGINT", "child": "INT", "share": "DOUBLE"}, needed)

        matches = f"rows.node = tests.node AND slot = first_slot + {self._slot}"
        if self._engine.updates_in_place and not (compact or self._spreads):
            update = f"UPDATE scratch.rows SET node = child FROM scratch.tests, scratch.branches WHERE {matches}"
            self._engine.fetch(update)
            return
        layout = self._layout
        amounts = [f"ceil({name} * share) AS {name}" if self._spreads else name for name in layout.amounts]
        columns = commas(["child AS node", *amounts, *layout.payload])
        rewrite = f"SELECT {columns} FROM scratch.rows, scratch.tests, scratch.branches WHERE {matches}"
        self._engine.create("rows", rewrite)

    def tally(self, moves: Sequence[Move]) -> dict[int, dict[int | None, list[Sums]]]:
        """For each node and branch, the sums of the slots that lead there. None stands for no branch."""
        self._load_tests(moves)
        query = f"""
            SELECT node, {self._slot} AS slot, {add_up(self._layout)}
            FROM scratch.rows JOIN scratch.tests USING (node) GROUP BY 1, 2"""
        branch_of = {move.node: dict(self._slots(move.split)) for move in moves}
        found: dict[int, dict[int | None, list[Sums]]] = {move.node: {} for move in moves}
        for node, slot, *sums in self._engine.fetch(query):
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
            tests.append((move.node, *self._layout.locate(split.feature), cut, doubtful, threshold, firsts[-1]))
            firsts.append(firsts[-1] + (coding.size + 1 if split.groups else 3))
        details = {"cut": "BIGINT", "doubtful": "BIGINT", "threshold": "DOUBLE", "first_slot": "BIGINT"}
        self._engine.load("tests", {"node": "INT", **LOCATION, **details}, tests)
        return firsts[:-1]

    def _slots(self, split: Split) -> list[tuple[int, int]]:
        """Pairs of a slot and its branch."""
        codes = self._codes[split.feature]
        pairs = [(codes[value], branch) for branch, group in enumerate(split.groups) for value in group]
        pairs = pairs or [(branch + 1, branch) for branch in range(split.known_branches)]
        return pairs if split.missing is None else [(0, split.missing), *pairs]
