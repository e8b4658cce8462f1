"""Collects predictions beside the truth, in one table.

Its columns are `part`, `actual` (the label as text), `label` and `predicted` (places among the model's classes,
from 0), `weight`, `copies` and a probability `p<i>` for each class. Rows that agree in all else are summed.
"""

from collections.abc import Mapping, Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.labelled import Totals
from sqlsplit.data.options import Roles
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.held_out import on_aliases, predict_places
from sqlsplit.scoring.predict import Cutoff
from sqlsplit.sql import Expr, commas, sql


class Scored:
    def __init__(self, backend: Backend, target: Feature, cutoff: Cutoff | None = None) -> None:
        self.backend = backend
        self.target = target
        self.cutoff = cutoff
        self.roles: Roles | None = None
        self._probabilities = [f"p{label}" for label in range(len(target.categories))]
        amounts = dict.fromkeys(["weight", "copies", *self._probabilities], "DOUBLE")
        self._types = {"part": "INT", "actual": "TEXT", "label": "INT", "predicted": "INT"} | amounts
        self._listed: list[Sequence[object]] = []
        self._table = backend.upload(self._types, [], "scored")

    def add(self, part: int, model: Ensemble, rows: Dataset, counts_if: str = "") -> None:
        self.roles = rows.roles
        self.add_query(str(part), on_aliases(model, rows), sql(rows.rows), rows.totals, counts_if)

    def add_query(self, part: str, model: Ensemble, rows: Expr, totals: Totals, counts_if: str = "") -> None:
        """`rows` has `label`, `weight` and `copies` beside the features. `part` is an expression on them."""
        dialect, probabilities = self.backend.dialect, commas(self._probabilities)
        query = sql(
            f"""
            SELECT {part}, CAST(label AS TEXT), $place - 1, predicted,
                sum(copies * {totals.importance}), sum(copies), {probabilities}
            FROM $predictions AS predictions GROUP BY 1, label, predicted, {probabilities}""",
            place=place_of(self.target, "label", dialect),
            predictions=predict_places(model, rows, dialect, self.cutoff, counts_if),
        )
        self.backend.insert(self._table, query)

    def add_leaves(self, part: int, model: Ensemble, counts: Mapping[Node, Sequence[float]]) -> None:
        """For a tree whose leaves' rows have been counted already."""
        for leaf in model.trees[0].leaves():
            predicted, probabilities = model.prediction(leaf), model.probabilities(leaf)
            for label, weight in enumerate(counts[leaf]):
                if weight:
                    actual = self.target.categories[label]
                    self._listed.append((part, actual, label, predicted, weight, weight, *probabilities))

    def table(self) -> Table:
        if self._listed:
            with self.backend.upload(self._types, self._listed, "leaves") as leaves:
                self.backend.insert(self._table, f"SELECT * FROM {leaves}")
            self._listed = []
        return self._table
