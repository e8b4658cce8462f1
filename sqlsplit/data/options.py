"""The arguments shared by every call that reads training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from sqlsplit.errors import DataError, ParameterError, suggest
from sqlsplit.schema.columns import Column, find
from sqlsplit.schema.names import Names


class RowOptions(TypedDict, total=False):
    con: Any
    """The connection that holds the source. Default: a private in-memory DuckDB."""
    local: bool
    """Whether to bring the needed columns from a warehouse to the embedded DuckDB, and work on them there."""
    weight: str | None
    """A column of relative importances."""
    frequency: str | Literal[False] | None
    """A column of counts: 3 acts as three copies of the row."""
    exposure: str | None
    """For a numeric target that grows with it, such as claims with the years insured. The model learns a rate."""


class DataOptions(RowOptions, total=False):
    task: str | None
    """'classification' or 'regression'. Default: by the target's type and values."""
    features: Names | None
    """The columns to learn from. Default: all but keys, and nested and binary columns."""
    exclude: Names
    categorical: Names
    """Ordered columns to treat as categories, and a file's columns that mix numbers with words."""
    group: str | bool | None
    """A column whose rows stay together when rows are held out. Default: look for one. False: do not."""
    time: str | bool | None
    """A column by which held-out rows come later than training rows. Default: look for one. False: do not."""


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    target: Column
    weight: Column | None = None
    frequency: Column | None = None
    exposure: Column | None = None
    group: Column | None = None
    time: Column | None = None

    @property
    def is_weighted(self) -> bool:
        return bool(self.weight or self.exposure)


def role_names(options: Mapping[str, object]) -> dict[str, object]:
    return {role: options.get(role) for role in ("weight", "frequency", "exposure", "group", "time")}


def check_names(options: Mapping[str, object], allowed: type) -> None:
    known: frozenset[str] = allowed.__optional_keys__  # type: ignore[attr-defined]
    for name in options.keys() - known:
        raise ParameterError(f"There is no option {name!r} here. {suggest(name, sorted(known))}")


def assign_roles(columns: Sequence[Column], target: str, options: Mapping[str, object]) -> Roles:
    given = role_names(options)
    found = {role: find(columns, name, role) for role, name in given.items() if name not in (None, False)}
    label = find(columns, target, "target")
    for role, column in {"target": label, **found}.items():
        needs_number = role in ("weight", "frequency", "exposure")
        if column.ambiguity and (needs_number or role == "time"):
            raise DataError(column.ambiguity)
        if not (column.is_number if needs_number else column.family):
            wanted = "numbers" if needs_number else "plain values"
            raise DataError(f"The {role} column {column.name!r} must hold {wanted}, not {column.type}.")
        if role != "target" and column == label:
            raise ParameterError(f"{label.name!r} cannot be both the target and the {role}.")
    return Roles(label, **found)
