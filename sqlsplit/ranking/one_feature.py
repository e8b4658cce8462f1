"""One feature's contingency table and scores, by a query on the user's own column names that is fit to paste."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.criteria.scores import FOR_NUMBERS, SCORES, band
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.labelled import clean_value
from sqlsplit.model.tree import Split
from sqlsplit.ranking.partition import scoring_steps
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.conditions import is_missing, takes
from sqlsplit.sql import Expr, Steps, chain, column, commas, constant, double, named, sql, text, union
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_ROWS = """
    SELECT * FROM (
        SELECT $value AS value, $part AS part, $label AS label, $copies AS copies, $weight AS weight FROM $table
    ) AS chosen WHERE label IS NOT NULL AND copies * weight > 0"""
_BAND = band(
    upto="sum(copies) OVER (PARTITION BY value IS NULL ORDER BY value)",
    size="sum(copies) OVER (PARTITION BY value)",
    known="sum(copies) OVER (PARTITION BY value IS NULL)",
)


@dataclass(frozen=True)
class Division:
    """The rows divided into parts by one feature."""

    dataset: Dataset
    feature: Feature
    split: Split | None
    """None gives a part for each category."""
    parts: Sequence[Any]
    """Their names. Missing values that take no branch are one more part, named None."""
    cuts: int = 0
    """How many thresholds were tried. The more there were, the greater the gain by chance."""
    share: Expr | None = None
    """At a node of a tree: the share of each row that reaches it."""
    class_weights: Sequence[float] = ()
    has_bands: bool = False
    """Whether `adjusted_gain` also tries bands, as it does for an ordered feature in `rank`."""

    def table(self) -> pd.DataFrame:
        places = {
            name: place for place, name in enumerate(map(str, self.parts) if self.split else self.feature.categories)
        }
        rows = {
            places.get(part if self.split or part is None else self.feature.printed(part), len(places)): figures
            for part, figures in self._figures("CAST(part AS TEXT)", "counts WHERE NOT banded").items()
        }
        parts = [*self.parts, None]
        return self._frame([(parts[place], rows[place]) for place in sorted(rows)])

    def band_table(self) -> pd.DataFrame:
        """Each band is named by its least and greatest value."""
        ends = "SELECT part, CAST(part AS TEXT) AS name, CAST(min(value) AS TEXT), CAST(max(value) AS TEXT) FROM bands"
        rows = self._figures("part", "counts WHERE banded")
        listed = self.dataset.backend.fetch(self._query(f"{ends} GROUP BY part ORDER BY part", self._rows()))
        named = [([end and self.feature.printed(end) for end in ends], rows[name]) for _, name, *ends in listed]
        return self._frame([(low if low == high else f"{low} to {high}", own) for (low, high), own in named])

    def scores(self) -> dict[str, float]:
        [row] = self.dataset.backend.fetch(self.scores_query(self._rows()))
        return dict(zip(self._measures, row, strict=True))

    def gains(self) -> list[tuple[float, float]]:
        """The gain and the gain beyond chance of the parts, and then of any bands."""
        query = self._query("SELECT gain, beyond_chance FROM divisions ORDER BY banded", self._rows(), scored=True)
        return [(gain, adjusted) for gain, adjusted in self.dataset.backend.fetch(query)]

    def variance(self) -> float:
        return float(self.dataset.backend.fetch(self._query("SELECT max(variance) FROM counts", self._rows()))[0][0])

    def counts_query(self, table: Expr) -> Expr:
        return self._query("SELECT part, label, copies, weight FROM counts", table)

    def scores_query(self, table: Expr) -> Expr:
        return self._query(f"SELECT {commas(self._measures)} FROM scores", table, scored=True)

    @property
    def _measures(self) -> Sequence[str]:
        return FOR_NUMBERS if self.dataset.is_regression else SCORES

    def _figures(self, part: str, counts: str) -> dict[Any, list[float]]:
        """By part: the weight of each class, or the weight and the mean."""
        target, scale = self.dataset.target, self.dataset.scale
        figure = "total / weight" if scale else "CAST(label AS TEXT)"
        query = self._query(f"SELECT {part}, weight, {figure} FROM {counts}", self._rows())
        rows: dict[Any, list[float]] = {}
        for name, weight, found in self.dataset.backend.fetch(query):
            if scale:
                rows[name] = [round(weight, 9), scale.median + found]
            else:
                row = rows.setdefault(name, [0.0] * self.dataset.classes)
                row[target.categories.index(target.printed(found))] = round(weight, 9)
        return rows

    def _frame(self, rows: Sequence[tuple[Any, list[float]]]) -> pd.DataFrame:
        target = self.dataset.target
        weights = ["rows"] if self.dataset.is_regression else target.values
        table = frame([figures for _, figures in rows], [*weights, *["mean"] * self.dataset.is_regression], float)
        if all(weight.is_integer() for _, figures in rows for weight in figures[: len(weights)]):
            table = table.astype({"rows": int} if self.dataset.is_regression else int)
        names = frame([(name,) for name, _ in rows], ["part"], object)["part"]
        return table.set_axis(names).rename_axis(index=self.feature.name, columns=target.name)

    def _query(self, result: str, table: Expr, *, scored: bool = False) -> Expr:
        steps = self._count_steps()
        if scored:
            steps |= {"searched": f"SELECT 0 AS feature, {self.cuts} AS cuts"} | scoring_steps(self.dataset)
        return sql(chain(steps, result), **self._placeholders(table))

    def _count_steps(self) -> Steps:
        steps, divisions = {"labelled": _ROWS}, {False: "labelled"}
        if self.has_bands:
            steps["bands"] = f"""
                SELECT value, CASE WHEN value IS NOT NULL THEN {_BAND} END AS part, label, copies, weight
                FROM labelled"""
            divisions[True] = "bands"

        def over_all(amount: str) -> str:
            return f"sum(sum(copies * weight{amount})) OVER ()"

        scale = f"sum(sum(copies)) OVER () / {over_all('')}"
        label, key = "label", "part, label"
        if self.dataset.scale:
            value = f" * (label - {double(self.dataset.scale.median)})"
            variance = f"{over_all(value * 2)} / {over_all('')} - power({over_all(value)} / {over_all('')}, 2)"
            label, key = f"sum(copies * weight{value}) * {scale} AS total, {variance} AS variance", "part"
        # A band's number and a part's name share a column.
        part = "CAST(part AS TEXT)" if self.has_bands else "part"
        counts = (
            f"""SELECT 0 AS feature, {banded} AS banded, {part} AS part, {label}, sum(copies) AS copies,
                sum(copies * weight) * {scale} AS weight
            FROM {rows} GROUP BY {key}"""
            for banded, rows in divisions.items()
        )
        return steps | {"counts": union(counts)}

    def _rows(self) -> Expr:
        """The dataset's rows under their own names."""
        columns = [named(sql(alias), found.name, quoted=True) for found, alias in self.dataset.aliases.items()]
        return sql(f"SELECT $columns FROM ({self.dataset.rows}) AS chosen", columns=columns)

    def _placeholders(self, table: Expr) -> dict[str, Expr]:
        roles, target, dialect = self.dataset.roles, self.dataset.target, self.dataset.backend.dialect
        copies, weight = (column(role.name) if role else constant(1.0) for role in (roles.frequency, roles.weight))
        if self.share:
            copies = sql("$copies * $share", copies=copies, share=self.share)
        if self.class_weights:
            factors = zip(target.categories, self.class_weights, strict=True)
            cases = [exp.If(this=target.literal(label), true=constant(factor)) for label, factor in factors]
            weight = sql("$weight * $factor", weight=weight, factor=exp.Case(this=column(target.name), ifs=cases))
        label = clean_value(target, dialect)
        if self.dataset.is_regression:
            label = sql("CAST($label AS DOUBLE)", label=label)
        if roles.exposure:
            exposure = column(roles.exposure.name)
            label = sql("$label / nullif($exposure, 0)", label=label, exposure=exposure)
            weight = sql("$weight * $exposure", weight=weight, exposure=exposure)
        return {
            "value": clean_value(self.feature, dialect),
            "part": self._part(dialect),
            "label": label,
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
