"""Judges any model's scores that are already in a table."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack, overload

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, Row, Table
from sqlsplit.data.labelled import labelled_rows
from sqlsplit.data.options import RowOptions, assign_roles, check_names, role_names
from sqlsplit.errors import DataError, ParameterError, listing
from sqlsplit.evaluation import curves
from sqlsplit.evaluation.groups import as_texts, group_columns, group_table, in_order
from sqlsplit.io.local import columns_named, connected
from sqlsplit.io.sources import made_repeatable, open_source
from sqlsplit.model.positive import positive_class
from sqlsplit.schema.columns import Column, find
from sqlsplit.schema.names import Names, names_of
from sqlsplit.sql import Expr, chain, commas, sql
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_FIRST_ROWS = 20_000


@overload
def auc(
    source: object, actual: str, score: str, *, positive: object = None, **options: Unpack[RowOptions]
) -> float: ...


@overload
def auc(
    source: object, actual: str, score: str, *, group_by: Names, positive: object = None, **options: Unpack[RowOptions]
) -> pd.DataFrame: ...


def auc(
    source: object,
    actual: str,
    score: str,
    *,
    group_by: Names | None = None,
    positive: object = None,
    **options: Unpack[RowOptions],
) -> float | pd.DataFrame:
    """The area under the ROC curve, with ties pooled. NaN, with a notice, if the rows have only one class.

    `positive` is the class that high scores stand for: by default the greater of two.
    With `group_by`, the result is a table with a row for each group.
    """
    with _open_scores(source, actual, score, positive, options, group_by) as scores:
        if keys := list(scores.groups.values()):
            areas = f"SELECT {as_texts(keys)}, {curves.AUC} FROM running GROUP BY {commas(keys)} {in_order(keys)}"
            return group_table(list(scores.groups), scores.over_curve(areas), ["auc"])
        if scores.weight is None and scores.size <= curves.MOST_RANKED and scores.seldom_tie():
            [(area,)] = scores.fetch(curves.auc_by_ranks(scores.rows, scores.size))
        else:
            [(area,)] = scores.over_curve(f"SELECT {curves.AUC} FROM running")
    return math.nan if area is None else float(area)


def roc(
    source: object, actual: str, score: str, *, positive: object = None, **options: Unpack[RowOptions]
) -> pd.DataFrame:
    """The ROC curve from (0, 0) to (1, 1), thinned to about a thousand points."""
    with _open_scores(source, actual, score, positive, options) as scores:
        points = scores.over_curve(curves.thinned("part"))
    records = [(scores.positive, math.inf, 0.0, 0.0), *((scores.positive, *point[1:4]) for point in points)]
    return frame(records, ["class", "threshold", "fpr", "tpr"]).astype({"fpr": float, "tpr": float})


@dataclass(frozen=True)
class _Scores:
    backend: Backend
    labelled: Table
    positive: object
    positive_sql: Expr
    size: int
    weight: str | None
    """SQL for a row's weight. None where all weigh alike."""
    groups: dict[Column, str]

    @property
    def rows(self) -> str:
        columns = commas(["score, label = $positive AS is_positive, weight, copies", *self.groups.values()])
        return f"SELECT {columns} FROM {self.labelled} WHERE score IS NOT NULL"

    def fetch(self, template: str) -> list[Row]:
        return self.backend.fetch(sql(template, positive=self.positive_sql))

    def seldom_tie(self) -> bool:
        """Whether pooling tied rows would leave about as many to sort. A wrong guess costs only time."""
        first = f"SELECT score FROM {self.labelled} WHERE score IS NOT NULL LIMIT {_FIRST_ROWS}"
        [(different, seen)] = self.fetch(f"SELECT count(DISTINCT score), count(*) FROM ({first}) AS first_rows")
        return bool(different >= 0.98 * seen)

    def over_curve(self, result: str) -> list[Row]:
        weight, keys = self.weight or "1e0", list(self.groups.values())
        points = f"""
            SELECT {commas(keys) or "0 AS part"}, score,
                sum(CASE WHEN is_positive THEN {weight} ELSE 0e0 END) AS positives,
                sum(CASE WHEN is_positive THEN 0e0 ELSE {weight} END) AS negatives
            FROM ({self.rows}) AS scored GROUP BY {commas([*keys, "score"])}"""
        return self.fetch(chain({"points": points} | curves.curve_steps(commas(keys) or "part"), result))


@contextmanager
def _open_scores(
    given: object, actual: str, score: str, positive: object, options: RowOptions, group_by: Names | None = None
) -> Iterator[_Scores]:
    check_names(options, RowOptions)
    needed = columns_named(actual, score, *role_names(options).values(), *names_of(group_by))
    with connected(given, options, needed) as (backend, given):
        source = made_repeatable(backend, open_source(backend, given, keep=True))
        roles, scores = assign_roles(source.columns, actual, options), find(source.columns, score, "score")
        if not scores.is_number:
            raise DataError(f"The score column {scores.name!r} must hold numbers, not {scores.type}.")
        groups = {column: f"g{place}" for place, column in enumerate(group_columns(source.columns, group_by))}
        if scores in groups:
            raise ParameterError(f"{scores.name!r} cannot be both the score and in group_by.")
        labelled, totals = labelled_rows(backend, source, roles, {scores: "score"} | groups)
        found = backend.fetch(f"""
            SELECT CAST(label AS TEXT), count(score), sum(count(score)) OVER () FROM {labelled}
            GROUP BY label LIMIT {limits.CLASSES + 1}""")
        texts = roles.target.sort(text for text, _, _ in found)
        labels = [roles.target.parse(text) for text in texts]
        if len(labels) > 2 and positive is None:
            raise DataError(f"{roles.target.name!r} has the classes {listing(labels)}. Say which is positive.")
        size = int(found[0][2])
        if skipped := totals.skipped + totals.records - size:
            feedback.notice(f"Skipped {skipped:,} of the rows for having no label, no score or no weight.")
        place = positive_class(labels, positive if len(labels) > 1 else None)
        if sum(scored > 0 for _, scored, _ in found) < 2:
            feedback.notice("AUC is undefined, as the rows have only one class.")
        elif positive is None and roles.target.family == "text":
            feedback.notice(f"The positive class is {labels[place]!r}.")

        weight = f"copies * {totals.importance}" if roles.weight or roles.frequency else None
        yield _Scores(backend, labelled, labels[place], roles.target.literal(texts[place]), size, weight, groups)
