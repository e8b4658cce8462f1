"""Joins small parts of the rows, such as folds, so that one run of statements grows a tree from each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.profile import Field
from sqlsplit.sql import commas, union

# Beyond these, the time goes into the rows rather than into planning, and joining would only take memory.
_MOST_VALUES = 8_000_000
_MOST_PARTS = 16


def in_batches(parts: Sequence[Dataset]) -> Iterator[list[Dataset]]:
    """Runs of the parts that are worth growing together."""
    batch: list[Dataset] = []
    for part in parts:
        values = sum(each.totals.records for each in (*batch, part)) * len(part.fields)
        if batch and (len(batch) == _MOST_PARTS or values > min(_MOST_VALUES, part.backend.memory / 200)):
            yield batch
            batch = []
        batch.append(part)
    yield batch


def as_roots(parts: Sequence[Dataset]) -> Dataset:
    """The rows of all the parts, each with its part's number as its `node`. The parts have the same columns."""
    first = parts[0]
    if len(parts) == 1:
        return first
    columns = commas(["label", "weight", "copies", *(field.alias for field in first.fields)])
    rows = union(f"SELECT {node} AS node, {columns} FROM ({part.rows}) AS part" for node, part in enumerate(parts))
    each = tuple(part.totals for part in parts)
    whole = replace(first.totals, records=sum(own.records for own in each), rows=sum(own.rows for own in each))
    fields = tuple(map(_spanning, zip(*(part.fields for part in parts), strict=True)))
    return replace(first, rows=rows, fields=fields, totals=whole, roots=each)


def _spanning(alike: Sequence[Field]) -> Field:
    """Each part may have prepared the column for itself, and so have its own span."""
    ends = [end for field in alike for end in field.span or ()]
    return replace(alike[0], span=(min(ends), max(ends)) if ends else None)
