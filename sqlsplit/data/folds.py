"""Divides rows into training and test parts, the same way in any row order and on any engine.

The rows are lined up by class and then by a seeded draw from their contents, and dealt out like cards. A row with a
frequency takes as many places in the line as it has copies, so it may be shared between parts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlsplit.data import lottery
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.errors import DataError
from sqlsplit.schema.columns import Column
from sqlsplit.schema.numbers import number, rank_number
from sqlsplit.sql import Expr, chain, commas, double, named, sql

_MOST_PIECES = 100


@dataclass(frozen=True)
class Fold:
    name: object
    train: Dataset
    test: Dataset

    @property
    def usable(self) -> bool:
        return bool(self.train.tally.rows and self.test.tally.rows)


@dataclass(frozen=True)
class _Share:
    """Which copies of a row are tested, and in what stretch of time."""

    tested_upto: str
    """With `{}` for a place in the line: how many places up to it are tested."""
    start: float
    end: float


def k_folds(dataset: Dataset, count: int, seed: int) -> Iterator[Fold]:
    """With `time`, there are `count + 1` periods, and each but the first is tested on what came before it."""
    table = line_up(dataset, seed)
    for fold in range(count):
        tested = f"floor(({{}} + {count - 1 - fold}) / {double(count)})"
        yield _fold(dataset, table, fold, _Share(tested, (fold + 1) / (count + 1), (fold + 2) / (count + 1)))


def hold_out(dataset: Dataset, share: float, seed: int) -> Fold:
    tested = f"floor({{}} * {double(share)} + 0.5e0)"
    return _fold(dataset, line_up(dataset, seed), 0, _Share(tested, 1 - share, 1))


def folds_by(dataset: Dataset, column: Column, most: int) -> Iterator[Fold]:
    """One fold for each value of the column."""
    alias, table = dataset.aliases[column], _table_name(dataset)
    numbered = "SELECT *, dense_rank() OVER (ORDER BY fold) AS part FROM $rows AS chosen"
    dataset.backend.create(table, sql(numbered, rows=_compacted(dataset, f"{alias} AS fold")))
    query = f"SELECT DISTINCT part, CAST(fold AS TEXT) FROM scratch.{table} ORDER BY part LIMIT {most + 1}"
    parts = dataset.backend.fetch(query)
    if not 2 <= len(parts) <= most or parts[-1][1] is None:
        raise DataError(f"The folds column {column.name!r} must have from 2 to {most} values, and none missing.")
    for part, name in parts:
        train, test = (_part(dataset, table, f"copies * CAST(part {sign} {part} AS INT)") for sign in ("<>", "="))
        yield Fold(column.parse(name), train, test)


def one_by_one(dataset: Dataset, seed: int) -> Dataset:
    """The rows with an `id` from 1 up, and a row of its own for each copy, up to a limit where copies share one."""
    dataset = dataset.without_groups()
    table, columns = line_up(dataset, seed), _columns(dataset)
    if not dataset.roles.frequency:
        return dataset.with_rows(f"SELECT {columns}, copies, CAST(upto AS BIGINT) AS id FROM scratch.{table}")
    dataset.backend.load("pieces", {"piece": "INT"}, [(piece,) for piece in range(_MOST_PIECES)])
    pieces = f"""
        SELECT {columns}, floor((copies + piece) / {_MOST_PIECES}) AS copies,
            row_number() OVER (ORDER BY upto, piece) AS id
        FROM scratch.{table} JOIN scratch.pieces ON piece >= {_MOST_PIECES} - copies"""
    dataset.backend.create(table, pieces)
    return dataset.with_rows(f"SELECT * FROM scratch.{table}")


def line_up(dataset: Dataset, seed: int) -> str:
    """Store the rows with `upto`, the last of their places in the line, and return the table's name."""
    roles, table = dataset.roles, _table_name(dataset)
    steps = {"drawn": _drawn(dataset, seed)}
    if roles.group:
        # Whole groups take one place each. A row without a group is one by itself.
        entity = f"coalesce('=' || CAST({dataset.aliases[roles.group]} AS TEXT), CAST(ticket AS TEXT))"
        steps["keyed"] = f"SELECT *, {entity} AS entity FROM drawn"
        steps["entities"] = f"""
            SELECT entity,
                CAST(row_number() OVER (ORDER BY min(class), max(class), md5(entity || ' {seed}')) AS DOUBLE) AS upto
            FROM keyed GROUP BY entity"""
        more, source = ["upto"], "keyed JOIN entities USING (entity)"
    else:
        # The engine's own hash parts the rows that differ only beyond a ticket's precision.
        finest = commas(["0", *(field.alias for field in dataset.fields if field.feature.ordered)])
        order = f"class, {lottery.shuffled('ticket')}, hash(hash({finest}), {seed})"
        count = "sum(copies)" if roles.frequency else "row_number()"
        more, source = [f"CAST({count} OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS DOUBLE) AS upto"], "drawn"
    if roles.time:
        # Rows of one moment stay together; those without one count as the earliest.
        moments = f"ORDER BY {dataset.aliases[roles.time]} NULLS FIRST"
        middle = f"sum(copies) OVER ({moments}) - sum(copies) OVER (PARTITION BY {dataset.aliases[roles.time]}) / 2"
        more.append(f"({middle}) / sum(copies) OVER () AS elapsed")
    result = f"SELECT {_columns(dataset)}, copies, {commas(more)} FROM {source}"
    dataset.backend.create(table, chain(steps, result))
    return table


