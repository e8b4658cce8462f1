"""Prepares a pandas frame for an engine, which would drop its index and type its objects from a sample."""

import datetime as dt
from collections import Counter
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from sqlsplit.errors import SourceError

_DECIMAL_DIGITS = 38
_NESTED = (list, tuple, dict, np.ndarray)


def plain_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """A new frame whose columns have one type each, the names of its index, and the types to cast columns to."""
    index = _index_columns(frame)
    given = [*index.items(), *((str(name), values) for name, values in frame.items())]
    for name, uses in Counter(name.lower() for name, _ in given).most_common(1):
        if uses > 1:
            raise SourceError(f"The frame has {uses} columns named {name!r}, if letter case is ignored. Rename them.")
    columns, casts = {}, {}
    for name, values in given:
        columns[name] = _plain(pd.Series(values.array, dtype=values.dtype, copy=False))
        if columns[name].dtype == object:
            columns[name], casts[name] = _from_objects(columns[name])
    return pd.DataFrame(columns, copy=False), list(index), {name: type_ for name, type_ in casts.items() if type_}


def _index_columns(frame: pd.DataFrame) -> dict[str, Any]:
    """The levels of a named index or a MultiIndex, except those that are columns already."""
    if frame.index.names == [None]:
        return {}
    names = [f"level_{level}" if name is None else str(name) for level, name in enumerate(frame.index.names)]
    taken = {str(name).lower() for name in frame.columns}
    return {name: frame.index.get_level_values(level) for level, name in enumerate(names) if name.lower() not in taken}


def _plain(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Without the types that only pandas has: a period becomes its start, and an interval its label."""
    match values.dtype:
        case pd.SparseDtype():
            return pd.Series(np.asarray(values))
        case pd.PeriodDtype():
            return pd.Series(pd.PeriodIndex(values).start_time)
        case pd.IntervalDtype():
            return _plain(values.astype("category"))
        case pd.CategoricalDtype(categories=pd.IntervalIndex()):
            return values.cat.rename_categories(str)
        case pd.CategoricalDtype(categories=categories) if categories.inferred_type != "string":
            return _plain(pd.Series(categories.array.take(values.cat.codes.to_numpy(), allow_fill=True)))
    return values


def _from_objects(values: "pd.Series[Any]") -> tuple["pd.Series[Any]", str | None]:
    """The column in the type that all its cells share, or else as text. Long numbers come as text and a type."""
    if pd.api.types.infer_dtype(values) == "string":
        return values, None
    known = values.dropna()
    values, kinds = values.where(values.notna(), None), set(map(type, known))

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if not kinds:
        return values.astype("string"), None
    if all_are(bool, np.bool_):
        return values.astype("boolean"), None
    if all_are(Integral) and -(2**63) <= known.min() <= known.max() < 2**63:
        return values.astype("Int64"), None
    if all_are(int, Decimal) and (type_ := _decimal_type(known)):
        return values.map(str, na_action="ignore"), type_
    if all_are(Real, Decimal):
        return values.astype(float), None
    if kinds in ({dt.date}, {dt.time}, {bytes}, {UUID}) or all_are(*_NESTED):
        return values, None
    if all_are(dt.timedelta, np.timedelta64):
        return pd.to_timedelta(values), None
    if all_are(dt.date, np.datetime64) and len({getattr(cell, "tzinfo", None) is None for cell in known}) == 1:
        return values.map(pd.Timestamp, na_action="ignore"), None
    return values.map(str, na_action="ignore"), None


def _decimal_type(numbers: "pd.Series[Any]") -> str | None:
    """The narrowest that holds every number, if there is one."""
    exact = [Decimal(number) for number in numbers]
    if not all(number.is_finite() for number in exact):
        return None
    scale = max(0, *(-int(number.as_tuple().exponent) for number in exact))
    digits = scale + max(1, *(number.adjusted() + 1 for number in exact))
    return f"DECIMAL({digits},{scale})" if digits <= _DECIMAL_DIGITS else None
