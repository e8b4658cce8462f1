"""How mixed the values of one column are."""

from __future__ import annotations

from typing import Unpack

from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.criteria.scores import impurity_sql
from sqlsplit.data.labelled import labelled_rows
from sqlsplit.data.options import RowOptions, assign_roles, check_names, role_names
from sqlsplit.io.local import columns_named, connected
from sqlsplit.io.sources import made_repeatable, open_source
from sqlsplit.sql import chain


def entropy(source: object, column: str, **options: Unpack[RowOptions]) -> float:
    """The entropy of a column's values, in bits. Rows where it is missing are skipped."""
    return _impurity(ENTROPY, source, column, options)


def gini(source: object, column: str, **options: Unpack[RowOptions]) -> float:
    """The Gini impurity of a column's values. Rows where it is missing are skipped."""
    return _impurity(GINI, source, column, options)


def _impurity(impurity: Impurity, given: object, column: str, options: RowOptions) -> float:
    check_names(options, RowOptions)
    with connected(given, options, columns_named(column, *role_names(options).values())) as (backend, given):
        source = made_repeatable(backend, open_source(backend, given, keep=True))
        roles = assign_roles(source.columns, column, options)
        labelled, totals = labelled_rows(backend, source, roles, {})
        classes = f"SELECT sum(copies * {totals.importance}) AS weight FROM {labelled} GROUP BY label"
        [(value,)] = backend.fetch(
            chain({"classes": classes}, f"SELECT {impurity_sql(impurity, 'weight')} FROM classes")
        )
        return float(value)
