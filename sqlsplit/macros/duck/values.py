"""Ordered values as doubles, and thresholds back: `sqlsplit.schema.numbers` for types not known in advance."""

from sqlsplit.macros.dialect import NUMBERS
from sqlsplit.macros.duck.columns import is_of
from sqlsplit.schema.numbers import EXACT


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
    return f"""CASE WHEN CASE
                WHEN {is_of(type_, "integer")} THEN {size} > {EXACT}
                WHEN {is_of(type_, "decimal")} THEN {size} > power(10, 14 - {scale})
                WHEN {type_} = 'DATE' THEN (TRY_CAST({value} AS DATE) BETWEEN '0001-01-01' AND '9999-12-31') = false
                WHEN {is_of(type_, "timestamp")}
                    THEN (TRY_CAST({value} AS TIMESTAMP) BETWEEN '1830-01-01' AND '2110-01-01') = false
                    OR {type_} = 'TIMESTAMP_NS' AND epoch_ns(TRY_CAST({value} AS TIMESTAMP_NS)) % 1000 <> 0
                ELSE {is_of(type_, "time", "interval")} AND {type_} <> 'TIME' END THEN CAST({value} AS VARCHAR) END"""


def value_at(type_: str, threshold: str) -> str:
    step = f"CASE {type_} WHEN 'TIMESTAMP_S' THEN 1000000 WHEN 'TIMESTAMP_MS' THEN 1000 ELSE 1 END"
    moment = f"make_timestamp(CAST(floor({threshold} / {step}) AS BIGINT) * {step})"
    return f"""CASE
                WHEN {is_of(type_, *NUMBERS)} THEN regexp_replace(CAST({threshold} AS VARCHAR), '[.]0$$', '')
                WHEN {type_} = 'DATE' THEN CAST(CAST({moment} AS DATE) AS VARCHAR)
                WHEN {type_} = 'TIME' THEN CAST(CAST({moment} AS TIME) AS VARCHAR)
                ELSE {moment} || CASE WHEN {type_} LIKE '%ZONE' THEN '+00' ELSE '' END END"""
