"""A split's tests as SQL on the user's own columns."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.backends.sqlite import SQLiteDialect
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.schema.readings import spells_another_type
from sqlsplit.sql import Expr, cast, column, sql, text

_FEW_CATEGORIES = 8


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
            return dialect.date_part(derived.kind, value_of(base, dialect), base.type)
        rank = dialect.place_among(value_of(base, dialect, base.categories), base.literals)
        template = f"CASE WHEN NOT $missing THEN coalesce($rank, {derived.unlisted}) END"
        return sql(template, missing=is_missing(base, dialect), rank=rank)
    value = read(feature)
    if feature.family == "text":
        return dialect.exact_text(value) if feature.read_as else _assumed_text(value, categories, dialect)
    if feature.is_number or not isinstance(dialect, SQLiteDialect):
        return value
    # SQLite stores dates and times as text, in several spellings.
    return _in_order(value, feature, dialect) if feature.ordered else cast(value, feature.type)


def _assumed_text(value: Expr, categories: Sequence[str], dialect: Dialect) -> Expr:
    """A column of text, an enum or UUIDs. With another type, the engine fails or converts the categories to it."""
    if all(re.fullmatch("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", name) for name in categories):
        return dialect.exact_text(value)
    if isinstance(dialect, DuckDBDialect):
        # A connection's default collation would reach the comparison. COALESCE fails on numbers, truths and dates.
        return sql(f"coalesce($value, CAST(NULL AS TEXT)) COLLATE {dialect.binary_collation}", value=value)
    # Under the column's collation, categories that training told apart might compare as equal.
    plain = {unicodedata.normalize("NFD", name).encode("ascii", "ignore").lower() for name in categories}
    if len(plain) < len(categories):
        return dialect.exact_text(value)
    word = next((name for name in categories if not spells_another_type(name)), None)
    if word is None or len(categories) <= _FEW_CATEGORIES:
        return value
    # Many categories are looked up by a function that takes no enum. Comparing with a word fails on other types.
    return sql("CASE WHEN $value = $word THEN $word ELSE CAST($value AS TEXT) END", value=value, word=text(word))


def _in_order(value: Expr, feature: Feature, dialect: Dialect) -> Expr:
    return sql(dialect.in_order("$value", feature.type), value=value)


def threshold_of(feature: Feature, threshold: float | str, dialect: Dialect) -> Expr:
    if isinstance(threshold, str):
        return _in_order(text(feature.spelt(threshold)), feature, dialect)
    return dialect.number(threshold)


def is_missing(feature: Feature, dialect: Dialect) -> Expr:
    feature = feature.base
    value = read(feature)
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
