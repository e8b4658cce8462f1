"""Applies the rules of `sqlsplit.schema.numbers` to values that arrive as text beside their type."""

from sqlsplit.macros.dialect import NUMBERS
from sqlsplit.schema.columns import Family
from sqlsplit.schema.numbers import DECIMAL_DIGITS, EXACT_RANGES
from sqlsplit.sql import commas

TYPES: dict[Family, tuple[str, ...]] = {
    "integer": ("int2", "int4", "int8"),
    "float": ("float4", "float8"),
    "decimal": ("numeric",),
    "date": ("date",),
    "time": ("time", "timetz"),
    "timestamp": ("timestamp", "timestamptz"),
    "interval": ("interval",),
    "boolean": ("bool",),
    "text": ("uuid",),
}
"""Text also takes in every string and enum type."""
STORED = {"float4": "FLOAT", "float8": "DOUBLE", "numeric": "DOUBLE"}
"""The types that a model knows by another name."""


def type_of(value: str) -> str:
    """COALESCE turns a domain into the type that it is made from."""
    return f"pg_typeof(coalesce({value}, NULL))"


def is_type(type_: str, *names: str) -> str:
    listed = commas(f"'{name}'::regtype" for name in names)
    return f"{type_} IN ({listed})"


def is_of(type_: str, *families: Family) -> str:
    return is_type(type_, *(name for family in families for name in TYPES[family]))


def canonical(text: str, type_: str) -> str:
    """One text for values that are equal, such as 1.0 and 1.00, or `1 day` and `24 hours`. NaN becomes NULL."""
    return f"""CASE WHEN {text} IN ('NaN', '-0') AND {is_of(type_, *NUMBERS)} THEN nullif(ltrim({text}, '-'), 'NaN')
                    WHEN {is_of(type_, "decimal")} THEN CAST(trim_scale(CAST({text} AS numeric)) AS text)
                    WHEN {is_of(type_, "interval")} THEN CAST(justify_interval(CAST({text} AS interval)) AS text)
                    ELSE {text} END COLLATE "C\""""


def from_number(text: str, type_: str) -> str:
    """The branches of a CASE that give a number as a double."""
    return f"""WHEN {is_type(type_, "float4")} THEN CAST(CAST({text} AS real) AS DOUBLE)
                    WHEN {is_of(type_, *NUMBERS)} THEN CAST({text} AS DOUBLE)"""


def number(text: str, type_: str) -> str:
    def microseconds(name: str) -> str:
        return f"CAST(extract(epoch FROM CAST({text} AS {name})) * 1000000 AS DOUBLE)"

    # Intervals compare as if a year had 360 days, but their epoch gives it 365.25.
    surplus = f"extract(year FROM CAST({text} AS interval)) * {int(5.25 * 86_400 * 10**6)}"
    return f"""CASE {from_number(text, type_)}
                    WHEN {is_type(type_, "date", "timestamp")} THEN {microseconds("timestamp")}
                    WHEN {is_type(type_, "timestamptz")} THEN {microseconds("timestamptz")}
                    WHEN {is_type(type_, "time")} THEN {microseconds("time")}
                    WHEN {is_type(type_, "timetz")} THEN {microseconds("timetz")}
                    ELSE {microseconds("interval")} - {surplus} END"""


def exact_text(text: str, type_: str) -> str:
    digits = f"length(ltrim(replace({canonical(text, type_)}, '.', ''), '-0'))"
    beyond = " ".join(
        f"WHEN {is_of(type_, family)} THEN CAST({text} AS {family.replace('integer', 'bigint')}) NOT {within}"
        for family, within in EXACT_RANGES.items()
    )
    return f"""CASE WHEN CASE {beyond}
                    WHEN {is_of(type_, "decimal")} THEN {digits} > {DECIMAL_DIGITS}
                    ELSE {is_type(type_, "interval", "timetz")} END THEN {canonical(text, type_)} END"""


def value_at(type_: str, threshold: str) -> str:
    moment = f"TIMESTAMP 'epoch' + floor({threshold}) * INTERVAL '1 microsecond'"
    return f"""CASE WHEN {is_of(type_, *NUMBERS)} THEN CAST({threshold} AS text)
                WHEN {is_type(type_, "date")} THEN CAST(CAST({moment} AS date) AS text)
                WHEN {is_type(type_, "time")} THEN CAST(CAST({moment} AS time) AS text)
                ELSE CAST({moment} AS text) || CASE WHEN {is_type(type_, "timestamptz")} THEN '+00' ELSE '' END END"""
