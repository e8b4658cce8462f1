"""Queries that count the working table into *cells*.

A cell is `(node, feature, position, w0, w1, ...)`: the sums of the node's rows that have one value or code.
The position is NULL for the rows where the feature is missing.
"""

from collections.abc import Mapping, Sequence

from sqlsplit.counts.layout import Layout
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


def tally_features(layout: Layout, features: Sequence[int], dialect: str) -> str:
    """The codes of the features, tallied by class for the nodes that `scratch.seats` gives a small number."""
    slots = {feature: layout.slots[feature] for feature in features}
    # The `| 0` gathers the joined rows once, rather than once for each feature.
    words = [f"p{word} | 0 AS p{word}" for word in sorted({slot.word for slot in slots.values()})]
    codes = {f: _small(f"(p{slot.word} >> {slot.shift}) & {slot.mask}", slot.mask) for f, slot in slots.items()}
    return _tally(layout, words, codes, "key AS feature", "", dialect)


def tally_draws(layout: Layout, draws: range, dialect: str) -> str:
    """The same where each node has its own features. `scratch.seats` locates them, and `scratch.draws` names them."""
    largest = max(slot.mask for slot in layout.slots)
    codes = [f"{_small(layout.code_sql(f'_{draw}'), largest)} AS code{draw}" for draw in draws]
    named = "JOIN scratch.draws ON draws.draw = key AND draws.seat = place - place % " + str(layout.classes)
    return _tally(layout, codes, {draw: f"code{draw}" for draw in draws}, "feature", named, dialect)


def _small(code: str, largest: int) -> str:
    return f"CAST({code} AS {'UTINYINT' if largest < 2**8 else 'USMALLINT' if largest < 2**16 else 'INT'})"


def _tally(layout: Layout, inputs: list[str], codes: Mapping[int, str], feature: str, join: str, dialect: str) -> str:
    seated = f"""
        SELECT seat + label AS place, {commas([*inputs, *layout.amounts])}
        FROM scratch.rows JOIN scratch.seats USING (node)"""
    doubles = commas(f"CAST({name} AS DOUBLE) AS {name}" for name in layout.amounts or ["weight"])
    return f"""
        SELECT place - place % {layout.classes} AS seat, place % {layout.classes} AS label, {feature},
            CAST(code AS INT) AS code, {doubles}
        FROM ({tally_each(seated, codes, layout.amounts, dialect)}) AS tallies {join}"""


def cells_from_tallies(layout: Layout, *, inherit: bool) -> str:
    """Cells from `scratch.tallies`, each added to or taken from the nodes that `scratch.flows` names.

    With `inherit`, the nodes in `scratch.heirs` start from their parent's cells, and so need no counting.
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
        parts.append(
            f"SELECT heir, feature, position, {commas(sums)} FROM scratch.cells JOIN scratch.heirs USING (node)"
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
