"""Applies the rules of `sqlsplit.schema.numbers` to columns whose types are not known in advance."""

from sqlsplit.macros.dialect import NUMBERS
from sqlsplit.macros.duck.columns import UNFORESEEN_ONE, is_of
from sqlsplit.schema.numbers import DECIMAL_DIGITS, EXACT_RANGES, MICROSECONDS

_TYPES = {"integer": "DOUBLE"}


def is_nan(number: str) -> str:
    return f"isnan(TRY_CAST({number} AS DOUBLE) * {UNFORESEEN_ONE})"


def canonical(value: str) -> str:
    """One text for values that are equal, such as 0.0 and -0.0, or `1 day` and `24 hours`. NaN becomes NULL."""
    length, day, is_float = (
        f"epoch_us(TRY_CAST({value} AS INTERVAL))",
        86_400 * 10**6,
        is_of(f"typeof({value})", "float"),
    )
    days = f"to_months({length} // {30 * day}) + to_days({length} // {day} % 30)"
    return f"""CASE WHEN typeof({value}) = 'INTERVAL' THEN CAST({days} + to_microseconds({length} % {day}) AS VARCHAR)
                WHEN {is_float} AND {is_nan(value)} THEN NULL
                WHEN {is_float} AND TRY_CAST({value} AS DOUBLE) = 0 THEN '0.0'
                ELSE CAST({value} AS VARCHAR) COLLATE "binary" END"""


def number(value: str, one: str) -> str:
    type_ = f"typeof({value})"
    infinity = f"TRY_CAST(CAST({value} AS VARCHAR) AS DOUBLE)"
    nanoseconds = f"epoch_ns(TRY_CAST({value} AS TIMESTAMP_NS))"
    return f"""CASE
                WHEN {is_of(type_, *NUMBERS)} THEN nullif(TRY_CAST({value} AS DOUBLE) * {one}, CAST('NaN' AS DOUBLE))
                WHEN {type_} = 'TIMESTAMP_NS'
                    THEN coalesce({nanoseconds} // 1000 - CAST({nanoseconds} % 1000 < 0 AS INT), {infinity})
                WHEN {type_} = 'TIMESTAMP WITH TIME ZONE'
                    THEN coalesce(epoch_us(TRY_CAST({value} AS TIMESTAMPTZ)), {infinity})
                WHEN {is_of(type_, "date", "timestamp")}
                    THEN coalesce(epoch_us(TRY_CAST({value} AS TIMESTAMP)), {infinity})
                WHEN {type_} = 'TIME WITH TIME ZONE' THEN timetz_byte_comparable(TRY_CAST({value} AS TIMETZ))
                WHEN {is_of(type_, "time")} THEN epoch_us(TRY_CAST({value} AS TIME))
                WHEN {type_} = 'INTERVAL' THEN epoch_us(TRY_CAST({value} AS INTERVAL)) END"""


def exact_text(value: str) -> str:
    type_, size = f"typeof({value})", f"abs(TRY_CAST({value} AS DOUBLE))"
    scale = rf"TRY_CAST(regexp_extract({type_}, ',(\d+)', 1) AS INT)"
    beyond = " ".join(
        f"WHEN {is_of(type_, family)} THEN (TRY_CAST({value} AS {_TYPES.get(family, family)}) {within}) = false"
        for family, within in EXACT_RANGES.items()
    )
    return f"""CASE WHEN CASE
                WHEN {type_} = 'TIMESTAMP_NS' AND epoch_ns(TRY_CAST({value} AS TIMESTAMP_NS)) % 1000 <> 0 THEN true
                {beyond}
                WHEN {is_of(type_, "decimal")} THEN {size} > power(10, {DECIMAL_DIGITS} - {scale})
                ELSE {is_of(type_, "time", "interval")} AND {type_} <> 'TIME' END THEN {canonical(value)} END"""


def value_at(type_: str, threshold: str) -> str:
    step = f"CASE {type_} {' '.join(f'WHEN {name!r} THEN {step}' for name, step in MICROSECONDS.items())} ELSE 1 END"
    moment = f"make_timestamp(CAST(floor({threshold} / {step}) AS BIGINT) * {step})"
    return f"""CASE
                WHEN {is_of(type_, *NUMBERS)} THEN regexp_replace(CAST({threshold} AS VARCHAR), '[.]0$$', '')
                WHEN {type_} = 'DATE' THEN CAST(CAST({moment} AS DATE) AS VARCHAR)
                WHEN {type_} = 'TIME' THEN CAST(CAST({moment} AS TIME) AS VARCHAR)
                ELSE {moment} || CASE WHEN {type_} LIKE '%ZONE' THEN '+00' ELSE '' END END"""
