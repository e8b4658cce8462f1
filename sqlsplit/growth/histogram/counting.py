"""Gives a level's histogram by the cheapest way that fits in memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlsplit.backends import Table
from sqlsplit.growth.binning import sizes
from sqlsplit.growth.histogram import queries
from sqlsplit.growth.histogram.codes import count_codes
from sqlsplit.growth.layout import LOCATION, Layout, Rows
from sqlsplit.growth.nodes import LevelNode

_MOST_BINS = 2**16  # Of one feature over all nodes. More would not stay in the processor's cache.
_SPARSE = {
    "node": "INT",
    "feature": "INT",
    "position": "DOUBLE",
    "stratum": "INT",
    "weight": "DOUBLE",
    "size": "DOUBLE",
}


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
    layout, most_bins = _with_bins_for(rows.layout, wanted, parents.layout.dropped if parents else 0)
    rows = replace(rows, layout=layout)
    # Where most bins would hold a single row, the raw values are as few.
    binned = _codes_pay(layout, records, drawn) and sum(min(n.records, most_bins) for n in wanted) < 0.7 * records
    if not drawn and (binned or not layout.raws) and _one_array_pays(rows, wanted):
        table = rows.backend.materialize(queries.by_words(rows, sorted(node.id for node in wanted)), "histogram")
        yield Histogram(table, wanted, layout, binned=True, subtractable=False)
        return
    batches = list(_batches(rows, wanted, binned))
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
        with backend.collect(query, _SPARSE) if rows.layout.schema.is_sparse else rows.collect_histogram(query) as bins:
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


def _one_array_pays(rows: Rows, nodes: Sequence[LevelNode]) -> bool:
    """For few rows, planning a count of each feature takes longer than sharing the work between them saves."""
    layout, ids, records = rows.layout, [node.id for node in nodes], sum(node.records for node in nodes)
    if len(layout.coded) < len(layout.codings) or rows.backend is not rows.backend.local or records > sizes.FEW_RECORDS:
        return False
    bins = (max(ids) - min(ids) + 1) * max(map(layout.codes, layout.coded))
    fits = bins * len(layout.codings) * layout.schema.width <= rows.backend.memory / 500
    return fits and bins < min(2 * records, _MOST_BINS) and layout.schema.width <= 4


def _codes_pay(layout: Layout, records: float, drawn: bool) -> bool:
    if not layout.coded or layout.schema.is_sparse:
        return False
    if len(layout.coded) < len(layout.codings):  # Counting codes is then one more statement, not a cheaper one.
        return not drawn and records >= 2 * sizes.BINS_PAY_FROM
    if not layout.refinable:
        return records >= sizes.BINS_PAY_FROM
    # Refining takes a second search. It saves sorting these values, and a little on adding up each statistic.
    return sizes.many_values(records * (len(layout.refinable) + len(layout.codings) * layout.schema.width / 24))


def _with_bins_for(layout: Layout, nodes: Sequence[LevelNode], least_dropped: int) -> tuple[Layout, int]:
    """Merges the bins of an exact search to suit the nodes' sizes. Also says about how many a feature then has.

    A child that is found by subtraction can merge its parent's bins but not divide them, hence `least_dropped`.
    """
    if not layout.refinable:
        return layout, sizes.SEARCH_BINS
    records = sum(node.records for node in nodes)
    finest = 1 << max(layout.codings[index].size.bit_length() for index in layout.refinable)
    wanted = sum(node.records * sizes.useful_bins(node.records) for node in nodes) / records
    wanted = min(wanted, max(_MOST_BINS / len(nodes), sizes.SEARCH_BINS))
    if len(nodes) == 1:  # One node's bins are few beside its rows, so it can use all that the codes have.
        wanted = max(wanted, records / 64)
    droppable = max(coding.droppable for coding in layout.codings)
    dropped = min(max(round(math.log2(finest / wanted)), least_dropped), droppable)
    return replace(layout, dropped=dropped), finest >> dropped


def _batches(rows: Rows, nodes: Sequence[LevelNode], binned: bool) -> Iterator[list[LevelNode]]:
    layout = rows.layout
    by_code = [index for index in layout.coded if binned or not (layout.codings[index].raw or layout.schema.is_sparse)]
    codes = sum(layout.codes(index) for index in by_code)
    # The search holds several copies of a bin at once.
    most_bins = rows.backend.local.memory / (80 * (12 if layout.schema.is_sparse else layout.schema.width + 4))
    batch: list[LevelNode] = []
    bins = 0.0
    for node in nodes:
        more = min(codes, node.records * len(by_code)) + node.records * (len(layout.codings) - len(by_code))
        if batch and bins + more > most_bins:
            yield batch
            batch, bins = [], 0.0
        batch.append(node)
        bins += more
    yield batch
