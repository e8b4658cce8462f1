"""Judges a fitted model on a source of labelled rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, connect
from sqlsplit.data.labelled import Totals, labelled_rows
from sqlsplit.data.options import Roles, RowOptions, assign_roles, check_names
from sqlsplit.errors import DataError
from sqlsplit.evaluation.evaluation import Evaluation, evaluate_scored
from sqlsplit.evaluation.new_categories import notice_new_categories
from sqlsplit.evaluation.scored import Scored
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import folded
from sqlsplit.scoring.conditions import read
from sqlsplit.scoring.inputs import match_labels, open_inputs
from sqlsplit.scoring.predict import cutoff_of
from sqlsplit.sql import Expr, cast, commas, sql


@dataclass(frozen=True)
class Labelled:
    backend: Backend
    rows: Expr
    """`label`, `weight`, `copies`, and `c<i>` for each feature that the model tests."""
    model: Ensemble
    """The model, reading its features under those names."""
    totals: Totals
    roles: Roles


@contextmanager
def open_labelled(model: Ensemble, given: object, options: RowOptions) -> Iterator[Labelled]:
    check_names(options, RowOptions)
    with connect(options.get("con"), given) as backend:
        source, model = open_inputs(backend, model, given, labelled=True)
        target = match_labels(backend, source, model.target)
        roles = assign_roles(source.columns, target.name, {**options, "frequency": _frequency(model, source, options)})
        notice_new_categories(backend, source, model)
        by_name = {column.name: column for column in source.columns}
        tested = {by_name[model.features[index].name]: f"c{index}" for index in model.tested}
        labelled, totals = labelled_rows(backend, source, roles, tested)
        if totals.skipped:
            feedback.notice(totals.skipped_notice(roles))
        [(labels,)] = backend.fetch(f"SELECT count(DISTINCT label) FROM {labelled}")
        if labels > limits.CLASSES:
            raise DataError(f"{roles.target.name!r} has {labels:,} different values here. Is it the right column?")
        columns = commas(["$label AS label", "weight", "copies", *tested.values()])
        label = cast(read(replace(target, name="label")), target.type)
        rows = sql(f"SELECT {columns} FROM {labelled}", label=label)
        renamed = tuple(replace(feature, name=f"c{index}") for index, feature in enumerate(model.features))
        yield Labelled(backend, rows, replace(model, features=renamed), totals, roles)


def chosen_positive(model: Ensemble, given: object = None) -> object:
    """The class that the caller names, or else the one that the model was fitted with, or else None."""
    return model.labels[model.positive] if given is None and model.positive is not None else given


def _frequency(model: Ensemble, source: Source, options: RowOptions) -> str | None:
    """The column that the caller names, or else the one that the model was fitted with."""
    if "frequency" in options:
        return options["frequency"] or None
    remembered = model.roles.get("frequency")
    if remembered and folded(remembered) not in {folded(column.name) for column in source.columns}:
        feedback.notice(f"The source has no column {remembered!r}, the frequency in training, so each row counts once.")
        return None
    return remembered


def evaluate(
    model: Ensemble, source: object, positive: object, cutoff: float | None, options: RowOptions
) -> Evaluation:
    positive = chosen_positive(model, positive)
    chosen = cutoff_of(model.labels, cutoff, positive)
    with open_labelled(model, source, options) as labelled:
        scored = Scored(labelled.backend, model.target, chosen)
        scored.roles = labelled.roles
        scored.add_query("0", labelled.model, labelled.rows, labelled.totals)
        return evaluate_scored(scored, positive, "as given")
