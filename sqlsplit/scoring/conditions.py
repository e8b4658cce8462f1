"""A split's tests as SQL on the user's own columns."""

import unicodedata
from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.sql import Expr, cast, column, sql, text


def _read(feature: Feature) -> Expr:
    return cast(column(feature.name), feature.read_as) if feature.read_as else column(feature.name)


def value_of(feature: Feature, dialect: Dialect, categories: Sequence[str] = ()) -> Expr:
    """The feature's value, comparable with the model's. A column of numbers may be of any number type."""
    value = _read(feature)
    if feature.family == "text":
        # Under the column's collation, categories that training told apart might compare as equal.
        plain = {unicodedata.normalize("NFD", name).encode("ascii", "ignore").lower() for name in categories}
        return dialect.exact_text(value) if len(plain) < len(categories) else cast(value, "TEXT")
    as_it_is = feature.is_number and (feature.ordered or feature.family == "integer")
    if as_it_is:
        return value
    return _in_order(value, feature, dialect) if feature.ordered else cast(value, feature.type)


def _in_order(value: Expr, feature: Feature, dialect: Dialect) -> Expr:
    return sql(dialect.in_order("$value", feature.type), value=value)


def threshold_of(feature: Feature, threshold: float | str, dialect: Dialect) -> Expr:
    return _in_order(text(threshold), feature, dialect) if isinstance(threshold, str) else dialect.number(threshold)


def is_missing(feature: Feature, dialect: Dialect) -> Expr:
    value = _read(feature)
    return exp.Is(this=dialect.without_nan(value) if feature.is_number else value, expression=exp.Null())


def is_one_of(feature: Feature, split: Split, categories: Sequence[str], dialect: Dialect) -> Expr:
    value = value_of(feature, dialect, [name for group in split.groups for name in group])
    return dialect.in_lines(dialect.is_among(value, [feature.literal(name) for name in categories]))


def takes(feature: Feature, split: Split, branch: int, dialect: Dialect) -> Expr:
    """Whether a known value takes the branch. For a missing one this is false or NULL."""
    if split.groups:
        return is_one_of(feature, split, split.groups[branch], dialect)
    if split.threshold is None:
        return exp.Not(this=is_missing(feature, dialect))
    value, limit = value_of(feature, dialect), threshold_of(feature, split.threshold, dialect)
    if branch == 0:
        return exp.LTE(this=value, expression=limit)
    # NaN sorts above every number.
    return exp.GT(this=dialect.without_nan(value) if feature.is_number else value, expression=limit)


def either(tests: Sequence[Expr]) -> Expr:
    return reduce(lambda first, second: exp.Or(this=first, expression=second), tests)
