"""Gives a level's histogram by the cheapest way that fits in memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlsplit.backends import Table
from sqlsplit.growth.histogram import costs, queries
from sqlsplit.growth.histogram.codes import count_codes
from sqlsplit.growth.layout import LOCATION, Layout, Rows
from sqlsplit.growth.nodes import LevelNode


@dataclass(frozen=True)
class Histogram:
    table: Table
    """In the backend's `local` DuckDB, where all but the counting runs."""
    nodes: Sequence[LevelNode]
    layout: Layout
    """With as many bits dropped as these bins have."""
    binned: bool
    """Whether a refinable feature's positions are codes, rather than raw values."""
    subtractable: bool
    """Whether it has every code of every open node of its level, so that the next level can subtract from it."""


def histograms(rows: Rows, level: Sequence[LevelNode], parents: Histogram | None = None) -> Iterator[Histogram]:
    """The histogram of the level's open nodes, in batches if it is large. The caller frees each.

    With the histogram of their `parents`, the largest child of each is found by subtraction.
    """
    wanted = [node for node in level if node.open]
    records, drawn = sum(node.records for node in wanted), wanted[0].features is not None
    layout, most_bins = costs.with_bins_for(rows.layout, wanted, parents.layout.dropped if parents else 0)
    rows = replace(rows, layout=layout)
    # Where most bins would hold a single row, the raw values are as few.
    binned = costs.codes_pay(layout, records, drawn) and sum(min(n.records, most_bins) for n in wanted) < 0.7 * records
    if not drawn and (binned or not layout.raws) and costs.one_array_pays(rows, wanted):
        table = rows.backend.materialize(queries.by_words(rows, sorted(node.id for node in wanted)), "histogram")
        yield Histogram(table, wanted, layout, binned=True, subtractable=False)
        return
    batches = list(costs.batches(rows, wanted, binned))
    whole = len(batches) == 1 and not drawn and len(layout.coded) == len(layout.codings)
    for batch in batches:
        if binned:
            table = _by_code(rows, level, parents) if whole else _by_code(rows, batch, None)
            if len(layout.coded) < len(layout.codings):
                _by_value(rows, batch, into=table)
        else:
            table = _by_value(rows, batch)
        rows.check(table, {node.id: node.sums for node in batch})
        yield Histogram(table, batch, layout, binned, subtractable=binned and whole)


def _by_value(rows: Rows, nodes: Sequence[LevelNode], into: Table | None = None) -> Table:
    """`into` is a histogram that lacks only the features without codes."""
    backend = rows.backend
    if nodes[0].features is None:
        listed = backend.upload({"node": "INT"}, [(node.id,) for node in nodes], "wanted")
        join = "CROSS JOIN {}"
    else:
        pairs = [(node.id, feature) for node in nodes for feature in node.features or ()]
        listed = backend.upload({"node": "INT", "feature": "INT"}, pairs, "wanted")
        join = "JOIN {} USING (feature)"
    with listed, backend.upload(LOCATION, rows.layout.locations, "locations") as locations:
        query = queries.from_values(rows, f"SELECT * FROM {listed} {join.format(locations)}", only_raw=bool(into))
        with rows.collect_histogram(query) as bins:
            if into:
                backend.local.insert(into, f"SELECT * FROM {bins}")
            return into or backend.local.materialize(f"SELECT * FROM {bins}", "histogram")


def _by_code(rows: Rows, level: Sequence[LevelNode], parents: Histogram | None) -> Table:
    backend, layout = rows.backend.local, rows.layout
    largest = _largest_children(level) if parents else {}
    counted = [node for node in level if (largest[node.parent] is not node if node.parent in largest else node.open)]
    slots = {node: place * layout.criterion.strata for place, node in enumerate(counted)}
    signs = [(slot, node.id, 1) for node, slot in slots.items() if node.open]
    signs += [(slot, largest[node.parent].id, -1) for node, slot in slots.items() if node.parent in largest]
    with ExitStack() as owned:
        counts = owned.enter_context(count_codes(rows, slots))
        uses = owned.enter_context(backend.upload({"slot": "INT", "node": "INT", "sign": "DOUBLE"}, signs, "uses"))
        inherited = ""
        if parents and largest:
            pairs = [(parent, child.id) for parent, child in largest.items()]
            children = owned.enter_context(backend.upload({"node": "INT", "child": "INT"}, pairs, "largest"))
            stride = 2 ** (layout.dropped - parents.layout.dropped)
            inherited = queries.from_parents(layout, parents.table, children, stride)
        return backend.materialize(queries.from_counts(layout, counts, uses, inherited), "histogram")


def _largest_children(level: Sequence[LevelNode]) -> dict[int | None, LevelNode]:
    """By parent, the child whose histogram is cheaper to get by subtracting its siblings than by counting."""
    families = defaultdict(list)
    for node in level:
        families[node.parent].append(node)
    found: dict[int | None, LevelNode] = {}
    for parent, children in families.items():
        largest = max(children, key=lambda child: (child.open, child.records))
        closed = sum(child.records for child in children if not child.open)
        if largest.open and len(children) > 1 and largest.records > closed:
            found[parent] = largest
    return found
