"""The search among so many classes that a column for each would take too long to plan, and be mostly zeros.

The histogram is then sparse, with a row `(node, feature, position, stratum, weight, size)` for each class in a bin. An
impurity needs only a set's weight and the sum of one term for each class. Moving a bin across a cut changes only the
terms of the classes in it, so running sums of those changes give the impurity of both sides.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlsplit.backends import Backend, Row
from sqlsplit.criteria.classes import Classes
from sqlsplit.criteria.criterion import Sums
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.nodes import LevelNode
from sqlsplit.growth.search.candidates import CANDIDATE, Candidates
from sqlsplit.growth.search.rules import BY_VALUE, MISSING_LEFT, MISSING_RIGHT
from sqlsplit.growth.search.subsets import orderings_query
from sqlsplit.growth.search.winners import winner_steps
from sqlsplit.sql import Steps, chain, commas, union

_WEIGHT = Formula("weight")


@dataclass(frozen=True)
class _Summaries(Classes):
    """The sums of a set of rows are its weight, and the total of its classes' terms."""

    def statistics(self, weight: str) -> list[str]:
        return [weight, "terms"]

    def weight(self, sums: Sums) -> Number:
        return sums[0]

    def loss(self, sums: Sums) -> Number:
        return self.impurity.combine(sums[0], sums[1])

    def added(self, before: Number) -> Number:
        """What a cell's weight adds to the term of its class."""
        return (self.impurity.term(before + _WEIGHT) - self.impurity.term(before)) * Formula("scale")


def summaries(schema: Schema) -> Schema:
    assert isinstance(schema.criterion, Classes)
    return replace(schema, criterion=_Summaries(schema.criterion.impurity, schema.criterion.count), has_size=True)


def summary(schema: Schema, sums: Sequence[float]) -> list[float]:
    """A node's sums for each class, as those of `summaries`."""
    assert isinstance(schema.criterion, Classes)
    return [schema.weight(sums), schema.criterion.impurity.terms(sums[: schema.width]), schema.size(sums)]


@dataclass(frozen=True, kw_only=True)
class _SparseCandidates(Candidates):
    cells: str
    """The sparse histogram, with each class's `total` at the node and its `scale`."""

    def steps(self) -> Steps:
        criterion = self.schema.criterion
        assert isinstance(criterion, _Summaries)
        # Where missing values are spread, what counts is the terms that they take away from their node.
        others = "CASE WHEN position IS NULL THEN greatest(total - weight, 0e0) ELSE 0e0 END"
        terms = criterion.added(Formula(others if self.rules.missing == "spread" else "0e0"))
        bins = f"""
            SELECT node, feature, position, sum(weight) AS sum0, sum({terms}) AS sum1, sum(size) AS sum2
            FROM cells GROUP BY node, feature, position"""
        return {"cells": self.cells, self.histogram: bins} | super().steps()

    def cut_steps(self) -> Steps:
        criterion = self.schema.criterion
        assert isinstance(criterion, _Summaries)
        is_ordered, in_order = self.schema.ordered or "false", "ORDER BY sort_key, position NULLS FIRST"
        to_left, to_right = criterion.added(Formula("upto") - _WEIGHT), criterion.added(Formula("(whole - upto)"))
        sides = [
            f"sum({name}) OVER so_far AS left{place}, coalesce(sum({later}) OVER ahead, 0e0) AS right{place}"
            for place, (name, later) in enumerate([("weight", "weight"), ("to_left", "to_right"), ("size", "size")])
        ]
        return {
            "keyed": union(self._orders()),
            "passed": f"""
                SELECT *, sum(weight) OVER (own ROWS UNBOUNDED PRECEDING) AS upto,
                    sum(weight) OVER (own ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS whole
                FROM keyed WINDOW own AS (PARTITION BY node, feature, variant, stratum {in_order})""",
            "changes": f"""
                SELECT node, feature, variant, sort_key, position, sum(weight) AS weight, sum(size) AS size,
                    sum({to_left}) AS to_left, sum({to_right}) AS to_right
                FROM passed GROUP BY ALL""",
            "cuts": f"""
                SELECT node, feature, variant, left0, left1, left2, right0, right1, right2,
                    CASE WHEN {is_ordered} THEN position ELSE place END AS cut,
                    CASE WHEN {is_ordered} THEN following END AS next,
                    CASE WHEN {is_ordered} THEN 2 ELSE places END AS categories
                FROM (
                    SELECT *, {commas(sides)}, lead(position) OVER so_far AS following,
                        row_number() OVER so_far AS place, place + count(*) OVER ahead AS places
                    FROM changes WINDOW bins AS (PARTITION BY node, feature, variant {in_order}),
                        so_far AS (bins ROWS UNBOUNDED PRECEDING),
                        ahead AS (bins ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
                ) WHERE CASE WHEN {is_ordered} THEN position IS NOT NULL ELSE place < places END""",
            "sides": self._with_node("cuts", []),
        }

    def _orders(self) -> list[str]:
        """The cells again for each order that their bins can be cut in, with what that sorts them by."""
        schema, rules, queries = self.schema, self.rules, []
        known = "position IS NOT NULL" if rules.sets_missing_aside else "true"

        def select(variant: object, key: str, source: str) -> str:
            return f"SELECT cells.*, {variant} AS variant, CAST({key} AS DOUBLE) AS sort_key FROM {source} AND {known}"

        if schema.ordered:
            queries.append(select(MISSING_RIGHT, "position IS NULL", f"cells WHERE {schema.ordered}"))
        if schema.ordered_with_missing and not rules.sets_missing_aside:
            source = f"cells SEMI JOIN missing USING (node, feature) WHERE {schema.ordered}"
            queries.append(select(MISSING_LEFT, "0", source))
        if schema.categorical and rules.subsets:
            ways = f"cells JOIN ({orderings_query(schema)}) USING (node)"
            own = "OVER (PARTITION BY node, feature, variant, position)"
            share = f"sum(CASE WHEN stratum = ordering THEN weight ELSE 0e0 END) {own} / sum(weight) {own}"
            queries.append(select("variant", share, f"{ways} WHERE {schema.categorical}"))
        return queries


