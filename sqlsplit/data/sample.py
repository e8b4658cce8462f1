"""A sample of a large dataset, for a figure that all the rows would make no steadier."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.line import carried_columns
from sqlsplit.sql import commas

_FEWEST_DRAWS = 20_000
_FEWEST_OF_A_CLASS = 2_000


@contextmanager
def sampled(dataset: Dataset, one_in: int, seed: int) -> Iterator[Dataset]:
    """Whole groups, or else equal rows, are drawn together. If that would say too little, it gives all the rows."""
    if one_in > 1:
        backend, group = dataset.backend, dataset.roles.group
        unit = f"hash({commas(field.alias for field in dataset.fields)})"
        if group:  # As in the folds, a row without a group is one by itself.
            unit = f"CASE WHEN {dataset.aliases[group]} IS NULL THEN {unit} ELSE hash({dataset.aliases[group]}) END"
        query = f"""
            SELECT {commas(carried_columns(dataset))}, copies, draw
            FROM (SELECT *, hash({unit}, {seed}) AS draw FROM ({dataset.rows}) AS chosen) AS hashed
            WHERE draw % {one_in} = 0"""
        with backend.materialize(query, "sample") as table:
            [(draws,)] = backend.fetch(f"SELECT count(DISTINCT draw) FROM {table}")
            sizes = backend.fetch(f"SELECT count(*) FROM {table} GROUP BY label") if dataset.classes else []
            if draws >= _FEWEST_DRAWS and sum(size >= _FEWEST_OF_A_CLASS for (size,) in sizes) == dataset.classes:
                yield dataset.with_rows(f"SELECT * FROM {table}")
                return
    yield dataset
