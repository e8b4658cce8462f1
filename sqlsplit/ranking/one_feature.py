"""One feature's contingency table and scores, by a query on the user's own column names that is fit to paste."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.criteria.scores import SCORES, score_steps
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.labelled import clean_value
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.conditions import is_missing, takes
from sqlsplit.sql import Expr, chain, column, commas, constant, named, sql, text
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_COUNTS = """
    SELECT 0 AS feature, part, label, sum(copies) AS copies,
        sum(copies * weight) * sum(sum(copies)) OVER () / sum(sum(copies * weight)) OVER () AS weight
    FROM (SELECT $part AS part, $label AS label, $copies AS copies, $weight AS weight FROM $table) AS labelled
    WHERE label IS NOT NULL AND copies * weight > 0
    GROUP BY part, label"""


@dataclass(frozen=True)
class Division:
    dataset: Dataset
    feature: Feature
    split: Split | None
    """None gives a part for each category."""
    parts: Sequence[Any]
    """Their names. Missing values that take no branch are one more part, named None."""
    cuts: int = 0
    share: Expr | None = None
    """How much of each row counts."""
    class_weights: Sequence[float] = ()

    def table(self) -> pd.DataFrame:
        target = self.dataset.target
        query = sql(
            "SELECT CAST(part AS TEXT), CAST(label AS TEXT), weight FROM $counts AS counts",
            counts=self.counts_query(self._rows()),
        )
        places = {
            name: place for place, name in enumerate(map(str, self.parts) if self.split else self.feature.categories)
        }
        rows: dict[int, list[float]] = {}
        for part, label, weight in self.dataset.backend.fetch(query):
            part = part if self.split or part is None else self.feature.printed(part)
            row = rows.setdefault(places.get(part, len(places)), [0.0] * self.dataset.classes)
            row[target.categories.index(target.printed(label))] = round(weight, 9)
        whole = all(weight.is_integer() for row in rows.values() for weight in row)
        table = frame([rows[place] for place in sorted(rows)], target.values).astype(int if whole else float)
        parts = [*self.parts, None]
        names = frame([(parts[place],) for place in sorted(rows)], ["part"], object)["part"]
        return table.set_axis(names).rename_axis(index=self.feature.name, columns=target.name)

    def scores(self) -> dict[str, float]:
        [row] = self.dataset.backend.fetch(self.scores_query(self._rows()))
        return dict(zip(SCORES, row, strict=True))

    def counts_query(self, table: Expr) -> Expr:
        return sql(_COUNTS, **self._parts(table))

    def scores_query(self, table: Expr) -> Expr:
        steps = {"counts": _COUNTS, "searched": f"SELECT 0 AS feature, {self.cuts} AS cuts"}
        steps |= score_steps(evenness=self.dataset.totals.evenness)
        return sql(chain(steps, f"SELECT {commas(SCORES)} FROM scores"), **self._parts(table))

    def _rows(self) -> Expr:
        """The dataset's rows under their own names."""
        columns = [named(sql(alias), found.name, quoted=True) for found, alias in self.dataset.aliases.items()]
        return sql(f"SELECT $columns FROM ({self.dataset.rows}) AS chosen", columns=columns)

    def _parts(self, table: Expr) -> dict[str, Expr]:
        roles, target, dialect = self.dataset.roles, self.dataset.target, self.dataset.backend.dialect
        copies, weight = (column(role.name) if role else constant(1.0) for role in (roles.frequency, roles.weight))
        if self.share:
            copies = sql("$copies * $share", copies=copies, share=self.share)
        if self.class_weights:
            factors = zip(target.categories, self.class_weights, strict=True)
            cases = [exp.If(this=target.literal(label), true=constant(factor)) for label, factor in factors]
            weight = sql("$weight * $factor", weight=weight, factor=exp.Case(this=column(target.name), ifs=cases))
        return {
            "part": self._part(dialect),
            "label": clean_value(target, dialect),
            "copies": sql("CAST($copies AS DOUBLE)", copies=copies),
            "weight": weight,
            "table": table,
        }

    def _part(self, dialect: Dialect) -> Expr:
        if not (split := self.split):
            return clean_value(self.feature, dialect)
        tests = [(takes(self.feature, split, branch, dialect), branch) for branch in range(split.known_branches)]
        tests += [] if split.missing is None else [(is_missing(self.feature, dialect), split.missing)]
        return exp.Case(ifs=[exp.If(this=test, true=text(self.parts[branch])) for test, branch in tests])
