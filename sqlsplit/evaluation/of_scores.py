"""Judges any model's scores that are already in a table."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Unpack

from sqlsplit import feedback
from sqlsplit.data.columns import find
from sqlsplit.data.labelled import define_labelled
from sqlsplit.data.options import RowOptions, assign_roles, check_names
from sqlsplit.data.sources import kept, open_source
from sqlsplit.engine import Row, connect
from sqlsplit.engine.sql import chain, sql
from sqlsplit.errors import DataError, listing
from sqlsplit.evaluation import curves
from sqlsplit.scoring.predict import positive_class
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd


def auc(source: object, actual: str, score: str, *, positive: object = None, **options: Unpack[RowOptions]) -> float:
    """The area under the ROC curve, with ties pooled. NaN, with a notice, if the rows have only one class.

    `positive` is the class that high scores stand for: by default the greater of two.
    """
    _, [(area,)] = _over_curve(source, actual, score, positive, options, f"SELECT {curves.AUC} FROM curve")
    return math.nan if area is None else float(area)


def roc(
    source: object, actual: str, score: str, *, positive: object = None, **options: Unpack[RowOptions]
) -> pd.DataFrame:
    """The ROC curve from (0, 0) to (1, 1), thinned to about a thousand points."""
    label, points = _over_curve(source, actual, score, positive, options, curves.thinned("part"))
    records = [(label, math.inf, 0.0, 0.0), *((label, *point[1:4]) for point in points)]
    return frame(records, ["class", "threshold", "fpr", "tpr"]).astype({"fpr": float, "tpr": float})


def _over_curve(
    given: object, actual: str, score: str, positive: object, options: RowOptions, result: str
) -> tuple[object, list[Row]]:
    check_names(options, RowOptions)
    with connect(options.get("con"), given) as engine:
        source = kept(engine, open_source(engine, given, keep=True))
        roles, scores = assign_roles(source.columns, actual, options), find(source.columns, score, "score")
        if not scores.is_number:
            raise DataError(f"The score column {scores.name!r} must hold numbers, not {scores.type}.")
        tally = define_labelled(engine, source, roles, {scores: "score"})
        found = engine.fetch(
            sql("SELECT CAST(label AS TEXT), count(score) FROM scratch.labelled GROUP BY label LIMIT 1001")
        )
        texts = roles.target.sort(text for text, _ in found)
        labels = [roles.target.parse(text) for text in texts]
        if len(labels) > 2 and positive is None:
            raise DataError(f"{roles.target.name!r} has the classes {listing(labels)}. Say which is positive.")
        if skipped := tally.skipped + tally.records - sum(scored for _, scored in found) if len(found) <= 1000 else 0:
            feedback.notice(f"Skipped {skipped:,} of the rows for having no label, no score or no weight.")
        place = positive_class(labels, positive if len(labels) > 1 else None)
        if sum(scored > 0 for _, scored in found) < 2:
            feedback.notice("AUC is undefined, as the rows have only one class.")
        elif positive is None and roles.target.family == "text":
            feedback.notice(f"The positive class is {labels[place]!r}.")

        weight = f"copies * {tally.importance}"
        points = f"""
            SELECT 0 AS part, score, sum(CASE WHEN label = $label THEN {weight} ELSE 0e0 END) AS positives,
                sum(CASE WHEN label = $label THEN 0e0 ELSE {weight} END) AS negatives
            FROM scratch.labelled WHERE score IS NOT NULL GROUP BY score"""
        query = sql(
            chain({"points": points} | curves.curve_steps("part"), result),
            label=roles.target.literal(texts[place]),
        )
        return labels[place], engine.fetch(query)
