"""Counts the codes of rows that stay in their source, in one statement however many the features."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

from sqlsplit.backends.batches import in_branches
from sqlsplit.growth.in_place import NOWHERE, InPlace, Unpacked
from sqlsplit.growth.nodes import LevelNode
from sqlsplit.sql import commas, union

# Features are counted together for as long as their counts stay in the cache, and are far fewer than the rows.
_MOST_COUNTS = 2**13
_ROWS_PER_COUNT = 64

Member = tuple[int, int, int, int]
"""The key of a bundle, one of its features, and the shift and mask that find that feature's code in the bundle's."""


def count_query(rows: InPlace, first_slots: Mapping[LevelNode, int]) -> tuple[str, list[Member]]:
    """A query for `(slot, key, code, sums...)`, and the features in each key's code."""
    backend, layout = rows.backend, rows.layout
    slots, records = len(first_slots) * layout.criterion.strata, sum(node.records for node in first_slots)
    bundles = _bundles(layout, min(records / _ROWS_PER_COUNT, _MOST_COUNTS) / slots)
    members, codes = [], {}
    for key, features in enumerate(bundles):
        *shifts, bits = accumulate((layout.fields[index].bits for index in features), initial=0)
        placed = list(zip(features, shifts, strict=True))
        members += [(key, index, shift, layout.fields[index].mask) for index, shift in placed]
        codes[key] = f"({' + '.join(layout.code_of(i) + f' * {2**at}' * (at > 0) for i, at in placed)})", bits

    # A columnar engine would work out the places of all the rows before the join. The others would route twice.
    branches, filtered = [], "" if backend.dialect.fence else f" WHERE node <> {NOWHERE}"
    shares = _in_shares(list(first_slots), backend.least_branches)
    for share in shares:
        listed = [(node.id, first_slots[node]) for node in share]
        nodes = backend.upload({"node": "INT", "first_slot": "INT"}, listed, "slots")
        routed = rows.at([node.id for node in share])
        for keys in in_branches([*codes], backend.least_branches // len(shares)):
            values = [f"x{index}" for key in keys for index in bundles[key]]
            columns = commas(["first_slot + stratum AS slot", *values, *layout.amounts])
            slotted = f"SELECT {columns} FROM {routed} JOIN {nodes} USING (node){filtered}"
            own = {key: codes[key] for key in keys}
            branches.append(backend.dialect.group_by_each(slotted, own, layout.totals, slots))
    return union(branches), members


def _bundles(layout: Unpacked, most_codes: float) -> list[list[int]]:
    """Sets of features to count as one, each with at most so many combinations. The widest take the narrowest.

    Unlike the codes in a stored word, these are worked out in the statement, so any of them can be put together.
    """
    sizes = {index: layout.codes(index) for index in layout.coded}
    pending, found = sorted(sizes, key=sizes.__getitem__), []
    while pending:
        found.append(bundle := [pending.pop()])
        while pending and math.prod(sizes[index] for index in (*bundle, pending[0])) <= most_codes:
            bundle.append(pending.pop(0))
    return found


def _in_shares(nodes: Sequence[LevelNode], count: int) -> list[Sequence[LevelNode]]:
    """So many runs of neighbours with about the same records, or else all the nodes as one."""
    each = sum(node.records for node in nodes) / count
    shares: list[list[LevelNode]] = [[] for _ in range(count)]
    for node, upto in zip(nodes, accumulate(node.records for node in nodes), strict=True):
        shares[int((upto - node.records / 2) / each)].append(node)
    is_even = all(abs(sum(node.records for node in share) - each) < each / 6 for share in shares)
    return [*shares] if is_even else [nodes]
