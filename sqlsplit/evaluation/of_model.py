"""Judges a fitted model on a source of labelled rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlsplit.data.options import RowOptions
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.groups import as_texts, group_table, in_order
from sqlsplit.evaluation.labelled import open_labelled
from sqlsplit.evaluation.measuring import all_labels, evaluate_scored, figures_by
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, cutoff_of, focus_of
from sqlsplit.schema.names import Names
from sqlsplit.sql import commas, sql

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    model: Ensemble, source: object, positive: object, cutoff: float | None, options: RowOptions
) -> Evaluation:
    positive = chosen_positive(model, positive)
    chosen = cutoff_of(model.labels, cutoff, positive)
    with open_labelled(model, source, options) as labelled:
        return evaluate_scored(labelled.scored(chosen), positive, "as given")


def evaluate_groups(
    model: Ensemble, source: object, group_by: Names, positive: object, cutoff: float | None, options: RowOptions
) -> pd.DataFrame:
    """The `summary` of each group's rows."""
    positive = chosen_positive(model, positive)
    chosen = cutoff_of(model.labels, cutoff, positive)
    with open_labelled(model, source, options, group_by) as labelled:
        backend, keys = labelled.backend, list(labelled.groups.values())
        if not keys:
            raise ParameterError("group_by names no column. Name one, or leave it out.")
        numbered = f"SELECT *, dense_rank() OVER ({in_order(keys)}) AS part FROM $rows AS given"
        rows = backend.materialize(sql(numbered, rows=labelled.rows), "groups")
        scored = labelled.scored(chosen, parts=sql(f"SELECT * FROM {rows}"))
        figures = figures_by(scored, all_labels(scored), focus_of(scored.target.values, positive), "part")
        groups = backend.fetch(f"SELECT part, {as_texts(keys)} FROM {rows} GROUP BY part, {commas(keys)} ORDER BY part")
    records = [(*values, *figures[part].summary().values()) for part, *values in groups]
    return group_table(list(labelled.groups), records, list(figures[1].summary()))
