"""Divides rows into training and test parts, the same way in any row order and on any engine.

The rows are lined up by class and then by a seeded hash of their contents, and dealt out like cards. A row with a
frequency takes as many places in the line as it has copies, so it may be shared between parts.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from sqlsplit.backends import Table
from sqlsplit.data import hashing
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.errors import DataError
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.sql import Expr, chain, commas, double, named, sql

_MOST_PIECES = 100
_HASHED_FIELDS = 200  # Planning a hash takes the square of its columns.


@dataclass(frozen=True)
class Fold:
    name: object
    train: Dataset
    test: Dataset


@dataclass(frozen=True)
class _Share:
    """Which copies of a row are tested, and in what stretch of time."""

    tested_upto: str
    """With `{}` for a place in the line: how many places up to it are tested."""
    start: float
    end: float


def k_folds(dataset: Dataset, count: int, seed: int) -> AbstractContextManager[list[Fold]]:
    """With `time`, there are `count + 1` periods, and each but the first is tested on what came before it."""
    shares = [
        _Share(
            f"floor(({{}} + {count - 1 - fold}) / {double(count)})", (fold + 1) / (count + 1), (fold + 2) / (count + 1)
        )
        for fold in range(count)
    ]
    return _dealt(dataset, shares, seed)


def hold_out(dataset: Dataset, share: float, seed: int) -> AbstractContextManager[list[Fold]]:
    return _dealt(dataset, [_Share(f"floor({{}} * {double(share)} + 0.5e0)", 1 - share, 1)], seed)


@contextmanager
def _dealt(dataset: Dataset, shares: list[_Share], seed: int) -> Iterator[list[Fold]]:
    """A fold that lacks training or test rows is left out."""
    with line_up(dataset, seed) as line:
        folds = [_fold(dataset, line, name, share) for name, share in enumerate(shares)]
        yield [fold for fold in folds if fold.train.totals.rows and fold.test.totals.rows]


@contextmanager
def folds_by(dataset: Dataset, column: Column, most: int) -> Iterator[list[Fold]]:
    """One fold for each value of the column."""
    backend, alias = dataset.backend, dataset.aliases[column]
    listed = f"SELECT CAST({alias} AS TEXT) FROM ({dataset.rows}) AS chosen GROUP BY {alias} LIMIT {most + 1}"
    found = [name for (name,) in backend.fetch(listed)]
    if not 2 <= len(found) <= most or None in found:
        raise DataError(f"The folds column {column.name!r} must have from 2 to {most} values, and none missing.")
    folds = Feature(column.name, column.type, False, column.sort(found))
    place, rows = place_of(folds, "fold", backend.dialect), _compacted(dataset, f"{alias} AS fold")
    with backend.materialize(
        sql("SELECT *, $place AS part FROM $rows AS chosen", place=place, rows=rows), "folds"
    ) as table:
        yield [
            Fold(name, *(_part(dataset, table, f"copies * CAST(part {s} {part} AS INT)") for s in ("<>", "=")))
            for part, name in enumerate(folds.values, 1)
        ]


@contextmanager
def numbered_rows(dataset: Dataset, seed: int) -> Iterator[Dataset]:
    """The rows with an `id` from 1 up, and a row of its own for each copy, up to a limit where copies share one."""
    dataset = dataset.without_groups()
    backend, columns = dataset.backend, _columns(dataset)
    with line_up(dataset, seed) as line:
        if not dataset.roles.frequency:
            yield dataset.with_rows(f"SELECT {columns}, copies, CAST(upto AS BIGINT) AS id FROM {line}")
            return
        pieces = f"""
            SELECT {columns}, floor((copies + piece) / {_MOST_PIECES}) AS copies,
                row_number() OVER (ORDER BY upto, piece) AS id
            FROM {line} JOIN (VALUES {commas(f"({piece})" for piece in range(_MOST_PIECES))}) AS pieces (piece)
                ON piece >= {_MOST_PIECES} - copies"""
        with backend.materialize(pieces, "pieces") as table:
            yield dataset.with_rows(f"SELECT * FROM {table}")


@contextmanager
def with_fold_numbers(dataset: Dataset, count: int) -> Iterator[str]:
    """A query for the rows, each with its `fold`. A row with a frequency may be in several."""
    with line_up(dataset, seed=0) as line:
        columns = _columns(dataset)
        if dataset.roles.group or not dataset.roles.frequency:
            yield f"SELECT {columns}, copies, CAST(CAST(upto - 1 AS BIGINT) % {count} AS INT) AS fold FROM {line}"
        else:
            share = (
                f"floor((upto + {count - 1} - fold) / {count}) - floor((upto - copies + {count - 1} - fold) / {count})"
            )
            folds = f"(VALUES {commas(f'({fold})' for fold in range(count))}) AS folds (fold)"
            yield f"SELECT {columns}, {share} AS copies, fold FROM {line} CROSS JOIN {folds} WHERE {share} > 0"


def line_up(dataset: Dataset, seed: int) -> Table:
    """The rows with `upto`, the last of their places in the line."""
    roles = dataset.roles
    with _with_row_hash(dataset, seed) as hashed:
        steps = {"hashed": f"SELECT * FROM {hashed}"}
        if roles.group:
            # Whole groups take one place each. A row without a group is one by itself.
            entity = f"coalesce('=' || CAST({dataset.aliases[roles.group]} AS TEXT), CAST(row_hash AS TEXT))"
            steps["keyed"] = f"SELECT *, {entity} AS entity FROM hashed"
            order = f"min(class), max(class), md5(entity || ' {seed}')"
            steps["entities"] = f"""
                SELECT entity, CAST(row_number() OVER (ORDER BY {order}) AS DOUBLE) AS upto
                FROM keyed GROUP BY entity"""
            more, source = ["upto"], "keyed JOIN entities USING (entity)"
        else:
            # The engine's own hash parts the rows that differ only beyond the precision or the columns of ours.
            unsettled = [f for place, f in enumerate(dataset.fields) if f.feature.ordered or place >= _HASHED_FIELDS]
            finest = commas(["0", *(field.alias for field in unsettled)])
            order = f"class, {hashing.shuffled('row_hash')}, hash(hash({finest}), {seed})"
            count, frame = ("sum(copies)", "ROWS UNBOUNDED PRECEDING") if roles.frequency else ("row_number()", "")
            more = [f"CAST({count} OVER (ORDER BY {order} {frame}) AS DOUBLE) AS upto"]
            source = "hashed"
        if roles.time:
            # Rows of one moment stay together; those without one count as the earliest.
            time = dataset.aliases[roles.time]
            middle = f"sum(copies) OVER (ORDER BY {time} NULLS FIRST) - sum(copies) OVER (PARTITION BY {time}) / 2"
            more.append(f"({middle}) / sum(copies) OVER () AS elapsed")
        result = f"SELECT {_columns(dataset)}, copies, {commas(more)} FROM {source}"
        return dataset.backend.materialize(chain(steps, result), "lined_up")


@contextmanager
def _with_row_hash(dataset: Dataset, seed: int) -> Iterator[Table]:
    """A view of the rows, each with its label as the number `class`, and a `row_hash` of its features and weight."""
    dialect = dataset.backend.dialect
    places, numbers = [named(dataset.label, "class")], []
    for field in dataset.fields[:_HASHED_FIELDS]:
        if not field.feature.ordered:
            numbers.append(f"{field.alias}_place")
            places.append(named(place_of(field.feature, field.alias, dialect), numbers[-1]))
        else:
            numbers.append(field.number)
    row_hash = hashing.by_contents([f"round({dataset.totals.importance} * 1e9)", *numbers], seed)
    query = sql("SELECT *, $places FROM $rows AS chosen", places=places, rows=_compacted(dataset))
    # In a view of its own, the long hash is a template without placeholders, which DuckDB takes unparsed.
    with (
        dataset.backend.define(query, "placed") as placed,
        dataset.backend.define(f"SELECT *, {row_hash} AS row_hash FROM {placed}", "hashed") as hashed,
    ):
        yield hashed


def _fold(dataset: Dataset, line: Table, name: object, share: _Share) -> Fold:
    roles, upto = dataset.roles, share.tested_upto.format
    if roles.group:
        tested = f"copies * ({upto('upto')} - {upto('(upto - 1)')})"
    else:
        tested = f"({upto('upto')} - {upto('(upto - copies)')})"
    trained = f"(copies - {tested})"
    if roles.time:
        trained, tested = (trained, tested) if roles.group else ("copies", "copies")
        trained += f" * CAST(elapsed <= {double(share.start)} AS INT)"
        tested += f" * CAST(elapsed > {double(share.start)} AND elapsed <= {double(share.end)} AS INT)"
    return Fold(name, _part(dataset, line, trained), _part(dataset, line, tested))


def _part(dataset: Dataset, table: Table, copies: str) -> Dataset:
    return dataset.with_rows(f"SELECT {_columns(dataset)}, {copies} AS copies FROM {table} WHERE {copies} > 0")


def _compacted(dataset: Dataset, *more: str) -> Expr:
    """The rows as they are best sorted and stored."""
    known = {"label": dataset.target.literals} | {field.alias: field.feature.literals for field in dataset.fields}
    dialect = dataset.backend.dialect
    columns = [named(dialect.compacted(sql(name), known.get(name, ())), name) for name in carried_columns(dataset)]
    return sql(f"SELECT {commas(['$columns', 'copies', *more])} FROM ({dataset.rows}) AS chosen", columns=columns)


def _columns(dataset: Dataset) -> str:
    return commas(carried_columns(dataset))


def carried_columns(dataset: Dataset) -> list[str]:
    roles = [dataset.aliases[role] for role in (dataset.roles.group, dataset.roles.time) if role]
    return [
        "label",
        "weight",
        *["exposure"] * bool(dataset.roles.exposure),
        *dict.fromkeys([field.alias for field in dataset.fields] + roles),
    ]
