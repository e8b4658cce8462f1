"""Opens labelled rows for a fitted model, reading their columns and labels as the model knows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, Table
from sqlsplit.data.labelled import Totals, labelled_rows
from sqlsplit.data.options import Roles, RowOptions, assign_roles, check_names, role_names
from sqlsplit.errors import DataError
from sqlsplit.evaluation.groups import group_columns
from sqlsplit.evaluation.new_categories import notice_new_categories
from sqlsplit.evaluation.remembered import evaluation_options
from sqlsplit.evaluation.scored import Scored
from sqlsplit.io.local import columns_named, connected
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Column, Feature, find
from sqlsplit.schema.names import Names, names_of
from sqlsplit.scoring.conditions import read
from sqlsplit.scoring.held_out import recounted_in
from sqlsplit.scoring.inputs import match_labels, open_inputs
from sqlsplit.sql import Expr, cast, commas, sql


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

    def scored(self, cutoff: Cutoff | None = None, *, parts: Expr | None = None) -> Scored:
        """The model's predictions for these rows, or for the `parts`: rows made from them, each with its `part`."""
        scored = Scored(self.backend, self.model.target, cutoff)
        scored.add_query("part" if parts else "0", self.model, parts or self.rows, self.totals, self.roles)
        return scored

    def recounted(self) -> dict[Node, Node]:
        return recounted_in(self.backend, self.model, self.rows, self.totals)


@contextmanager
def open_labelled(
    model: Ensemble, given: object, options: RowOptions, group_by: Names | None = None
) -> Iterator[Labelled]:
    check_names(options, RowOptions)
    role_columns = [model.target.name, *role_names(model.roles).values(), *role_names(options).values()]
    needed = columns_named(*model.tested_columns, *role_columns, *names_of(group_by))
    with connected(given, options, needed) as (backend, given):
        names = [feature.base.name for feature in model.features]
        aliases = {name: f"c{place}" for place, name in enumerate(dict.fromkeys(names))}
        source, model = open_inputs(backend, model, given, labelled=True)
        target = _target_in(backend, source, model.target)
        roles = assign_roles(source.columns, target.name, evaluation_options(model, source, options))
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