def sparse_winners(local: Backend, search: Candidates, nodes: Sequence[LevelNode], schema: Schema) -> list[Row]:
    """The rows of `winners_query`. The `search` has the sparse histogram, and `summaries` of the `schema`."""
    assert isinstance(schema.criterion, Classes)
    scales = schema.criterion.impurity.scales or [1.0] * schema.width
    listed = [
        (node.id, stratum, total, scale)
        for node in nodes
        for stratum, (total, scale) in enumerate(zip(node.sums, scales, strict=False))
        if total
    ]
    types = {"node": "INT", "stratum": "INT", "total": "DOUBLE", "scale": "DOUBLE"}
    with local.upload(types, listed, "classes") as classes:
        cells = f"SELECT * FROM {search.histogram} JOIN {classes} USING (node, stratum)"
        steps = winner_steps(_SparseCandidates(**vars(search) | {"histogram": "bins"}, cells=cells))
        # An ordered feature's bins are pooled into the two sides, as the positions 0 and 1.
        steps["members"] = f"""
            SELECT winners.*, stratum, weight, size,
                CASE WHEN {schema.ordered or "false"} THEN CAST(position > cut AS DOUBLE) ELSE position END AS position
            FROM {search.histogram} JOIN winners USING (node, feature)"""
        arranged = "changes" if "changes" in steps else "(SELECT *, 0 AS variant, 0 AS sort_key FROM bins)"
        steps["places"] = f"""
            SELECT node, feature, position,
                row_number() OVER (PARTITION BY node, feature ORDER BY sort_key, position NULLS FIRST) AS place
            FROM {arranged} JOIN winners USING (node, feature, variant) WHERE {schema.categorical or "false"}"""
        result = f"""
            SELECT {commas(f"members.{name}" for name in CANDIDATE.split(", "))}, next, gain, merit, place,
                members.position, stratum, sum(weight), sum(size)
            FROM members LEFT JOIN places ON places.node = members.node AND places.feature = members.feature
                AND places.position IS NOT DISTINCT FROM members.position
            GROUP BY ALL"""
        return _as_dense(local.fetch(chain(steps, result)), schema)


def _as_dense(found: Sequence[Row], schema: Schema) -> list[Row]:
    width, rows = schema.width + schema.has_size, []
    winners: dict[Row, dict[tuple[Any, Any], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for *columns, place, position, stratum, weight, size in found:
        winners[tuple(columns)][place, position].append((stratum, weight, size))

    def added_up(cells: Sequence[Row]) -> list[float]:
        sums = [0.0] * (schema.width + 1)
        for stratum, weight, size in cells:
            sums[stratum] += weight
            sums[-1] += size
        return sums[:width]

    for winner, members in winners.items():
        _, _, variant, cut, *_ = winner
        sides: list[list[int]] = [[], []]
        for place, position in members:
            if place:
                sides[place > cut].append(int(position or 0))
        if any(sides):
            on_the_left = [key for key in members if key[0] and key[0] <= cut]
        else:
            on_the_left = [(None, 0), *[(None, None)] * (variant == MISSING_LEFT)]
        bins = [
            [position or 0, *added_up(cells)]
            for (_, position), cells in members.items()
            if position is None or variant == BY_VALUE
        ]
        rows.append((*winner, *sides, bins, *added_up([cell for key in on_the_left for cell in members.get(key, ())])))
    return rows