def _drawn(dataset: Dataset, seed: int) -> str:
    """A query for the rows, each with the number of its `class` and its lottery `ticket`."""
    dialect = dataset.backend.dialect
    places, numbers = [named(place_of(dataset.target, "label", dialect), "class")], []
    for field in dataset.fields:
        if not field.feature.ordered:
            numbers.append(f"{field.alias}_place")
            places.append(named(place_of(field.feature, field.alias, dialect), numbers[-1]))
        else:
            numbers.append(rank_number(field.alias) if field.ranked else number(field.feature, field.alias))
    dataset.backend.view(
        "placed", sql("SELECT *, $places FROM $rows AS chosen", places=places, rows=_compacted(dataset))
    )
    ticket = lottery.by_contents([f"round({dataset.tally.importance} * 1e9)", *numbers], seed)
    return f"SELECT *, {ticket} AS ticket FROM scratch.placed"


def _fold(dataset: Dataset, table: str, name: object, share: _Share) -> Fold:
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
    return Fold(name, _part(dataset, table, trained), _part(dataset, table, tested))


def _part(dataset: Dataset, table: str, copies: str) -> Dataset:
    rows = f"SELECT {_columns(dataset)}, {copies} AS copies FROM scratch.{table} WHERE {copies} > 0"
    return dataset.with_rows(rows)


def _table_name(dataset: Dataset) -> str:
    return f"lined_up{dataset.nesting}"


def _compacted(dataset: Dataset, *more: str) -> Expr:
    """The rows as they are best sorted and stored."""
    known = {"label": dataset.target.literals} | {field.alias: field.feature.literals for field in dataset.fields}
    columns = [
        named(dataset.backend.dialect.compacted(sql(name), known.get(name, ())), name) for name in _names(dataset)
    ]
    return sql(f"SELECT {commas(['$columns', 'copies', *more])} FROM ({dataset.rows}) AS chosen", columns=columns)


def _columns(dataset: Dataset) -> str:
    return commas(_names(dataset))


def _names(dataset: Dataset) -> list[str]:
    roles = [dataset.aliases[role] for role in (dataset.roles.group, dataset.roles.time) if role]
    return ["label", "weight", *dict.fromkeys([field.alias for field in dataset.fields] + roles)]
