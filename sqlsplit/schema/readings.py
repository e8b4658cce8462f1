"""How a scored column is read when its type is not the one that the model learned from.

This one table serves Python and, generated into its package, dbt. Values are matched where that is certain.
Any other value is a misfit, and the call is refused.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.schema.columns import FAMILIES

KINDS = {
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "integer": FAMILIES["integer"],
    "float": "FLOAT",
    "double": "DOUBLE",
    "decimal": FAMILIES["decimal"],
    "date": "DATE",
    "timestamp": "TIMESTAMP(_S|_MS)?",
    "timestamp_ns": "TIMESTAMP_NS",
    "zoned timestamp": "TIMESTAMP WITH TIME ZONE",
    "time": "TIME",
    "time_ns": "TIME_NS",
    "zoned time": "TIME WITH TIME ZONE",
    "interval": "INTERVAL",
}
"""The types that are read alike, as patterns."""


@dataclass(frozen=True)
class Reading:
    """The SQL is DuckDB's, about the column's `$value`. The patterns are matched against lower-case text."""

    value: str = "$value"
    """The value, fit to be compared with the model's thresholds or categories."""
    misfit: str = ""
    """A condition that holds for a value that cannot be matched with certainty."""
    needs: str = ""
    """A pattern that all the model's thresholds or categories must match, or else the reading does not apply."""
    spelling: str = ""
    """If given, the categories that match this pattern are cast to `compared_as`, and a value becomes the one that it
    equals. A value that equals two is a misfit. So is one that equals none, unless all categories match the pattern."""
    compared_as: str = ""


_NUMBER = "[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)"
_WHOLE = "[+-]?[0-9]{1,38}([.]0*)?"
_QUANTITY = "-?(0|[1-9][0-9]{0,17})([.][0-9]{1,18})?"  # With a zero in front it would be a code.
_TRUTH = "true|false|t|f|yes|no|y|n|1|0"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_OFFSET = "(z|[+-][0-9]{2}(:?[0-9]{2})?)"
_TIMESTAMP = f"{_DAY}([ t]{_CLOCK})?"
_ZONED = f"{_DAY}[ t]{_CLOCK}{_OFFSET}"
_INTERVAL = f"(-?[0-9]+ ?[a-z]+ ?)*(-?[0-9]*{_CLOCK})?"

_DOUBLE = "CAST($value AS DOUBLE)"
_IN_FLOAT_RANGE = f"abs({_DOUBLE}) BETWEEN 1e-37 AND 3e38"
_ROUNDED_TO_FLOAT = f"CASE WHEN {_IN_FLOAT_RANGE} THEN CAST(CAST({_DOUBLE} AS FLOAT) AS DOUBLE) ELSE {_DOUBLE} END"
# A FLOAT stands for all the numbers that round to it. Reading it as the least of them, which is nearly halfway to the
# FLOAT before it, keeps FLOAT 0.1 on the left of the threshold 0.1. The factor 6e-8 is just over half a FLOAT's step.
_FLOAT_BEFORE = f"CAST({_DOUBLE} - abs({_DOUBLE}) * 6e-8 AS FLOAT)"
_LEAST_BEHIND_FLOAT = (
    f"CASE WHEN {_IN_FLOAT_RANGE} THEN {_DOUBLE} - ({_DOUBLE} - {_FLOAT_BEFORE}) * 4.999999e-1 ELSE {_DOUBLE} END"
)
_MORE_DIGITS_THAN_A_DOUBLE = "regexp_matches($value, '[1-9]([.]?[0-9]){14,}[.]?[1-9]')"
_NUMBERS = ("integer", "float", "double", "decimal")
_TIMESTAMPS = ("timestamp", "timestamp_ns")


def _parsed(pattern: str, type_: str, value: str = "", misfit: str = "false") -> Reading:
    """Text that is spelt in a way that every engine reads alike, whatever its settings."""
    trimmed = "trim(CAST($value AS TEXT))"
    return Reading(
        (value or f"CAST($value AS {type_})").replace("$value", trimmed),
        f"CASE WHEN regexp_matches(lower($value), '^({pattern})$') "
        f"THEN TRY_CAST($value AS {type_}) IS NULL OR {misfit} ELSE true END".replace("$value", trimmed),
    )


def _as_category(spelling: str, type_: str, value: str = "CAST($value AS TEXT)") -> Reading:
    return Reading(value, spelling=spelling, compared_as=type_)


