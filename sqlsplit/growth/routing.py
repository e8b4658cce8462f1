"""Moves the working table's rows from nodes to their children.

Each test owns a run of *outcomes*: the first for missing values, then one for each side of its threshold or for each
category. A row finds its outcome by arithmetic, and its child by a join.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct

from sqlsplit.backends import Table
from sqlsplit.growth.in_place import InPlace
from sqlsplit.growth.layout import LOCATION, Layout, Rows
from sqlsplit.model.tree import Split
from sqlsplit.sql import commas


class Move(Struct, gc=False):
    node: int
    split: Split
    children: Mapping[int, int] = {}
    """By branch, the ids of those whose rows are still needed."""
    shares: Sequence[float] = ()
    """Each branch's share of a missing value, where those are spread."""


def route(rows: Rows, moves: Sequence[Move], *, records: float = 0, compact: bool = True) -> Rows:
    """The rows at their new nodes, about so many `records`. The old table is used up.

    With `compact`, or where the table has to be written again anyway, the rows that do not move are dropped.
    """
    if isinstance(rows, InPlace):
        return rows.routed({move.node: (move.split, move.children) for move in moves})
    backend, layout, spreads = rows.backend, rows.layout, bool(moves[0].shares)
    listed = []
    for move, first in zip(moves, _first_outcomes(layout, moves), strict=True):
        for branch, child in move.children.items():
            listed += [(first + outcome, child, 1.0) for outcome in _outcomes(layout, move.split, branch)]
            if spreads and move.shares[branch]:
                listed.append((first, child, move.shares[branch]))
    with (
        _tests(rows, moves) as tests,
        backend.upload({"outcome": "BIGINT", "child": "INT", "share": "DOUBLE"}, listed, "branches") as branches,
    ):
        matches = f"node = parent AND outcome = first_outcome + {_outcome_sql(layout, moves)}"
        if backend.updates_in_place and not (compact or spreads):
            backend.update(rows.table, f"SET node = child FROM {tests}, {branches} WHERE {matches}")
            return rows
        amounts = [f"ceil({name} * share) AS {name}" if spreads else name for name in layout.amounts]
        columns = commas(["child AS node", *amounts, *layout.payload])
        with rows:
            return rows.derive(f"SELECT {columns} FROM {rows.table}, {tests}, {branches} WHERE {matches}", records)


def sums_by_branch(rows: Rows, moves: Sequence[Move]) -> dict[tuple[int, int | None], list[float]]:
    """By node and branch, the sums of the rows that would go there. None stands for no branch."""
    layout = rows.layout
    with _tests(rows, moves) as tests:
        found = rows.backend.fetch(f"""
            SELECT node, {_outcome_sql(layout, moves)} AS outcome, {layout.add_up()}
            FROM {rows.table} JOIN {tests} ON node = parent GROUP BY 1, 2""")
    branch_of = {
        (move.node, outcome): branch
        for move in moves
        for branch in range(move.split.known_branches)
        for outcome in _outcomes(layout, move.split, branch)
    }
    totals: dict[tuple[int, int | None], list[float]] = {}
    for node, outcome, *sums in found:
        key = node, branch_of.get((node, outcome))
        totals[key] = [*map(sum, zip(totals[key], sums, strict=True))] if key in totals else sums
    return totals


def _outcome_sql(layout: Layout, moves: Sequence[Move]) -> str:
    """Codes settle most rows. Only those in the bin that holds the threshold need their raw value."""
    features = sorted({move.split.feature for move in moves})
    code = layout.code_sql(features)
    cases = f"WHEN cut IS NULL THEN {code}"
    if raws := [index for index in features if layout.codings[index].raw]:
        side = f"coalesce(CAST({layout.raw_sql(raws)} > threshold AS INT) + 1, 0)"
        cases += f" WHEN {code} = divided_bin THEN {side}"
    known = f"CAST({code} > 0 AS INT)" if layout.schema.with_missing else "1"
    return f"CASE {cases} ELSE {known} + CAST({code} > cut AS INT) END"


def _tests(rows: Rows, moves: Sequence[Move]) -> Table:
    layout, listed = rows.layout, []
    for move, first in zip(moves, _first_outcomes(layout, moves), strict=True):
        split, coding = move.split, layout.codings[move.split.feature]
        threshold = math.inf if split.threshold is None else float(split.threshold)
        cut = None if split.groups else coding.code(threshold)
        listed.append((move.node, *layout.locations[split.feature], cut, cut if coding.raw else -1, threshold, first))
    details = {"cut": "BIGINT", "divided_bin": "BIGINT", "threshold": "DOUBLE", "first_outcome": "BIGINT"}
    return rows.backend.upload({"parent": "INT", **LOCATION, **details}, listed, "tests")


def _first_outcomes(layout: Layout, moves: Sequence[Move]) -> list[int]:
    counts = [layout.codings[move.split.feature].size + 1 if move.split.groups else 3 for move in moves]
    return list(accumulate(counts[:-1], initial=0))


def _outcomes(layout: Layout, split: Split, branch: int) -> list[int]:
    codes = layout.codings[split.feature].category_codes
    outcomes = [0] if branch == split.missing else []
    if branch < split.known_branches:
        outcomes += [codes[value] for value in split.groups[branch]] if split.groups else [branch + 1]
    return outcomes
