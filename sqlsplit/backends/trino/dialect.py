"""Trino's SQL."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import BEYOND_CALENDAR, FEW_OPTIONS, Dialect
from sqlsplit.backends.translation import (
    SERVER_REWRITES,
    Rewrite,
    calls,
    days_between,
    epoch_us,
    long_integers,
    microseconds_in,
    types,
)
from sqlsplit.backends.widening import Layers, lateral
from sqlsplit.sql import Expr, call, cast, column, commas, constant, named, sql, text

_MOST_ARGUMENTS, _SHORT_ARRAY = 100, 25
_INTERVAL, _ZONED_TIME = "INTERVAL DAY TO SECOND", "TIME(6) WITH TIME ZONE"
_CLOCK = "IF(typeof({0}) LIKE '%zone', CAST(at_timezone({0}, 'UTC') AS TIMESTAMP(6)), CAST({0} AS TIMESTAMP(6)))"
_MICROSECONDS = (
    f"date_diff('second', TIMESTAMP '1970-01-01', date_trunc('second', {_CLOCK})) * 1000000"
    f" + CAST(substr(CAST({_CLOCK} AS VARCHAR), -6) AS BIGINT)"
)


def _cast(node: exp.Cast) -> Expr | None:
    """It reads no offset that lacks minutes, and no interval. Its intervals keep only milliseconds."""
    if node.to.args.get("kind") == _ZONED_TIME:
        node.set("this", call("REGEXP_REPLACE", node.this, text("([+-][0-9]{2})$"), text("$1:00")))
    if node.to.args.get("kind") != _INTERVAL:
        return None
    length = TrinoDialect().render(sql("floor($length / 1e3)", length=microseconds_in(node.this)))
    return exp.Var(this=f"(INTERVAL '0.001' SECOND * CAST({length} AS BIGINT))")


def _in_parts(function: str, items: Sequence[Expr]) -> Expr:
    """A call takes 127 arguments at most."""
    if len(items) <= _MOST_ARGUMENTS:
        return call(function, *items) if len(items) > 1 else items[0]
    return _in_parts(function, [_in_parts(function, part) for part in _parts(items)])


def _parts(items: Sequence[Expr], size: int = _MOST_ARGUMENTS) -> list[Sequence[Expr]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _array(node: exp.Array) -> Expr | None:
    parts = _parts(node.expressions)
    return _in_parts("CONCAT", [exp.Array(expressions=part) for part in parts]) if len(parts) > 1 else None


def _with_short_arrays(layers: Layers) -> Iterator[Sequence[Expr]]:
    """A long array of columns is built from parts in a layer of their own, or its code would be too long."""
    for number, layer in enumerate(layers):
        parts: list[Expr] = []
        for array in [array for each in layer for array in each.find_all(exp.Array)]:
            if len(array.expressions) > _SHORT_ARRAY and array.find(exp.Column):
                read = []
                for part in _parts(array.expressions, _SHORT_ARRAY):
                    parts.append(named(exp.Array(expressions=part), name := f"sqlsplit_part{number}_{len(parts)}"))
                    # Read only once, a part would be moved back in by the planner.
                    read.append(sql(f"CASE WHEN array_length({name}) > 0 THEN {name} END").copy())
                array.replace(_in_parts("CONCAT", read))
        yield from [parts, layer] if parts else [layer]


def _hash(node: Expr) -> Expr:
    """It hashes only bytes."""
    texts = exp.Array(expressions=[cast(value, "TEXT") for value in node.expressions])
    joined = call("TO_UTF8", call("ARRAY_JOIN", _array(texts) or texts, text(","), text("")))
    return call("BITWISE_AND", call("FROM_BIG_ENDIAN_64", call("XXHASH64", joined)), constant(2**63 - 1))


class TrinoDialect(Dialect):
    name = "trino"
    iso_weekday = "day_of_week"
    loops_over_arrays = True  # Its recursion stops early, and it would number the rows on one machine.
    nan_equals_itself = False
    has_median = False
    most_bytes = 1_000_000
    beyond_most_bytes = "It will run only if query.max-length has been raised"
    most_tests = 128  # An expression becomes one Java method, which may not exceed 64 kB.
    lacks = BEYOND_CALENDAR
    rewrites: ClassVar[Mapping[object, Rewrite]] = {
        # Without a precision, a time is rounded to milliseconds.
        exp.DataType: types(
            TIMESTAMPNTZ="TIMESTAMP(6)",
            TIMESTAMP_NS="TIMESTAMP(9)",
            TIMESTAMPTZ="TIMESTAMP(6) WITH TIME ZONE",
            TIME="TIME(6)",
            TIME_NS="TIME(9)",
            TIMETZ=_ZONED_TIME,
            INTERVAL=_INTERVAL,
        ),
        exp.Cast: _cast,
        exp.Literal: long_integers("DECIMAL(38, 0)"),
        exp.Array: _array,
        exp.Sub: days_between,
        exp.Round: SERVER_REWRITES[exp.Round],
        exp.BitwiseLeftShift: calls("BITWISE_LEFT_SHIFT"),
        exp.BitwiseRightShift: calls("BITWISE_RIGHT_SHIFT"),
        "hash": _hash,
        "epoch_us": epoch_us(_MICROSECONDS, "trino"),
        exp.Greatest: lambda node: _in_parts("GREATEST", [node.this, *node.expressions]),
    }

    def is_nan(self, value: Expr) -> Expr:
        return call("IS_NAN", value.copy())

    def add_columns(self, table: Expr, layers: Layers) -> Expr:
        return lateral(table, list(_with_short_arrays(layers)))

    def place_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if len(options) <= FEW_OPTIONS:
            return super().place_among(value, options)
        # A list of constants compiles to next to nothing, unlike a CASE.
        return cast(
            sql("nullif($at, 0)", at=call("ARRAY_POSITION", exp.Array(expressions=list(options)), value)), "INT"
        )

    def table(self, columns: Columns) -> Expr:
        names = commas(self.render(column(name)) for name in columns)
        arrays = commas(self.render(self.array(listed)) for listed in columns.values())
        return exp.select("*").from_(exp.Var(this=f"UNNEST({arrays}) AS listed ({names})"))
