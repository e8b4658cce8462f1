"""Judges a fitted model on a source of labelled rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, Table
from sqlsplit.data.labelled import Totals, labelled_rows
from sqlsplit.data.options import Roles, RowOptions, assign_roles, check_names, role_names
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.groups import as_texts, group_columns, group_table, in_order
from sqlsplit.evaluation.measuring import all_labels, evaluate_scored, figures_by
from sqlsplit.evaluation.new_categories import notice_new_categories
from sqlsplit.evaluation.scored import Scored
from sqlsplit.io.local import called, connected
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff, chosen_positive, cutoff_of, focus_of
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Column, Feature, find, folded
from sqlsplit.schema.names import Names, names_of
from sqlsplit.scoring.conditions import read
from sqlsplit.scoring.held_out import recounted_in
from sqlsplit.scoring.inputs import match_labels, open_inputs
from sqlsplit.sql import Expr, cast, commas, sql

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Labelled:
    backend: Backend
    rows: Expr
    """`label`, `weight`, `copies`, any `exposure`, and the columns that the model tests."""
    model: Ensemble
    """The model, reading its features under those names."""
    totals: Totals
    roles: Roles
    tested: dict[str, str]
    """The names in the rows of the tested columns, by their names in training."""
    groups: dict[Column, str]

    def recounted(self) -> dict[Node, Node]:
        return recounted_in(self.backend, self.model, self.rows, self.totals)


@contextmanager
def open_labelled(
    model: Ensemble, given: object, options: RowOptions, group_by: Names | None = None
) -> Iterator[Labelled]:
    check_names(options, RowOptions)
    role_columns = [model.target.name, *role_names(model.roles).values(), *role_names(options).values()]
    needed = called(*model.tested_columns, *role_columns, *names_of(group_by))
    with connected(given, options, needed) as (backend, given):
        names = [feature.base.name for feature in model.features]
        aliases = {name: f"c{place}" for place, name in enumerate(dict.fromkeys(names))}
        source, model = open_inputs(backend, model, given, labelled=True)
        target = _target_in(backend, source, model.target)
        roles = assign_roles(source.columns, target.name, {**options, **_remembered(model, source, options)})
        notice_new_categories(backend, source, model)
        by_name = {column.name: column for column in source.columns}
        inputs = {by_name[model.features[index].base.name]: aliases[names[index]] for index in model.tested}
        groups = {c: inputs.setdefault(c, f"g{n}") for n, c in enumerate(group_columns(source.columns, group_by))}
        labelled, totals = labelled_rows(backend, source, roles, inputs)
        if totals.skipped:
            feedback.notice(totals.skipped_notice(roles))
        _check_labels(backend, labelled, target)
        columns = commas(["$label AS label, weight, copies", *["exposure"] * bool(roles.exposure), *inputs.values()])
        label = cast(read(replace(target, name="label")), target.type)
        rows = sql(f"SELECT {columns} FROM {labelled}", label=label)
        renamed = [f.with_base(replace(f.base, name=aliases[n])) for f, n in zip(model.features, names, strict=True)]
        tested = {names[index]: aliases[names[index]] for index in model.tested}
        yield Labelled(backend, rows, model.with_features(renamed), totals, roles, tested, groups)


def _target_in(backend: Backend, source: Source, target: Feature) -> Feature:
    if not target.ordered:
        return match_labels(backend, source, target)
    found = find(source.columns, target.name, "target")
    if not found.is_number:
        raise DataError(f"The model predicts a number, but {found.name!r} is {found.type} here. Cast it to a number.")
    return replace(target, name=found.name)


def _check_labels(backend: Backend, labelled: Table, target: Feature) -> None:
    if target.ordered:
        [(greatest,)] = backend.fetch(f"SELECT max(abs(CAST(label AS DOUBLE))) FROM {labelled}")
        if greatest > limits.TARGET:
            raise DataError(
                f"The target {target.name!r} must be finite and within ±{limits.TARGET:g}. Filter out the other rows."
            )
        return
    [(labels,)] = backend.fetch(f"SELECT count(DISTINCT label) FROM {labelled}")
    if labels > limits.CLASSES:
        raise DataError(f"{target.name!r} has {labels:,} different values here. Is it the right column?")


def _remembered(model: Ensemble, source: Source, options: RowOptions) -> dict[str, str | None]:
    """The frequency and the exposure: the columns that the caller names, or else those of training."""
    if options.get("exposure") and "exposure" not in model.roles:
        raise ParameterError("The model was fitted without an exposure, so it predicts no rate. Leave exposure out.")
    frequency = model.roles.get("frequency")
    if "frequency" in options:
        frequency = options["frequency"] or None
    elif frequency and folded(frequency) not in {folded(column.name) for column in source.columns}:
        feedback.notice(f"The source has no column {frequency!r}, the frequency in training, so each row counts once.")
        frequency = None
    return {"frequency": frequency, "exposure": options.get("exposure") or model.roles.get("exposure")}


def evaluate(
    model: Ensemble, source: object, positive: object, cutoff: float | None, options: RowOptions
) -> Evaluation:
    positive = chosen_positive(model, positive)
    chosen = cutoff_of(model.labels, cutoff, positive)
    with open_labelled(model, source, options) as labelled:
        return evaluate_labelled(labelled, positive, chosen, "as given")


def evaluate_labelled(labelled: Labelled, positive: object, cutoff: Cutoff | None, method: str) -> Evaluation:
    scored = Scored(labelled.backend, labelled.model.target, cutoff)
    scored.roles = labelled.roles
    scored.add_query("0", labelled.model, labelled.rows, labelled.totals)
    return evaluate_scored(scored, positive, method)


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
        scored = Scored(backend, model.target, chosen)
        scored.roles = labelled.roles
        scored.add_query("part", labelled.model, sql(f"SELECT * FROM {rows}"), labelled.totals)
        figures = figures_by(scored, all_labels(scored), focus_of(scored.target.values, positive), "part")
        groups = backend.fetch(f"SELECT part, {as_texts(keys)} FROM {rows} GROUP BY part, {commas(keys)} ORDER BY part")
    records = [(*values, *figures[part].summary().values()) for part, *values in groups]
    return group_table(list(labelled.groups), records, list(figures[1].summary()))
