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


def listed(columns: Sequence[Column], names: Sequence[object]) -> list[object]:
    """The names, with each list from a command line taken apart."""
    known = {folded(column.name) for column in columns} if names else set()
    found: list[object] = []
    for name in names:
        if isinstance(name, CommaList) and folded(name) not in known:
            found += name.split(",")
        else:
            found.append(name)
    return found


def find_all(columns: Sequence[Column], names: Names | None, role: str) -> set[Column]:
    return {find(columns, name, role) for name in listed(columns, names_of(names))}
