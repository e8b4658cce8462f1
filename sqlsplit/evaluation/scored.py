"""Collects predictions beside the truth, in one table.

Its columns are `part`, `weight`, `copies`, `actual` and `predicted`. A part is a set of rows that is judged by itself,
such as a fold or a group. Rows that agree in all but `weight` and `copies` are summed into one.

For numbers, the last two are amounts of the target itself, also where the model learned a rate. For classes, `actual`
is the label as text, `label` and `predicted` are places among the model's classes, from 0, and each class has a
probability `p<i>`.
"""

import math
from collections.abc import Mapping, Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.backends.constants import of_rows
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.labelled import Totals
from sqlsplit.data.options import Roles
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.held_out import on_aliases, predict_places
from sqlsplit.scoring.predict import predict_query
from sqlsplit.sql import Expr, commas, sql


class Scored:
    def __init__(self, backend: Backend, target: Feature, cutoff: Cutoff | None = None) -> None:
        self._source = backend
        self.backend = backend if target.ordered else backend.local
        """Holds the table. For numbers it has a row for each value of the target, and so stays where the rows are."""
        self.target = target
        self.cutoff = cutoff
        self.roles: Roles | None = None
        self.poisson = False
        """Whether the target is a count, as a model was grown by the Poisson criterion."""
        self._probabilities = [f"p{label}" for label in range(len(target.categories))]
        outcomes = {"actual": "TEXT", "label": "INT", "predicted": "INT"}
        if target.ordered:
            outcomes = {"actual": "DOUBLE", "predicted": "DOUBLE"}
        self._types = {"part": "INT"} | outcomes | dict.fromkeys(["weight", "copies", *self._probabilities], "DOUBLE")
        self._listed: list[Sequence[object]] = []
        self._table = self.backend.materialize(self.backend.dialect.table(of_rows(self._types, [])), "scored")

    def add(self, part: int, model: Ensemble, rows: Dataset, counts_if: str = "") -> None:
        self.add_query(str(part), on_aliases(model, rows), sql(rows.rows), rows.totals, rows.roles, counts_if)

    def add_query(
        self, part: str, model: Ensemble, rows: Expr, totals: Totals, roles: Roles, counts_if: str = ""
    ) -> None:
        """`rows` has `label`, `weight` and `copies` beside the features. `part` is an expression on them.

        `counts_if` is a condition on a row and a tree, without which the tree has no say in that row's prediction.
        """
        self.roles = roles
        dialect, probabilities = self._source.dialect, commas(self._probabilities)
        weight = f"copies * {totals.importance}"
        if model.is_regression:
            self.poisson |= model.parameters.get("criterion") == "poisson"
            exposure = "exposure" if roles.exposure else "1"
            query = sql(
                f"""
                SELECT CAST({part} AS INT), label * {exposure}, predicted * {exposure}, sum({weight} / {exposure}),
                    sum(copies)
                FROM $predictions AS predictions GROUP BY 1, 2, 3""",
                predictions=predict_query(model, rows, ["predicted"], dialect, counts_if=counts_if),
            )
            self.backend.insert(self._table, query)
        else:
            query = sql(
                f"""
                SELECT {part}, CAST(label AS TEXT), $place - 1, predicted, sum({weight}), sum(copies), {probabilities}
                FROM $predictions AS predictions GROUP BY 1, label, predicted, {probabilities}""",
                place=place_of(self.target, "label", dialect),
                predictions=predict_places(model, rows, dialect, self.cutoff, counts_if),
            )
            with self._source.collect(query, self._types) as counted:
                self.backend.insert(self._table, f"SELECT * FROM {counted}")

    def add_leaves(self, part: int, model: Ensemble, counted: Mapping[Node, Node]) -> None:
        """Add a tree's rows from their `counted` leaves, with no query.

        For a numeric target, the leaves hold only means and variances, so only squared errors come out right.
        """
        for leaf in model.trees[0].leaves():
            rows = counted[leaf]
            if model.is_regression and rows.weight:
                # Two values, a standard deviation to each side, have the mean and the variance of the rows.
                for actual in (rows.mean - math.sqrt(rows.variance), rows.mean + math.sqrt(rows.variance)):
                    self._listed.append((part, actual, model.mean(leaf), rows.weight / 2, rows.rows / 2))
            elif rows.weight:
                predicted, probabilities = model.prediction(leaf), model.probabilities(leaf)
                self._listed += [
                    (part, self.target.categories[label], label, predicted, weight, weight, *probabilities)
                    for label, weight in enumerate(rows.counts)
                    if weight
                ]

    def table(self) -> Table:
        if self._listed:
            with self.backend.upload(self._types, self._listed, "leaves") as leaves:
                self.backend.insert(self._table, f"SELECT * FROM {leaves}")
            self._listed = []
        return self._table
