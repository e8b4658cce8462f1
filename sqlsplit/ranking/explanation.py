"""A feature's table and scores, written out step by step."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlsplit.data.dataset import Dataset
from sqlsplit.io.table_names import table_named
from sqlsplit.model.tree import Split
from sqlsplit.ranking.formulas import band_lines, chance_lines, quinlan_lines, table_lines, variance_lines, worked_lines
from sqlsplit.ranking.one_feature import Division
from sqlsplit.ranking.partition import partition
from sqlsplit.views.conditions import Condition
from sqlsplit.views.console import console_text, printable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Explanation:
    contingency: pd.DataFrame
    scores: dict[str, float]
    working: str
    """The table, and each formula with its numbers filled in."""
    sql: str
    """One query on the source that gives the scores, or under C4.5's rules the table."""

    def __repr__(self) -> str:
        return console_text(f"{self.working}\n\n{self.sql}".split("\n"))


def as_ranked(dataset: Dataset) -> Division:
    """The dataset's one feature, divided as `rank` divides it."""
    [feature] = dataset.features
    if not feature.ordered:
        return Division(dataset, feature, None, feature.values)
    with partition(dataset, "gain") as parts:
        cut = parts.cuts[0]
    sides = [Condition(feature, upto=cut.threshold).test(), Condition(feature, above=cut.threshold).test()]
    split = Split(0, cut.threshold)
    return Division(dataset, feature, split, sides[: split.known_branches], cuts=cut.tried, has_bands=cut.tried > 1)


def _working(division: Division, table: pd.DataFrame, scores: dict[str, float]) -> Iterator[str]:
    gains, of_means = division.gains(), division.dataset.is_regression
    variance = division.variance() if of_means else 0.0
    yield from variance_lines(table, variance, scores["gain"]) if of_means else worked_lines(table, scores)
    if division.has_bands:
        bands, (gain, _) = division.band_table(), gains[1]
        yield from ["", "In bands of about equal size, which show an effect that rises and falls:", ""]
        yield from [*table_lines(bands, of_means=of_means, most=len(bands)), ""]
        yield from variance_lines(bands, variance, gain) if of_means else band_lines(bands, scores["entropy"], gain)
    yield from ["", *chance_lines(gains)]


def explanation(
    division: Division, source: object, place: str, quinlan: tuple[float, float] | None = None
) -> Explanation:
    """`quinlan` is C4.5's own gain, before and after its penalty."""
    table, scores = division.table(), division.scores()
    if quinlan:
        merit = quinlan[1]
        scores = {"gain": merit, "split_info": scores["split_info"], "gain_ratio": merit / scores["split_info"]}
    working = quinlan_lines(table, quinlan[0], scores) if quinlan else _working(division, table, scores)
    title = f"{division.feature.name} as a split on {division.dataset.target.name}{place}"
    lines = [title, "", *table_lines(table, of_means=division.dataset.is_regression), "", *working]

    dialect = division.dataset.backend.dialect
    shown = table_named(os.fspath(source) if isinstance(source, str | os.PathLike) else "source", dialect)
    query = division.counts_query(shown) if quinlan else division.scores_query(shown)
    return Explanation(table, scores, "\n".join(map(printable, lines)), dialect.render(query, pretty=True))
