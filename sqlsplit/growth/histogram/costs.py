"""Chooses how a level is counted. That changes its speed and memory, and never its result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlsplit.growth.binning import sizes
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.growth.nodes import LevelNode

_MOST_BINS = 2**16  # Of one feature over all nodes. More would not stay in the processor's cache.


def one_array_pays(rows: Rows, nodes: Sequence[LevelNode]) -> bool:
    """For few rows, planning a count of each feature takes longer than sharing the work between them saves."""
    layout, ids, records = rows.layout, [node.id for node in nodes], sum(node.records for node in nodes)
    if len(layout.coded) < len(layout.codings) or not rows.backend.is_embedded or records > sizes.FEW_RECORDS:
        return False
    bins = (max(ids) - min(ids) + 1) * max(map(layout.codes, layout.coded))
    fits = bins * len(layout.codings) * layout.schema.width <= rows.backend.memory / 500
    return fits and bins < min(2 * records, _MOST_BINS) and layout.schema.width <= 4


def codes_pay(layout: Layout, records: float, drawn: bool) -> bool:
    if not layout.coded or layout.schema.is_sparse:
        return False
    if len(layout.coded) < len(layout.codings):  # Counting codes is then one more statement, not a cheaper one.
        return not drawn and records >= 2 * sizes.BINS_PAY_FROM
    if not layout.refinable:
        return records >= sizes.BINS_PAY_FROM
    # Refining takes a second search. It saves sorting these values, and a little on adding up each statistic.
    return sizes.many_values(records * (len(layout.refinable) + len(layout.codings) * layout.schema.width / 24))


def with_bins_for(layout: Layout, nodes: Sequence[LevelNode], least_dropped: int) -> tuple[Layout, int]:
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


def batches(rows: Rows, nodes: Sequence[LevelNode], binned: bool) -> Iterator[list[LevelNode]]:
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
