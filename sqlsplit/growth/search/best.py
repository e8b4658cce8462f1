"""Runs the split search on a histogram."""

from dataclasses import replace

from sqlsplit.backends import Table
from sqlsplit.criteria.criterion import MOST_ORDERINGS
from sqlsplit.growth.histogram.counting import Histogram
from sqlsplit.growth.histogram.schema import among
from sqlsplit.growth.layout import LOCATION, Rows
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.refine import contenders_query, refined_query
from sqlsplit.growth.search.results import BestSplit, read_splits
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.search.winners import winners_query


def best_splits(histogram: Histogram, rules: Rules, rows: Rows) -> list[BestSplit]:
    """The best split of each node that has an allowed one, in the order of the nodes' ids.

    The `rows` are read only to make binned thresholds exact.
    """
    rows = replace(rows, layout=histogram.layout)
    with _node_totals(histogram, rules, rows) as totals:
        candidates = Candidates(rows.layout.schema, rules, str(histogram.table), str(totals))
        if histogram.binned and rows.layout.refinable:
            with _refined(histogram, candidates, rows) as refined:
                winners = rows.backend.fetch(
                    winners_query(replace(candidates, histogram=str(refined), order="bin, position"))
                )
        else:
            winners = rows.backend.fetch(winners_query(candidates))
    return read_splits(winners, {node.id: node.sums for node in histogram.nodes}, rows.layout, rules)


def _refined(histogram: Histogram, candidates: Candidates, rows: Rows) -> Table:
    backend, layout = rows.backend, rows.layout
    with (
        backend.materialize(contenders_query(candidates, among(layout.refinable)), "contenders") as contenders,
        backend.upload(LOCATION, layout.locations, "locations") as locations,
    ):
        found = backend.fetch(f"SELECT DISTINCT feature FROM {contenders} WHERE bin IS NOT NULL")
        features = sorted(feature for (feature,) in found)
        return backend.materialize(refined_query(rows, histogram.table, contenders, locations, features), "refined")


def _node_totals(histogram: Histogram, rules: Rules, rows: Rows) -> Table:
    schema, criterion = rows.layout.schema, rows.layout.criterion
    types = {"node": "INT", "chance": "DOUBLE", **dict.fromkeys(map(str, schema.sums("total")), "DOUBLE")}
    types |= {"orderings": "INT", **{f"ordering{variant}": "INT" for variant in range(MOST_ORDERINGS)}}
    listed = []
    for each in histogram.nodes:
        chance = rules.chance and rules.chance * criterion.chance_gain(each.node) / each.node.rows
        orderings = criterion.orderings(each.sums[: schema.width])
        listed.append((each.id, chance, *each.sums, len(orderings), *(orderings * MOST_ORDERINGS)[:MOST_ORDERINGS]))
    return rows.backend.upload(types, listed, "totals")
