"""The queries that give a histogram."""

from collections.abc import Sequence

from sqlsplit.backends import Table
from sqlsplit.growth.histogram.schema import among
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.sql import commas, union

_RUN = 128


def from_values(rows: Rows, requests: str, *, only_raw: bool = False) -> str:
    """A bin for each value, by pairing the rows with the `(node, LOCATION)` that the query `requests` lists."""
    layout = rows.layout
    # Raw and coded features get a GROUP BY each, so that no row has to be tested for which kind it has.
    coded = [] if only_raw else [index for index in layout.coded if not layout.codings[index].raw]
    positions = {f"raw AND {_between(some)}": layout.raw_sql(some) for some in _in_runs(layout.raws)}
    for some in _in_runs(coded):
        positions[f"NOT raw AND {_between(some)}"] = f"CAST(NULLIF({layout.code_sql(some)}, 0) AS DOUBLE)"
    keys, sums = "node, feature, position", layout.add_up()
    if layout.schema.is_sparse:
        weight = "weight" if layout.has_weight else "1e0"
        keys, sums = (
            f"{keys}, stratum",
            f"sum({weight}) AS weight, sum({'size' if layout.has_size else weight}) AS size",
        )
    return union(
        f"""
        SELECT {keys}, {sums}
        FROM (
            SELECT node, feature, {position} AS position, {commas(["stratum", *layout.amounts])}
            FROM {rows.table} JOIN ({requests} WHERE {kind}) AS requests USING (node)
        ) AS pairs
        GROUP BY {keys}"""
        for kind, position in positions.items()
    )


def _in_runs(features: Sequence[int]) -> list[Sequence[int]]:
    """A pair carries every column that its query reads, so thousands of them are read a run at a time."""
    return [features[start : start + _RUN] for start in range(0, len(features), _RUN)]


def _between(features: Sequence[int]) -> str:
    return f"feature BETWEEN {features[0]} AND {features[-1]}"


def by_words(rows: Rows, nodes: Sequence[int]) -> str:
    """A bin for each code, by pairing every row with every feature. `nodes` are in order, with few gaps.

    One small number stands for the node, the feature and the code, so DuckDB counts in an array. The remainder changes
    nothing, but shows it how long that is. Each word has its own count, as those can run side by side.
    """
    layout, first, last = rows.layout, nodes[0], nodes[-1]
    counts = []
    for word in range(len(layout.words)):
        fields = {feature: field for feature, field in enumerate(layout.fields) if field.word == word}
        codes = max(map(layout.codes, fields))
        per_node = len(fields) * codes
        places = {
            "of_feature": range(0, per_node, codes),
            "shift": [field.shift for field in fields.values()],
            "mask": [field.mask for field in fields.values()],
        }
        listed = commas(f"unnest(CAST('[{commas(values)}]' AS BIGINT[])) AS {name}" for name, values in places.items())
        cell = (
            f"CAST(of_node + of_feature + ((word{word} >> shift) & mask) AS UINTEGER) % {(last - first + 1) * per_node}"
        )
        counts.append(f"""
            SELECT CAST(cell // {per_node} + {first} AS INT) AS node,
                CAST('[{commas(fields)}]' AS INT[])[cell % {per_node} // {codes} + 1] AS feature,
                CAST(NULLIF(cell % {codes}, 0) AS DOUBLE) AS position, {commas(layout.schema.sums("sum"))}
            FROM (
                SELECT {cell} AS cell, {layout.add_up()}
                FROM (
                    SELECT *, CAST(node - {first} AS BIGINT) * {per_node} AS of_node
                    FROM {rows.table} WHERE node BETWEEN {first} AND {last}
                ), (SELECT {listed})
                GROUP BY cell
            )""")
    gaps = commas(sorted({*range(first, last)} - {*nodes}))
    return f"SELECT * FROM ({union(counts)}) {gaps and f'WHERE node NOT IN ({gaps})'}"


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
