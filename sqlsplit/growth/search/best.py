"""Runs the split search on a histogram."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlsplit.backends import Backend, Table
from sqlsplit.criteria.criterion import MOST_ORDERINGS
from sqlsplit.growth.histogram.counting import Histogram
from sqlsplit.growth.histogram.schema import Schema, among
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.many_classes import sparse_winners, summaries, summary
from sqlsplit.growth.search.refine import contenders_query, refined
from sqlsplit.growth.search.results import BestSplit, read_splits
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.search.winners import winners_query


def best_splits(histogram: Histogram, rules: Rules, rows: Rows) -> list[BestSplit]:
    """The best split of each node that has an allowed one, in the order of the nodes' ids.

    The `rows` are read only to make binned thresholds exact.
    """
    rows, local = replace(rows, layout=histogram.layout), rows.backend.local
    schema, sums = rows.layout.schema, {node.id: node.sums for node in histogram.nodes}
    if schema.is_sparse:
        summarised = [summary(schema, each) for each in sums.values()]
        with _candidates(local, histogram, rules, summaries(schema), summarised) as candidates:
            winners = sparse_winners(local, candidates, histogram.nodes, schema)
    else:
        with _candidates(local, histogram, rules, schema, list(sums.values())) as candidates:
            if histogram.binned and rows.layout.refinable:
                with _refined(histogram, candidates, rows) as table:
                    exact = replace(candidates, histogram=str(table), order="bin, position")
                    winners = local.fetch(winners_query(exact))
            else:
                winners = local.fetch(winners_query(candidates))
    return read_splits(winners, sums, rows.layout, rules)


def _refined(histogram: Histogram, candidates: Candidates, rows: Rows) -> Table:
    local = rows.backend.local
    with local.materialize(contenders_query(candidates, among(rows.layout.refinable)), "contenders") as contenders:
        found = local.fetch(f"SELECT DISTINCT feature FROM {contenders} WHERE bin IS NOT NULL")
        return refined(rows, histogram, contenders, sorted(feature for (feature,) in found))


@contextmanager
def _candidates(
    local: Backend, histogram: Histogram, rules: Rules, schema: Schema, sums: Sequence[Sequence[float]]
) -> Iterator[Candidates]:
    """Uploads the nodes' totals, which are their `sums` and what the rules need."""
    nodes, criterion = histogram.nodes, histogram.layout.criterion
    # Each column takes a tenth of a millisecond to plan, so only those that the search reads are sent.
    figures = {f"total{place}": list(column) for place, column in enumerate(zip(*sums, strict=True))}
    if floored := any(each.least_gain for each in nodes):
        figures["least_gain"] = [each.least_gain for each in nodes]
    if rules.chance:
        figures["chance"] = [rules.chance * criterion.chance_gain(each.node) / each.node.rows for each in nodes]
    counters = {"node": [each.id for each in nodes]}
    if schema.categorical and criterion.has_orderings:
        orderings = [_orderings(each.sums[: criterion.strata]) for each in nodes]
        counters["orderings"] = [len(own) for own in orderings]
        counters |= {f"ordering{k}": [own[k % len(own)] for own in orderings] for k in range(MOST_ORDERINGS)}
    types = dict.fromkeys(counters, "INT") | dict.fromkeys(figures, "DOUBLE")
    with local.upload(types, list(zip(*counters.values(), *figures.values(), strict=True)), "totals") as totals:
        yield Candidates(schema, rules, str(histogram.table), str(totals), floored=floored)


def _orderings(weights: Sequence[float]) -> list[int]:
    """The classes by whose share a node's categories are sorted: each of the commonest, or one of two."""
    present = sorted((label for label, weight in enumerate(weights) if weight), key=lambda label: -weights[label])
    return present[: MOST_ORDERINGS if len(present) > 2 else 1]