_EITHER = {
    **{(trained, scored): Reading() for trained in _NUMBERS for scored in _NUMBERS},
    **{("float", scored): Reading(_ROUNDED_TO_FLOAT) for scored in _NUMBERS},
    **{(kind, kind): Reading() for kind in KINDS},
    **{(trained, scored): Reading() for trained in _TIMESTAMPS for scored in _TIMESTAMPS},
    **{("date", scored): Reading("CAST($value AS DATE)") for scored in _TIMESTAMPS},
    **{(trained, "date"): Reading("CAST($value AS TIMESTAMP)") for trained in _TIMESTAMPS},
    ("time", "time_ns"): Reading("CAST($value AS TIME)"),
    ("time_ns", "time"): Reading("CAST($value AS TIME_NS)"),
    ("integer", "text"): _parsed(_NUMBER, "DOUBLE", misfit=_MORE_DIGITS_THAN_A_DOUBLE),
    ("decimal", "text"): _parsed(_NUMBER, "DOUBLE", misfit=_MORE_DIGITS_THAN_A_DOUBLE),
    ("double", "text"): _parsed(_NUMBER, "DOUBLE"),
    ("float", "text"): _parsed(_NUMBER, "DOUBLE", _ROUNDED_TO_FLOAT),
    ("date", "text"): _parsed(_TIMESTAMP, "DATE"),
    ("timestamp", "text"): _parsed(_TIMESTAMP, "TIMESTAMP"),
    ("timestamp_ns", "text"): _parsed(_TIMESTAMP, "TIMESTAMP_NS"),
    ("zoned timestamp", "text"): _parsed(_ZONED, "TIMESTAMPTZ"),
    ("time", "text"): _parsed(_CLOCK, "TIME"),
    ("time_ns", "text"): _parsed(_CLOCK, "TIME_NS"),
    ("zoned time", "text"): _parsed(_CLOCK + _OFFSET, "TIMETZ"),
    ("interval", "text"): _parsed(_INTERVAL, "INTERVAL"),
}
_THRESHOLDS = {
    **{(trained, "float"): Reading(_LEAST_BEHIND_FLOAT) for trained in ("integer", "double", "decimal")},
    **{(trained, "boolean"): Reading("CAST($value AS INT)", needs="0([.][0-9]*)?") for trained in _NUMBERS},
}
_CATEGORIES = {
    **{(trained, "float"): _as_category(_NUMBER, "FLOAT", _DOUBLE) for trained in ("integer", "double", "decimal")},
    **{(trained, "boolean"): Reading("CAST($value AS INT)", needs="[01]([.]0*)?") for trained in _NUMBERS},
    **{
        ("boolean", scored): Reading("CASE $value WHEN 1 THEN true WHEN 0 THEN false END", "$value NOT IN (0, 1)")
        for scored in _NUMBERS
    },
    ("boolean", "text"): _parsed(_TRUTH, "BOOLEAN"),
    ("integer", "text"): _parsed(_WHOLE, "DECIMAL(38, 0)"),
    ("integer", "double"): Reading(misfit=f"abs($value) BETWEEN {2**53} AND 4e38"),
    ("interval", "interval"): _as_category("[^']*", "INTERVAL", "$value"),  # 24 hours is the category 1 day.
    ("text", "text"): Reading("CAST($value AS TEXT)"),  # The column may be an enum.
    ("text", "boolean"): _as_category(_TRUTH, "BOOLEAN"),
    ("text", "integer"): _as_category("-?(0|[1-9][0-9]{0,37})([.]0+)?", "DECIMAL(38, 0)"),
    ("text", "float"): _as_category(_QUANTITY, "FLOAT"),
    ("text", "double"): _as_category(_QUANTITY, "DOUBLE"),
    ("text", "decimal"): _as_category(_QUANTITY, "DOUBLE"),
    ("text", "date"): _as_category(_TIMESTAMP, "TIMESTAMP"),
    ("text", "timestamp"): _as_category(_TIMESTAMP, "TIMESTAMP"),
    ("text", "timestamp_ns"): _as_category(_TIMESTAMP, "TIMESTAMP_NS"),
    ("text", "zoned timestamp"): _as_category(_ZONED, "TIMESTAMPTZ"),
    ("text", "time"): _as_category(_CLOCK, "TIME"),
}
READINGS = {"thresholds": _EITHER | _THRESHOLDS, "categories": _EITHER | _CATEGORIES}
"""By what the model tests, then by the kinds in training and in scoring. Any other pair allows only missing values."""

REFUSAL = (
    "The model learned {name} as {trained}, but here it is {scored} and holds {value}, which cannot be matched with "
    "certainty. Convert the column to {trained} as it was in training, or fit the model again."
)


def kind_of(type_: str) -> str | None:
    return next((kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, type_)), None)


def reading_for(trained: str, scored: str, constants: list[str], *, ordered: bool) -> Reading:
    """`constants` are the thresholds or categories that the model compares the column with."""
    readings = READINGS["thresholds" if ordered else "categories"]
    reading = readings.get((kind_of(trained) or "", kind_of(scored) or ""))
    if reading and (not reading.needs or matching(reading.needs, constants) == constants):
        return reading
    return Reading(f"CAST(NULL AS {trained})", "true")


def matching(pattern: str, constants: list[str]) -> list[str]:
    return [constant for constant in constants if re.fullmatch(pattern, constant.lower())]


def look_alike(categories: Sequence[str]) -> bool:
    """Whether a collation that ignores letter case and accents might take two of them for one."""
    plain = {unicodedata.normalize("NFD", name).encode("ascii", "ignore").lower() for name in categories}
    return len(plain) < len(categories)


def spells_another_type(category: str) -> bool:
    return bool(matching("|".join([_NUMBER, _TRUTH, _TIMESTAMP, _ZONED, _CLOCK]), [category.strip()]))
