"""A split's tests as SQL on the user's own columns."""

import re
from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.sql import Expr, column, double, sql, text

_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read(feature: Feature) -> Expr:
    """The feature's column, converted if it has another type than in training."""
    if not feature.read_as:
        return column(feature.name)
    return feature.read_as.transform(lambda node: column(feature.name) if isinstance(node, exp.Placeholder) else node)


def value_of(feature: Feature, dialect: Dialect, categories: Sequence[str] = ()) -> Expr:
    """The feature's value, comparable with the model's.

    Exported SQL cannot see its table, so nothing is cast here that would hide a column of the wrong type.
    """
    if derived := feature.derived:
        base = derived.base
        if derived.kind != "rank":
            return dialect.date_part(derived.kind, read(base), base.type)
        return rank_from(dialect.place_among(value_of(base, dialect, base.categories), base.literals), feature, dialect)
    value = read(feature)
    if feature.family == "text":
        is_cast = feature.read_as or all(map(_UUID.fullmatch, categories))
        return dialect.exact_text(value) if is_cast else dialect.assumed_text(value, categories)
    return value if feature.is_number else dialect.comparable(value, feature.type, ordered=feature.ordered)


def rank_from(place: Expr, feature: Feature, dialect: Dialect) -> Expr:
    """A category's rank, given its place among those that are listed. NULL if the value is missing."""
    assert feature.derived
    template = f"CASE WHEN NOT $missing THEN coalesce($place, {double(feature.derived.unlisted)}) END"
    return sql(template, missing=is_missing(feature, dialect), place=place)


def threshold_of(feature: Feature, threshold: float | str, dialect: Dialect) -> Expr:
    if isinstance(threshold, str):
        return sql(dialect.in_order("$value", feature.type), value=text(feature.spelt(threshold)))
    return dialect.number(threshold)


def is_missing(feature: Feature, dialect: Dialect) -> Expr:
    feature = feature.base if feature.is_rank else feature
    value = value_of(feature, dialect) if feature.derived else read(feature)
    return exp.Is(this=without_nan(value, feature, dialect), expression=exp.Null())


def without_nan(value: Expr, feature: Feature, dialect: Dialect) -> Expr:
    return dialect.without_nan(value) if feature.is_number and not feature.is_whole else value


def is_one_of(feature: Feature, split: Split, categories: Sequence[str], dialect: Dialect) -> Expr:
    value = value_of(feature, dialect, split.categories)
    return dialect.in_lines(dialect.is_among(value, [feature.literal(name) for name in categories]))


def takes(feature: Feature, split: Split, branch: int, dialect: Dialect) -> Expr:
    """Whether a known value takes the branch. For a missing one this is false or NULL."""
    if branch == split.unseen:
        others = [name for other, group in enumerate(split.groups) if other != branch for name in group]
        known = exp.Not(this=is_missing(feature, dialect))
        return exp.and_(known, exp.not_(is_one_of(feature, split, others, dialect))) if others else known
    if split.groups:
        return is_one_of(feature, split, split.groups[branch], dialect)
    if split.threshold is None:
        return exp.Not(this=is_missing(feature, dialect))
    value, limit = value_of(feature, dialect), threshold_of(feature, split.threshold, dialect)
    if branch == 0:
        return exp.LTE(this=value, expression=limit)
    return exp.GT(this=without_nan(value, feature, dialect), expression=limit)  # NaN sorts above every number.


def either(tests: Sequence[Expr]) -> Expr:
    return reduce(lambda first, second: exp.Or(this=first, expression=second), tests)
