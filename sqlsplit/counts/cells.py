"""Queries that count the working table into *cells*.

A cell is `(node, feature, position, w0, w1, ...)`: the sums of the node's rows that have one value or code.
The position is NULL for the rows where the feature is missing.
"""

from sqlsplit.counts.layout import Layout
from sqlsplit.sql import bisect_case, commas, union


def class_sums(layout: Layout, *, tallied: bool = False) -> list[str]:
    """One row's part in each of the sums. `tallied` rows have a weight whatever the layout."""
    weight = "weight" if layout.has_weight or tallied else "1e0"
    parts = [f"CASE WHEN label = {label} THEN {weight} ELSE 0e0 END" for label in range(layout.classes)]
    return parts + ["size"] * layout.has_size


def add_up(layout: Layout, *, tallied: bool = False) -> str:
    return commas(f"sum({part}) AS w{index}" for index, part in enumerate(class_sums(layout, tallied=tallied)))


def requested_cells(layout: Layout, requests: str, *, only_raw: bool = False) -> str:
    """Cells at full detail, for the `(node, LOCATION)` pairs that the query `requests` lists."""
    # Counted apart, the two kinds need no test of which a row is, and a small table keeps two threads busy.
    positions = {"raw": layout.raw_sql(layout.raws)} if layout.raws else {}
    if len(layout.raws) < len(layout.codings) and not only_raw:
        positions["NOT raw"] = f"CAST(NULLIF({layout.code_sql()}, 0) AS DOUBLE)"
    return union(
        f"""
        SELECT node, feature, position, {add_up(layout)}
        FROM (
            SELECT node, feature, {position} AS position, {commas(["label", *layout.amounts])}
            FROM scratch.rows JOIN ({requests} WHERE {kind}) AS requests USING (node)
        ) AS pairs
        GROUP BY node, feature, position"""
        for kind, position in positions.items()
    )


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


def cells_by_class(layout: Layout, first_node: int) -> str:
    """`scratch.cells` from that node on, as `(feature, position, label, weight)`."""
    weight = bisect_case("label", [str(c) for c in range(layout.classes)], [f"w{c}" for c in range(layout.classes)])
    return f"""
        SELECT feature, position, label, {weight} AS weight
        FROM scratch.cells CROSS JOIN scratch.classes WHERE node >= {first_node}"""
