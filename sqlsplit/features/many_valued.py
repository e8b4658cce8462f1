"""Puts ranks in place of the categories of many-valued columns. A threshold on a rank is a set of categories."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sqlsplit.backends import Table
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.folds import with_fold_numbers
from sqlsplit.data.line import carried_columns
from sqlsplit.data.profile import Field
from sqlsplit.features.out_of_fold import PLENTY_OF_ROWS, Ranks, Sums, ranked_fields
from sqlsplit.features.signals import main_classes, signals
from sqlsplit.sql import Expr, commas, named, sql

FEW_VALUES = 12
_FOLDS = 10
_AT_ONCE = 64  # Each statement plans all the columns of the table that it reads.

Ranked = Mapping[str, Sequence[tuple[Field, Ranks]]]
"""By a column's alias, the fields that take its place."""


def is_many_valued(found: Field) -> bool:
    return not found.feature.ordered and found.distinct > FEW_VALUES and found.rarest < PLENTY_OF_ROWS


@contextmanager
def ordered_out_of_fold(dataset: Dataset) -> Iterator[Dataset]:
    """The dataset with an ordered field in place of each many-valued one, or with several for more than two classes."""
    many = [found for found in dataset.fields if is_many_valued(found)]
    if not many:
        yield dataset
        return
    roles = {dataset.aliases[role] for role in (dataset.roles.group, dataset.roles.time) if role}
    with with_fold_numbers(dataset, _FOLDS) as folded:
        ranked = _ranked(dataset, folded, many)
        kept = [name for name in [*carried_columns(dataset), "copies"] if name not in ranked or name in roles]
        table = _with_ranks(dataset, folded, kept, many, ranked)
    fields: list[Field] = []
    for found in dataset.fields:
        fields += [new for new, _ in ranked[found.alias]] if found.alias in ranked else [found]
    with table:
        yield replace(dataset.with_rows(f"SELECT * FROM {table}"), fields=tuple(fields), is_part=dataset.is_part)


def _ranked(dataset: Dataset, rows: str, many: Sequence[Field]) -> Ranked:
    labels, ranked = [0] if dataset.is_regression else main_classes(dataset), {}
    for batch in (many[start : start + _AT_ONCE] for start in range(0, len(many), _AT_ONCE)):
        query = f"SELECT weight, copies, fold, label, $label AS number, $codes FROM ({rows}) AS folded"
        with dataset.backend.materialize(
            sql(query, label=dataset.label, codes=_codes(dataset, batch)), "codes"
        ) as codes:
            for found in batch:
                ranked[found.alias] = ranked_fields(found, *_sums(dataset, codes, found), labels, dataset.classes)
    return ranked


def _sums(dataset: Dataset, rows: Table, found: Field) -> tuple[dict[int, dict[int, Sums]], float | None]:
    """The sums by code and fold, and a numeric target's sum of squares."""
    weight = f"copies * {dataset.totals.importance}"
    label, value = ("0", signals(dataset)[0]) if dataset.is_regression else ("number", "1")
    listed = dataset.backend.fetch(f"""
        SELECT {found.alias}_code, fold, {label}, sum(copies), sum({weight}), sum({weight} * {value}),
            sum({weight} * {value} * {value})
        FROM {rows} WHERE {found.alias}_code IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""")
    scale = sum(row[3] for row in listed) / (sum(row[4] for row in listed) or 1)
    sums: dict[int, dict[int, Sums]] = defaultdict(lambda: defaultdict(Sums))
    for code, fold, class_, copies, own, total, _ in listed:
        sums[code][fold].add(Sums(copies, own * scale, {class_: total * scale}))
    return sums, sum(row[6] for row in listed) * scale if dataset.is_regression else None


def _with_ranks(dataset: Dataset, rows: str, kept: Sequence[str], many: Sequence[Field], ranked: Ranked) -> Table:
    """The `kept` columns of the rows, and a column for each new field."""
    backend, columns, joins = dataset.backend, [f"coded.{name} AS {name}" for name in kept], []
    with ExitStack() as tables:
        query = sql(f"SELECT *, $codes FROM ({rows}) AS folded", codes=_codes(dataset, many))
        coded = tables.enter_context(backend.define(query, "coded"))
        for found in many:
            code, new = f"{found.alias}_code", ranked[found.alias]
            if backend.dialect.picks_from_lists:  # DuckDB's planning would take the cube of the joins.
                pairs = [(place, fold) for place in range(1, found.distinct + 1) for fold in range(_FOLDS)]
                place = f"(CAST({code} AS INT) - 1) * {_FOLDS} + fold + 1"
                columns += [
                    f"CAST('{[ranks.get(pair, 0) for pair in pairs]}' AS INT[])[{place}] AS {field.alias}"
                    for field, ranks in new
                ]
            else:
                aliases, own = [field.alias for field, _ in new], f"{found.alias}_ranks"
                listed = [(*pair, *(ranks[pair] for _, ranks in new)) for pair in new[0][1]]
                types = dict.fromkeys(["code", "fold", *aliases], "INT")
                table = tables.enter_context(backend.upload(types, listed, "ranks"))
                joins.append(f"LEFT JOIN {table} AS {own} ON {own}.code = {code} AND {own}.fold = coded.fold")
                columns += aliases
        return backend.materialize(f"SELECT {commas(columns)} FROM {coded} AS coded {' '.join(joins)}", "ranked")


def _codes(dataset: Dataset, fields: Iterable[Field]) -> list[Expr]:
    return [named(place_of(f.feature, f.alias, dataset.backend.dialect), f"{f.alias}_code") for f in fields]
