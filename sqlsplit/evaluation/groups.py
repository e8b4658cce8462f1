"""Measures each group of rows as if it were the whole table. Missing values make a group too."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from sqlsplit.backends import Row
from sqlsplit.errors import DataError
from sqlsplit.schema.columns import Column, find
from sqlsplit.schema.names import Names, listed, names_of
from sqlsplit.sql import commas
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd


def group_columns(columns: Sequence[Column], names: Names | None) -> list[Column]:
    found = list(dict.fromkeys(find(columns, name, "group_by") for name in listed(columns, names_of(names))))
    for column in found:
        if not column.family:
            raise DataError(f"Rows cannot be grouped by {column.name!r}, which is {column.type}. Unnest or cast it.")
    return found


def in_order(aliases: Iterable[str]) -> str:
    return "ORDER BY " + commas(f"{alias} NULLS LAST" for alias in aliases)


def as_texts(aliases: Iterable[str]) -> str:
    return commas(f"CAST({alias} AS TEXT) AS {alias}_text" for alias in aliases)


def group_values(columns: Sequence[Column], texts: Sequence[str | None]) -> list[Any]:
    """Reads back what `as_texts` wrote."""
    return [text and column.parse(text) for column, text in zip(columns, texts, strict=True)]


def group_table(columns: Sequence[Column], records: Iterable[Row], figures: Sequence[str]) -> pd.DataFrame:
    """Each record has a group's values as text, and then its figures."""
    parsed = [
        group_values(columns, record[: len(columns)])
        + [float("nan") if figure is None else float(figure) for figure in record[len(columns) :]]
        for record in records
    ]
    return frame(parsed, [*(column.name for column in columns), *figures])
