"""Ordered values as doubles, and thresholds back: `sqlsplit.data.numbers` for types not known in advance."""

from sqlsplit.data.numbers import EXACT
from sqlsplit.macros.columns import is_of


def number(value: str) -> str:
    """A double that never reverses the order of two values. NULL for NaN, and for types without an order."""
    type_ = f"typeof({value})"
    infinity = f"TRY_CAST(CAST({value} AS VARCHAR) AS DOUBLE)"
    nanoseconds = f"epoch_ns(TRY_CAST({value} AS TIMESTAMP_NS))"
    return f"""CASE
                WHEN {is_number(type_)} THEN nullif(TRY_CAST({value} AS DOUBLE), CAST('NaN' AS DOUBLE))
                WHEN {type_} = 'TIMESTAMP_NS'
                    THEN coalesce({nanoseconds} // 1000 - CAST({nanoseconds} % 1000 < 0 AS INT), {infinity})
                WHEN {type_} = 'TIMESTAMP WITH TIME ZONE'
                    THEN coalesce(epoch_us(TRY_CAST({value} AS TIMESTAMPTZ)), {infinity})
                WHEN {is_of(type_, "date", "timestamp")}
                    THEN coalesce(epoch_us(TRY_CAST({value} AS TIMESTAMP)), {infinity})
                WHEN {type_} = 'TIME WITH TIME ZONE' THEN timetz_byte_comparable(TRY_CAST({value} AS TIMETZ))
                WHEN {is_of(type_, "time")} THEN epoch_us(TRY_CAST({value} AS TIME))
                WHEN {type_} = 'INTERVAL' THEN epoch_us(TRY_CAST({value} AS INTERVAL)) END"""


def is_number(type_: str) -> str:
    return is_of(type_, "integer", "float", "decimal")


def exact_text(value: str) -> str:
    """The value as text, only where `number` may take it for its neighbour or cannot be undone."""
    type_, size = f"typeof({value})", f"abs(TRY_CAST({value} AS DOUBLE))"
    scale = rf"TRY_CAST(regexp_extract({type_}, ',(\d+)', 1) AS INT)"
    return f"""CASE WHEN CASE
                WHEN {is_of(type_, "integer")} THEN {size} > {EXACT}
                WHEN {is_of(type_, "decimal")} THEN {size} > power(10, 14 - {scale})
                WHEN {type_} = 'DATE' THEN (TRY_CAST({value} AS DATE) BETWEEN '0001-01-01' AND '9999-12-31') = false
                WHEN {is_of(type_, "timestamp")}
                    THEN (TRY_CAST({value} AS TIMESTAMP) BETWEEN '1830-01-01' AND '2110-01-01') = false
                    OR {type_} = 'TIMESTAMP_NS' AND epoch_ns(TRY_CAST({value} AS TIMESTAMP_NS)) % 1000 <> 0
                ELSE {is_of(type_, "time", "interval")} AND {type_} <> 'TIME' END THEN CAST({value} AS VARCHAR) END"""


def in_order(number: str, exact: str) -> str:
    """The sort keys. A column's decimals all have one scale, so their digits compare as integers."""
    return f"{number}, TRY_CAST(replace({exact}, '.', '') AS HUGEINT) NULLS FIRST, {exact} NULLS FIRST"


def midpoint(low: str, high: str) -> str:
    half = f"{low} / 2 + {high} / 2"
    candidates = f"[CAST(printf('%.15g', {half}) AS DOUBLE), {half}, {low}]"
    return f"[middle FOR middle IN {candidates} IF {low} <= middle AND middle < {high}][1]"


def value_at(type_: str, threshold: str) -> str:
    """The threshold as the text of a value of the column."""
    step = f"CASE {type_} WHEN 'TIMESTAMP_S' THEN 1000000 WHEN 'TIMESTAMP_MS' THEN 1000 ELSE 1 END"
    moment = f"make_timestamp(CAST(floor({threshold} / {step}) AS BIGINT) * {step})"
    return f"""CASE
                WHEN {is_number(type_)} THEN regexp_replace(CAST({threshold} AS VARCHAR), '[.]0$$', '')
                WHEN {type_} = 'DATE' THEN CAST(CAST({moment} AS DATE) AS VARCHAR)
                WHEN {type_} = 'TIME' THEN CAST(CAST({moment} AS TIME) AS VARCHAR)
                ELSE {moment} || CASE WHEN {type_} LIKE '%ZONE' THEN '+00' ELSE '' END END"""
