"""How the values of each ordered type become the doubles that the split search sees, and turn back again."""

import datetime as dt
import math

from sqlsplit.schema.columns import Column, Family

_EPOCH = dt.datetime(1970, 1, 1)
EXACT = 2**52  # Below this, a double holds every integer and the midpoint of any two.
DECIMAL_DIGITS = 14  # The same for a decimal of so many digits.
EXACT_RANGES: dict[Family, str] = {
    "integer": f"BETWEEN -{EXACT} AND {EXACT}",
    "date": "BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'",
    "timestamp": "BETWEEN TIMESTAMP '1830-01-01' AND TIMESTAMP '2110-01-01'",
}
"""The values that stay apart as doubles, and that a threshold can be turned back into."""
MICROSECONDS = {"TIMESTAMP_S": 10**6, "TIMESTAMP_MS": 10**3}
"""The step between the values of the coarser timestamps."""


def number(column: Column, alias: str) -> str:
    """SQL for a number that keeps the column's order."""
    if column.family == "date":
        return f"({alias} - DATE '1970-01-01')"
    if column.family == "time":  # By the cast, a dialect tells it from a timestamp.
        return f"epoch_us(CAST({alias} AS {column.type}))"
    return alias if column.is_number else f"epoch_us({alias})"


def rank_number(alias: str) -> str:
    return f"CASE WHEN {alias} IS NOT NULL THEN dense_rank() OVER (ORDER BY {alias}) END"


def fits_double(column: Column, alias: str) -> str:
    """For a column other than floats: an aggregate on whether `number` keeps its values apart, and can be undone."""
    within = EXACT_RANGES.get(column.family) if column.family else None
    if column.family == "decimal":
        digits = DECIMAL_DIGITS - int(column.type[:-1].partition(",")[2])
        within = f"BETWEEN -1e{digits} AND 1e{digits}"
    if not within:
        return str(column.type == "TIME").lower()
    if column.type.endswith("ZONE"):
        within = within.replace("TIMESTAMP", "TIMESTAMPTZ")
    whole_microseconds = f" AND bool_and(epoch_ns({alias}) % 1000 = 0)" * (column.type == "TIMESTAMP_NS")
    return f"min({alias}) {within} AND max({alias}) {within}{whole_microseconds}"


def midpoint(low: float, high: float) -> float:
    """A threshold that `low` does not exceed and `high` does: halfway, without rounding noise."""
    half = low / 2 + high / 2
    return next(candidate for candidate in (float(f"{half:.15g}"), half, low) if low <= candidate < high)


def value_at(column: Column, threshold: float) -> float | str:
    """The threshold as a value of the column: a number as it is, a date or time as text."""
    if column.is_number:
        return threshold
    if column.family == "date":
        return (_EPOCH + dt.timedelta(days=math.floor(threshold))).date().isoformat()
    step = MICROSECONDS.get(column.type, 1)
    moment = _EPOCH + dt.timedelta(microseconds=math.floor(threshold) // step * step)
    if column.family == "time":
        return moment.time().isoformat()
    return moment.isoformat(" ") + ("+00" if column.type.endswith("ZONE") else "")
