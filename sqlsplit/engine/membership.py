"""Finds a value among constant options, the fastest way that each dialect has."""

import json
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.engine.sql import Expr, call, cast, constant, sql, text


def is_among(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    if len(options) == 1:
        return exp.EQ(this=value, expression=options[0])
    if dialect == "duckdb" and len(options) > 4:
        # DuckDB plans a longer IN as a join over all rows, even inside a branch that few rows reach.
        return call("LIST_CONTAINS", exp.Array(expressions=list(options)), value)
    return exp.In(this=value, expressions=list(options))


def place_among(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """The place of the value among the options, from 1; NULL when it is not there."""
    if not options:
        return cast(exp.Null(), "INT")
    if dialect == "postgres" and len(options) > 8 and options[0].is_string:
        # The keys of a jsonb value are found by bisection, where CASE would try each option in turn.
        places = text(json.dumps({option.name: place for place, option in enumerate(options, 1)}))
        found = call("jsonb_object_field", cast(places, "JSONB"), value)
        return cast(found, "INT")
    if dialect == "spark" and len(options) > 8:
        pairs = [part for place, option in enumerate(options, 1) for part in (option, constant(place))]
        return call("try_element_at", call("map", *pairs), value)
    if dialect != "duckdb":
        cases = [exp.If(this=option, true=constant(place)) for place, option in enumerate(options, 1)]
        return exp.Case(this=value, ifs=cases)
    if len(options) > 4 and options[0].is_string:
        # A cast to an ENUM is a hash look-up, where LIST_POSITION would try each option in turn.
        return sql("CAST(ENUM_CODE($member) AS INT) + 1", member=_member(value, options))
    return call("LIST_POSITION", exp.Array(expressions=list(options)), value)


def known_place(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """As `place_among`, but quicker, for a value that is one of the options or NULL."""
    member = compacted(value, options, dialect)
    return place_among(value, options, dialect) if member is value else call("ENUM_CODE", member)


def compacted(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """A value that is one of the options or NULL, in the type that is cheapest to store, sort and find the place of."""
    if dialect != "duckdb" or not options or not options[0].is_string:
        return value
    # An unused member takes the code 0, as adding 1 to each code would take half as long again.
    return _member(value, [text(max(option.name for option in options) + " (unused)"), *options])


def _member(value: Expr, options: Sequence[Expr]) -> Expr:
    return exp.TryCast(this=value, to=exp.DataType(this=exp.DataType.Type.ENUM, expressions=list(options)))
