"""Finds the columns that an option lists."""

from collections.abc import Iterable, Sequence

from sqlsplit.schema.columns import Column, find, folded

Names = str | Iterable[str]


class CommaList(str):
    """Names as typed on a command line: separated by commas, unless the whole is a column's name."""


def names_of(names: Names | None) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def find_all(columns: Sequence[Column], names: Names | None, role: str) -> set[Column]:
    known = {folded(column.name) for column in columns} if names else set()
    listed = []
    for name in names_of(names):
        listed += name.split(",") if isinstance(name, CommaList) and folded(name) not in known else [name]
    return {find(columns, name, role) for name in listed}
