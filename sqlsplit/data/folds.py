"""Divides rows into training and test parts, the same way in any row order and on any engine.

The rows are lined up, and dealt out like cards. So a row with a frequency may be shared between parts.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from sqlsplit.backends import Table
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.line import carried_columns, compacted, line_up
from sqlsplit.errors import DataError
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.sql import commas, double, sql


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
    place, rows = place_of(folds, "fold", backend.dialect), compacted(dataset, f"{alias} AS fold")
    with backend.materialize(
        sql("SELECT *, $place AS part FROM $rows AS chosen", place=place, rows=rows), "folds"
    ) as table:
        yield [
            Fold(name, *(_part(dataset, table, f"copies * CAST(part {s} {part} AS INT)") for s in ("<>", "=")))
            for part, name in enumerate(folds.values, 1)
        ]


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


def _columns(dataset: Dataset) -> str:
    return commas(carried_columns(dataset))
