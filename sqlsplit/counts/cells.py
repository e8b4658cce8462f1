"""Queries that count the working table into *cells*.

A cell is `(node, feature, position, w0, w1, ...)`: the sums of the node's rows that have one value or code.
The position is NULL for the rows where the feature is missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlsplit.counts.layout import Layout, Slot
from sqlsplit.engine.sql import bisect_case, commas, union
from sqlsplit.engine.tallies import tally_each


def class_sums(layout: Layout, *, tallied: bool = False) -> list[str]:
    """One row's part in each of the sums. `tallied` rows have a weight whatever the layout."""
    weight = "weight" if layout.has_weight or tallied else "1e0"
    parts = [f"CASE WHEN label = {label} THEN {weight} ELSE 0e0 END" for label in range(layout.classes)]
    return parts + ["size"] * layout.has_size


def add_up(layout: Layout, *, tallied: bool = False) -> str:
    return commas(f"sum({part}) AS w{index}" for index, part in enumerate(class_sums(layout, tallied=tallied)))


def requested_cells(layout: Layout, requests: str) -> str:
    """Cells at full detail, for the `(node, LOCATION)` pairs that the query `requests` lists."""
    return f"""
        SELECT node, feature, position, {add_up(layout)}
        FROM (
            SELECT node, feature, {layout.position_sql()} AS position, {commas(["label", *layout.amounts])}
            FROM scratch.rows JOIN ({requests}) AS requests USING (node)
        ) AS pairs
        GROUP BY node, feature, position"""


def bundle(layout: Layout, features: Sequence[int], most_bits: int) -> dict[Slot, list[int]]:
    """Runs of features whose codes sit side by side, and can be tallied as one wider code."""
    bundles: dict[Slot, list[int]] = {}
    last = None
    for feature in sorted(features, key=lambda index: (layout.slots[index].word, layout.slots[index].shift)):
        slot, members = layout.slots[feature], [feature]
        if (
            last
            and (last.word, last.shift + last.bits) == (slot.word, slot.shift)
            and last.bits + slot.bits <= most_bits
        ):
            slot, members = replace(last, bits=last.bits + slot.bits), [*bundles.pop(last), feature]
        bundles[last := slot] = members
    return bundles


def tally_bundles(layout: Layout, bundles: Mapping[int, Slot], places: int, dialect: str) -> str:
    """Codes tallied by class, for the nodes that `scratch.seats` gives a small number.

    `scratch.bundles` tells where in a bundle each feature's code is.
    """
    # The `| 0` gathers the joined rows once, rather than once for each feature.
    words = [f"p{word} | 0 AS p{word}" for word in sorted({slot.word for slot in bundles.values()})]
    codes = {key: (f"((p{slot.word} >> {slot.shift}) & {slot.mask})", slot.bits) for key, slot in bundles.items()}
    tallies = tally_each(_seated(layout, words), codes, layout.amounts, places, dialect)
    return _by_seat(layout, tallies, "(code >> shift) & mask", "JOIN scratch.bundles USING (key)")


def tally_draws(layout: Layout, draws: range, places: int, dialect: str) -> str:
    """The same where each node has its own features. `scratch.seats` locates them, and `scratch.draws` names them."""
    bits = max(slot.bits for slot in layout.slots)
    seated = _seated(layout, [f"{layout.code_sql(suffix=f'_{draw}')} AS code{draw}" for draw in draws])
    tallies = tally_each(seated, {draw: (f"code{draw}", bits) for draw in draws}, layout.amounts, places, dialect)
    named = f"JOIN scratch.draws ON draws.draw = key AND draws.seat = place - place % {layout.classes}"
    return _by_seat(layout, tallies, "code", named)


def _seated(layout: Layout, inputs: list[str]) -> str:
    columns = commas(["seat + label AS place", *inputs, *layout.amounts])
    return f"SELECT {columns} FROM scratch.rows JOIN scratch.seats USING (node)"


def _by_seat(layout: Layout, tallies: str, code: str, join: str) -> str:
    doubles = commas(f"CAST({name} AS DOUBLE) AS {name}" for name in layout.amounts or ["weight"])
    return f"""
        SELECT place - place % {layout.classes} AS seat, place % {layout.classes} AS label, feature,
            CAST({code} AS INT) AS code, {doubles}
        FROM ({tallies}) AS tallies {join}"""


def cells_from_tallies(layout: Layout, *, inherit: bool) -> str:
    """Cells from `scratch.tallies`, each added to or taken from the nodes that `scratch.flows` names.

    With `inherit`, the nodes in `scratch.heirs` start from their parent's cells, and so need no counting.
    Each `stride` of the parent's bins makes one of theirs.
    """
    sums = layout.sums("w")
    signed = commas(
        f"sign * {part} AS {name}" for part, name in zip(class_sums(layout, tallied=True), sums, strict=True)
    )
    parts = [
        f"""SELECT node, feature, CAST(NULLIF(code, 0) AS DOUBLE) AS position, {signed}
        FROM scratch.tallies JOIN scratch.flows USING (seat)"""
    ]
    if inherit:
        merged = (
            f"CASE WHEN feature IN ({commas([-1, *layout.refinable])}) THEN floor(position / stride) ELSE position END"
        )
        parts.append(
            f"SELECT heir, feature, {merged}, {commas(sums)} FROM scratch.cells JOIN scratch.heirs USING (node)"
        )
    return f"""
        SELECT * FROM (
            SELECT node, feature, position, {commas(f"sum({name}) AS {name}" for name in sums)}
            FROM ({union(parts)}) AS parts
            GROUP BY node, feature, position
        ) AS netted
        WHERE {layout.size(sums)} > 0"""


def cells_by_class(layout: Layout) -> str:
    """`scratch.cells` as `(feature, position, label, weight)`."""
    weight = bisect_case("label", [str(c) for c in range(layout.classes)], [f"w{c}" for c in range(layout.classes)])
    return f"SELECT feature, position, label, {weight} AS weight FROM scratch.cells CROSS JOIN scratch.classes"
