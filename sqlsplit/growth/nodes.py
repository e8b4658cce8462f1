"""The nodes of the level that is being grown."""

from collections.abc import Sequence

from msgspec import Struct

from sqlsplit.growth.layout import Rows
from sqlsplit.model.tree import Node


class LevelNode(Struct, eq=False, gc=False, kw_only=True):
    id: int
    """Its rows have this as their `node`."""
    node: Node
    sums: Sequence[float]
    records: float
    """About how many rows of the working table it has."""
    tree: int
    row_weight: float
    """Of an average row of its tree."""
    parent: int | None = None
    branch: int = 0
    depth: int = 0
    weak_above: int = 0
    """How many splits in a row, just above it, did not pay."""
    least_gain: float = 0.0
    """If above 0, a split that gains less is not wanted."""
    open: bool = True
    """Whether it is to be split."""
    features: Sequence[int] | None = None
    """Those it may be split on, if not all."""


def root_nodes(rows: Rows) -> list[LevelNode]:
    """A root for each node that the rows are at."""
    layout, roots = rows.layout, []
    found = rows.backend.fetch(f"SELECT node, count(*), {layout.add_up()} FROM {rows.table} GROUP BY node")
    for tree, (id_, records, *sums) in enumerate(sorted(found)):
        row_weight = layout.schema.weight(sums) / layout.schema.size(sums) * layout.row_size
        leaf = layout.leaf(sums, row_weight)
        roots.append(LevelNode(id=id_, node=leaf, sums=sums, records=records, tree=tree, row_weight=row_weight))
    if layout.criterion.has_variance:
        measure_variances(rows, roots)
    return roots


def measure_variances(rows: Rows, level: Sequence[LevelNode]) -> None:
    """Of the label around each node's mean. Sums of squares would lose a small variance beside a large mean."""
    nodes = {each.id: each.node for each in level}
    means = [(id_, node.mean) for id_, node in nodes.items()]
    weight = "weight" if rows.layout.has_weight else "1"
    with rows.backend.upload({"node": "INT", "mean": "DOUBLE"}, means, "means") as listed:
        found = rows.backend.fetch(f"""
            SELECT node, min(label), max(label), sum({weight} * (label - mean) * (label - mean)) / sum({weight})
            FROM {rows.table} JOIN {listed} USING (node) GROUP BY node""")
    for id_, least, greatest, variance in found:
        # Rounded, as the order of a floating-point sum varies with the threads.
        nodes[id_].variance = 0.0 if least == greatest else float(f"{variance:.9g}")
        if least == greatest:
            nodes[id_].value, nodes[id_].mean = (least,), least
