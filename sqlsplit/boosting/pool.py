"""The rows that boosting keeps scores for, and from which it draws each tree's sample.

A row of the pool has its `part`, an `id` that follows from its contents, its `weight` and `size`, its
`label`, each feature's code as `x<feature>`, and its scores. Equal rows are one, so that a draw by
`id` is the same in any row order and still treats them fairly.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sqlsplit.backends import Backend, Table
from sqlsplit.boosting.losses import Loss
from sqlsplit.criteria.formula import Formula, total
from sqlsplit.data import hashing
from sqlsplit.growth.binning.codings import Coding
from sqlsplit.growth.encode import pack
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.model.tree import Node
from sqlsplit.sql import bisect_case, commas, double

ROW_SIZE = 16.0
"""The size of one row. A drawn row stands for several and a fraction, and sums must be whole numbers."""
_TREES_AT_ONCE = 50


@dataclass(frozen=True)
class Tree:
    root: Node
    """Its thresholds are the pool's codes."""
    part: int
    """The part that it learned from. It also scores the next, which holds that part's held-out rows."""
    score: int


@dataclass(frozen=True)
class Totals:
    """Of one part of the pool."""

    loss: float
    residuals: Sequence[float]
    """By score, without their signs."""
    hessians: Sequence[float]


@dataclass(frozen=True)
class Pool:
    backend: Backend
    table: Table
    codings: Sequence[Coding]
    loss: Loss
    records: float
    """At most."""

    @property
    def size(self) -> float:
        """In bytes."""
        return self.records * (36 + 2 * len(self.codings) + 8 * len(self.loss.base))

    def after(self, trees: Sequence[Tree]) -> Self:
        """With the trees' values added to the scores. This pool is used up."""
        pool, parts = self, sorted({tree.part for tree in trees})
        for start in range(0, len(trees), _TREES_AT_ONCE):
            terms = [{part: [Formula(f"score{score}")] for part in parts} for score in self.loss.scores]
            for tree in trees[start : start + _TREES_AT_ONCE]:
                terms[tree.score][tree.part].append(Formula(_value_sql(tree.root)))
            limits = [str(part + 1) for part in parts]
            pool = pool._with([bisect_case("part", limits, [str(total(own)) for own in t.values()]) for t in terms])
        return pool

    def _with(self, scores: Sequence[str]) -> Self:
        if self.backend.updates_in_place:
            self.backend.update(self.table, f"SET {commas(f'score{k} = {score}' for k, score in enumerate(scores))}")
            return self
        columns = [
            "part, id, weight, size, label",
            self._codes,
            *(f"{new} AS score{k}" for k, new in enumerate(scores)),
        ]
        with self.table:
            query = f"SELECT {commas(columns)} FROM {self.table}"
            return replace(self, table=self.backend.materialize(query, "pool", size=self.size))

    @property
    def _codes(self) -> str:
        return commas(f"x{index}" for index in range(len(self.codings)))

    @property
    def _fitted(self) -> str:
        """The rows with what their scores predict."""
        source = str(self.table)
        for layer in self.loss.fits():
            source = (
                f"(SELECT *, {commas(f'{value} AS {name}' for name, value in layer.items())} FROM {source}) AS fitted"
            )
        return source

    def totals(self) -> dict[int, Totals]:
        loss, figures = self.loss, [self.loss.of_row]
        figures += [f"abs({loss.residual(str(score), f'fit{score}')})" for score in loss.scores]
        figures += [loss.hessian(f"fit{score}") for score in loss.scores]
        sums = commas(f"sum(weight * ({figure}))" for figure in figures)
        found, count = {}, len(loss.base)
        for part, own_loss, *rest in self.backend.fetch(f"SELECT part, {sums} FROM {self._fitted} GROUP BY part"):
            # Rounded, as the order of a floating-point sum varies with the threads.
            rough = [float(f"{figure:.3g}") for figure in rest]
            found[part] = Totals(float(f"{own_loss:.7g}"), rough[:count], rough[count:])
        return found

    def samples(
        self, layout: Layout, wanted: Sequence[tuple[int, int, Totals, float]], width: int, chance: random.Random
    ) -> Rows:
        """`width` samples for each `(part, score, its totals, about how many rows)`, at roots numbered from 0.

        A row is drawn the more often the more it could move a leaf, and weighs up by as much as it is seldom drawn.
        One draw serves all of a part's samples in turn, so that they overlap no more than they must.
        """
        loss = self.loss
        listed = [
            (place * width, part, score, *_shares(totals.residuals[score], totals.hessians[score], rows))
            for place, (part, score, totals, rows) in enumerate(wanted)
        ]
        types = {"first": "INT", "part": "INT", "score": "INT", "per_residual": "DOUBLE", "per_hessian": "DOUBLE"}
        draw = hashing.by_pair("id", "first", chance.getrandbits(63))
        fit = loss.fit("score")
        with self.backend.upload(types, listed, "wanted") as requests:
            query = f"""
                SELECT CAST(first + turn AS INT) AS node, {commas([*layout.amounts, *layout.payload])}
                FROM (
                    SELECT first, place, share, CAST(0 AS SMALLINT) AS stratum,
                        greatest(floor(hessian * weight / share + 0.5e0), 1) AS weight,
                        floor(residual * weight / share + 0.5e0) AS residual,
                        floor(size / share + 0.5e0) AS size,
                        {commas(f"{pack(layout, word)} AS {name}" for word, name in enumerate(layout.words))}
                    FROM (
                        SELECT *, least(weight * (abs(residual) * per_residual + hessian * per_hessian), 1) AS share
                        FROM (
                            SELECT first, weight, size, per_residual, per_hessian, {self._codes},
                                {loss.residual("score", fit)} AS residual, {loss.hessian(fit)} AS hessian,
                                {draw} * {double(width / hashing.RESOLUTION)} AS place
                            FROM {self._fitted} JOIN {requests} AS requests USING (part)
                        ) AS errors
                    ) AS chances
                    WHERE place - floor(place) < share * {width}
                ) AS drawn
                JOIN (VALUES {commas(f"({turn})" for turn in range(width))}) AS turns (turn)
                    ON place - turn + {width} * CAST(place < turn AS INT) < share * {width}"""
            return Rows(self.backend, self.backend.materialize(query, "rows"), layout)


def _shares(residuals: float, hessians: float, rows: float) -> tuple[float, float]:
    """A third of a sample goes by the hessian, so that rows which are predicted well are not forgotten."""
    return (2 / 3 * rows / residuals, rows / 3 / hessians) if residuals > 1e-30 else (0.0, rows / hessians)


def _value_sql(node: Node) -> str:
    """A missing code fails every test, so each asks for the branch that missing values do not take."""
    cases = []
    while split := node.split:
        asked, code = 1 - node.missing_branch, f"x{split.feature}"
        if split.threshold is None:
            test = f"{code} IS NOT NULL"
        else:
            test = f"{code} {'>' if asked else '<='} {split.threshold}"
        cases.append(f"WHEN {test} THEN {_value_sql(node.children[asked])}")
        node = node.children[1 - asked]
    assert node.value
    return f"CASE {' '.join(cases)} ELSE {double(node.value[0])} END" if cases else double(node.value[0])
