"""The way to a leaf as a WHERE condition, for people to read and to paste."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.schema.readings import look_alike, reading_for
from sqlsplit.scoring.conditions import either, read, threshold_of, value_of
from sqlsplit.sql import Expr, sql
from sqlsplit.views.conditions import Condition, paths


def leaf_conditions(model: Ensemble, dialect: Dialect, *, nan_shows: bool = False) -> dict[Node, Expr]:
    """For each leaf of a single tree, a condition that is true of exactly its rows.

    `nan_shows` says that the rows come through `Dialect.showing_nan`.
    """
    plain = _plain_text(model)
    return {
        node: _all([_met(condition, dialect, condition.feature.name in plain, nan_shows) for condition in conditions])
        for node, conditions in paths(model, model.trees[0], exact=True)
        if not node.split
    }


def _plain_text(model: Ensemble) -> set[str]:
    """The text columns that a plain `=` or IN compares rightly under any collation, which keeps the SQL readable.

    They are those whose training values the tests list in full, and of which no two look alike.
    """
    partial = {
        model.features[split.feature].base.name
        for split in model.splits
        if split.unseen is not None or not split.groups
    }
    as_text = sql(reading_for("VARCHAR", "VARCHAR", [], ordered=False).value)
    return {
        name
        for name, found in model.tested_columns.items()
        if found.family == "text" and found.read_as in (None, as_text)
        if name not in partial and not look_alike(found.categories)
    }


def _met(condition: Condition, dialect: Dialect, is_plain: bool, nan_shows: bool) -> Expr:
    """A test that is true of exactly the values that meet the condition. NaN counts as missing."""
    feature, listed = condition.feature, condition.besides if condition.among is None else condition.among
    feature = replace(feature, read_as=None) if is_plain else feature
    value = read(feature) if is_plain else value_of(feature, dialect, listed)
    given = value if feature.derived else read(feature)
    may_be_nan = feature.is_number and not feature.is_whole
    hidden_nan = dialect.is_hidden_nan(given) if may_be_nan and not nan_shows else None
    nan = hidden_nan or (dialect.is_nan(given) if may_be_nan else None)

    tests: list[Expr] = []
    if not condition.known or condition.among == ():
        tests.append(exp.false())
    elif listed:
        tests.append(_among(value, list(map(feature.literal, listed)), dialect, negated=condition.among is None))
    else:
        if condition.above is not None:
            tests.append(value > _limit(feature, condition.above, dialect))
        if condition.upto is not None:
            tests.append(value <= _limit(feature, condition.upto, dialect))
    known = tests or [exp.Not(this=given.is_(exp.Null()))]
    if condition.missing:
        ways = [*[_all(known)] * (known != [exp.false()]), given.is_(exp.Null()), *([nan] if nan else [])]
        return exp.Paren(this=either(ways)) if len(ways) > 1 else ways[0]
    # NaN sorts above every number, so an upper limit or a list already leaves it out.
    if nan and (hidden_nan or (condition.upto is None and condition.among is None)):
        known.append(exp.Not(this=nan))
    return _all(known)


def _among(value: Expr, options: list[Expr], dialect: Dialect, *, negated: bool) -> Expr:
    if len(options) == 1:
        return (exp.NEQ if negated else exp.EQ)(this=value.copy(), expression=options[0])
    # sqlglot would put NOT before the value.
    return exp.In(this=exp.Var(this=f"{dialect.render(value)} NOT") if negated else value.copy(), expressions=options)


def _limit(feature: Feature, threshold: float | str, dialect: Dialect) -> Expr:
    """A short whole number or half is exact in every numeric type, so it needs no exponent and no cast."""
    if isinstance(threshold, str) or not abs(threshold) < 2**22 or threshold % 0.5:
        return threshold_of(feature, threshold, dialect)
    return exp.Literal(this=str(threshold // 1 if feature.derived else threshold).removesuffix(".0"), is_string=False)


def _all(tests: Sequence[Expr]) -> Expr:
    return reduce(lambda first, second: exp.And(this=first, expression=second), tests or [exp.true()])
