"""Lines the rows up by class, and then by a seeded hash of their contents.

The line is the same in any row order and on any engine. A row with a frequency takes as many places as it has copies.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlsplit.backends import Table
from sqlsplit.data import hashing
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.sql import Expr, chain, commas, named, sql

_MOST_PIECES = 100
_HASHED_FIELDS = 200  # Planning a hash takes the square of its columns.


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
        result = f"SELECT {commas(carried_columns(dataset))}, copies, {commas(more)} FROM {source}"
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
    query = sql("SELECT *, $places FROM $rows AS chosen", places=places, rows=compacted(dataset))
    # In a view of its own, the long hash is a template without placeholders, which DuckDB takes unparsed.
    with (
        dataset.backend.define(query, "placed") as placed,
        dataset.backend.define(f"SELECT *, {row_hash} AS row_hash FROM {placed}", "hashed") as hashed,
    ):
        yield hashed


@contextmanager
def numbered_rows(dataset: Dataset, seed: int) -> Iterator[Dataset]:
    """The rows with an `id` from 1 up, and a row of its own for each copy, up to a limit where copies share one."""
    dataset = dataset.without_groups()
    backend, columns = dataset.backend, commas(carried_columns(dataset))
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


def compacted(dataset: Dataset, *more: str) -> Expr:
    """The rows as they are best sorted and stored."""
    known = {"label": dataset.target.literals} | {field.alias: field.feature.literals for field in dataset.fields}
    dialect = dataset.backend.dialect
    columns = [named(dialect.compacted(sql(name), known.get(name, ())), name) for name in carried_columns(dataset)]
    return sql(f"SELECT {commas(['$columns', 'copies', *more])} FROM ({dataset.rows}) AS chosen", columns=columns)


def carried_columns(dataset: Dataset) -> list[str]:
    roles = [dataset.aliases[role] for role in (dataset.roles.group, dataset.roles.time) if role]
    return [
        "label",
        "weight",
        *["exposure"] * bool(dataset.roles.exposure),
        *dict.fromkeys([field.alias for field in dataset.fields] + roles),
    ]
