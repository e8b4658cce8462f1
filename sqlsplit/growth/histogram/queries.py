"""The two queries that give a histogram."""

from sqlsplit.backends import Table
from sqlsplit.growth.histogram.schema import among
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.sql import commas, union


def from_values(rows: Rows, requests: str, *, only_raw: bool = False) -> str:
    """A bin for each value, by pairing the rows with the `(node, LOCATION)` that the query `requests` lists."""
    layout = rows.layout
    # Raw and coded features get a GROUP BY each, so that no row has to be tested for which kind it has.
    positions = {"raw": layout.raw_sql(layout.raws)} if layout.raws else {}
    if len(layout.raws) < len(layout.codings) and not only_raw:
        positions["NOT raw"] = f"CAST(NULLIF({layout.code_sql()}, 0) AS DOUBLE)"
    return union(
        f"""
        SELECT node, feature, position, {layout.add_up()}
        FROM (
            SELECT node, feature, {position} AS position, {commas(["stratum", *layout.amounts])}
            FROM {rows.table} JOIN ({requests} WHERE {kind}) AS requests USING (node)
        ) AS pairs
        GROUP BY node, feature, position"""
        for kind, position in positions.items()
    )


def from_counts(layout: Layout, counts: Table, uses: Table, inherited: str = "") -> str:
    """A bin for each code. `uses (slot, node, sign)` adds the `counts` of a slot to a node, or subtracts them."""
    sums = layout.schema.sums("sum")
    signed = commas(f"sign * ({part}) AS {name}" for part, name in zip(layout.statistics("weight"), sums, strict=True))
    counted = f"""
        SELECT node, feature, CAST(NULLIF(code, 0) AS DOUBLE) AS position, {signed}
        FROM {counts} JOIN {uses} USING (slot)"""
    return f"""
        SELECT * FROM (
            SELECT node, feature, position, {commas(f"sum({name}) AS {name}" for name in sums)}
            FROM ({union(filter(None, [counted, inherited]))}) AS parts
            GROUP BY node, feature, position
        ) AS netted
        WHERE {layout.schema.size(sums)} > 0"""


def from_parents(layout: Layout, parents: Table, largest: Table, stride: int) -> str:
    """The parents' bins under the ids of their `largest (node, child)`. Each `stride` of them merge into one."""
    position = f"floor(position / {stride})"
    position = f"CASE WHEN {among(layout.refinable)} THEN {position} ELSE position END" if stride > 1 else "position"
    sums = commas(layout.schema.sums("sum"))
    return f"SELECT child, feature, {position}, {sums} FROM {parents} JOIN {largest} USING (node)"
