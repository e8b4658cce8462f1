"""Divides a dataset into groups of rows, each described as if it were the whole table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlsplit.backends import Table
from sqlsplit.data.categories import list_categories
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.keys import find_keys
from sqlsplit.data.labelled import labelled_rows
from sqlsplit.data.options import Roles
from sqlsplit.data.profile import Field, profile_categories
from sqlsplit.data.target import measure_scale
from sqlsplit.evaluation.groups import as_texts, group_values, in_order
from sqlsplit.io.sources import Source
from sqlsplit.schema.columns import Column, folded
from sqlsplit.schema.names import listed, names_of
from sqlsplit.sql import commas

_COPIES_AT_ONCE = 8


def each_group(dataset: Dataset, columns: Sequence[Column]) -> Iterator[tuple[list[Any], Dataset]]:
    """Each group's values and rows, in order. A group's rows last until the next is taken."""
    backend, keys = dataset.backend, [dataset.aliases[column] for column in columns]
    kept = commas(["label", "weight", "copies", *keys, *(field.alias for field in dataset.fields)])
    numbered = (
        f"SELECT {kept}, dense_rank() OVER ({in_order(keys)}) - 1 AS group_number FROM ({dataset.rows}) AS chosen"
    )
    with backend.materialize(numbered, "groups") as rows:
        names = backend.fetch(f"SELECT DISTINCT group_number, {as_texts(keys)} FROM {rows} ORDER BY 1")
        for (_, *texts), own in zip(names, _divided(dataset, rows, range(len(names))), strict=True):
            yield group_values(columns, texts), _without_keys(_described(dataset, own), own)


def _divided(dataset: Dataset, rows: Table, places: range) -> Iterator[Table]:
    """A table for each group. Dividing in rounds reads a row a few times, rather than once for every group."""
    if len(places) == 1:
        yield rows
        return
    step = -(-len(places) // _COPIES_AT_ONCE)
    for some in (places[start : start + step] for start in range(0, len(places), step)):
        query = f"SELECT * FROM {rows} WHERE group_number BETWEEN {some[0]} AND {some[-1]}"
        with dataset.backend.materialize(query, "group") as part:
            yield from _divided(dataset, part, some)


def _described(dataset: Dataset, rows: Table) -> Dataset:
    """With the group's own totals, classes and categories. The task stays that of all the rows."""
    backend, roles, target = dataset.backend, dataset.roles, dataset.target
    weight = Column("weight", "DOUBLE") if roles.is_weighted else None
    own_roles = Roles(Column("label", target.type), weight, Column("copies", "DOUBLE"))
    view, totals = labelled_rows(backend, Source(exp.to_table(str(rows)), (), repeatable=True), own_roles, {})
    view.free()
    fields = (Field(target, "label", may_be_missing=False), *dataset.fields)
    if aliases := {Column(f.feature.name, f.feature.type): f.alias for f in fields if not f.feature.ordered}:
        with list_categories(backend, rows, [*aliases.values()], totals.amounts(roles), by_label=False) as counts:
            own = {field.alias: field for field in profile_categories(backend, counts, aliases).values()}
        fields = tuple(own.get(field.alias, field) for field in fields)
    classes = fields[0].feature.values
    return replace(
        dataset,
        rows=f"SELECT * FROM {rows}",
        totals=totals,
        target=fields[0].feature,
        fields=fields[1:],
        positive=classes.index(dataset.positive_label) if dataset.positive_label in classes else None,
        scale=dataset.scale and measure_scale(backend, rows, target.name),
    )


def _without_keys(group: Dataset, rows: Table) -> Dataset:
    """A customer's number repeats in a table of several months, and is a key within each."""
    if group.options.get("features") is not None:
        return group
    declared = {folded(str(name)) for name in listed(group.features, names_of(group.options.get("categorical")))}
    suspects = [replace(field, present=0) for field in group.fields if folded(field.feature.name) not in declared]
    keys = find_keys(group.backend, rows, suspects, group.totals)
    for key in (field.feature.name for field in keys):
        group.notice(f"Left out {key!r} in the groups where it looks like a key; name it in features to use it.")
    return replace(
        group, fields=tuple(field for field in group.fields if field.alias not in {key.alias for key in keys})
    )
