"""A column whose cells share no type may be text, or numbers or dates in a spelling that needs an option.

This tells the two apart, and words the advice on which option to use.
"""

import datetime as dt
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import product

from sqlsplit.io.cell_formats import Formats
from sqlsplit.io.files import option

NUMBERS = ("BIGINT", "HUGEINT", "DOUBLE")
MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIME")

_ORDERS = [
    order.replace("m", month).replace("Y", year)
    for order in ("mY", "Ym", "dmY", "mdY", "Ymd", "IMp", "IMSp")
    for month, year in product("mbB", "Yy")
]
_FEW = 12
"""Up to this many distinct values are taken for categories, whatever they look like."""


def ambiguity(name: str, formats: Formats) -> str:
    """Why the column, whose cells share no type, should not be taken for text. Empty if it should."""
    # The formats in which a cell is probably meant as a number or a date. All others count as words.
    meant = {*NUMBERS, *MOMENTS, "other number", "other date", "month", "other time", "grouped or decimal"}
    for form in formats.keys() & {"with unit", "accounting"}:
        if formats[form].distinct > min(_FEW, max(2, formats[form].rows / 2)):
            meant.add(form)
    if "code" in formats and "DOUBLE" not in formats:
        meant.discard("BIGINT")
    (rows, distinct), (word_rows, words) = _size(formats, meant), _size(formats, formats.keys() - meant)
    # Codes such as ticket numbers mix many words with numbers. Stray words are rare, or the same few repeated.
    spoiled = rows >= 10 * word_rows or (words <= _FEW and (rows >= word_rows or distinct > _FEW * words))
    return complaint(name, formats, meant) if rows and spoiled else ""


def complaint(name: str, formats: Formats, meant: Collection[str]) -> str:
    """Names a cell that is in none of the formats `meant`, and the option that would read it or skip it."""
    for form, explain in _SPELLINGS.items():
        if form in formats:
            return f"{name!r} holds {formats[form].example!r}, {explain(formats[form].bare_example)}."
    stray = min(formats, key=lambda form: (form in meant, formats[form].rows, form))
    holds = f"{name!r} holds {(cell := formats[stray].example)!r}"
    if cell == name:
        return f"{holds}: the header is repeated. Remove it there, or name the joined files with a pattern."
    if stray in NUMBERS and stray not in meant:
        return (
            f"{holds}, a number in place of a date or time. If it is a spreadsheet's serial number, format the cells "
            f"as dates and save the file again; else use, for example, {option('date_format', '%Y%m%d')}."
        )
    if formats.keys() <= set(MOMENTS) and len(formats) > 1:
        others = [seen.example for form, seen in formats.items() if form != stray]
        return f"{holds} and {others[0]!r}. Give all its cells a date and a time zone, or leave out the same part."
    among = "" if len(formats) == 1 else " among dates or times" if formats.keys() & MOMENTS else " among numbers"
    return (
        f"{holds}{among}. If that marks a missing value, use {option('missing', cell)}; "
        f"for a row of units, {option('skip_units', 1)}; for lines above the header, {option('skip', ...)}."
    )


def _moment(cell: str) -> str:
    """Suggests the first order of the parts that reads the cell. A date's format also serves for a time after it."""
    shown = re.sub(r"[ T,]+\d\d?:.*", "", cell)
    template = re.sub(r"\d+|[^\W\d]+", "%{}", shown)
    fitting = {}
    for order in _ORDERS:
        with suppress(ValueError, IndexError):
            dt.datetime.strptime(shown, pattern := template.format(*order))
            fitting[order] = pattern
    order, likely = next(iter(fitting.items()), ("", "%d/%m/%Y"))
    swapped = order.startswith("dm") and fitting.get(f"md{order[2:]}")
    either = f"; if the month comes first, {swapped!r}" if swapped else ""
    return f"a date or time whose format must be stated. Use, for example, {option('date_format', likely)}{either}"


def _number(cell: str) -> str:
    marks = [mark if mark in ".," else " " if mark.isspace() else "'" for mark in re.findall(r"[^-+\w]", cell)]
    advice = "a number whose decimal mark or thousands separator must be stated. Use"
    if len(set(marks)) > 1:
        return f"{advice} {option('thousands', marks[0])}, and {option('decimal', marks[-1])}"
    grouping = option("thousands", marks[0]) + (f", and {option('decimal', ',')}" if marks[0] == "." else "")
    if len(marks) > 1 or marks[0] not in ".,":
        return f"{advice} {grouping}"
    either = f"; if it groups thousands, {grouping}" if re.fullmatch(r"[-+]?[1-9]\d{0,2}.\d{3}", cell) else ""
    return f"{advice} {option('decimal', marks[0])}{either}"


def _unit(cell: str) -> str:
    unit = re.sub(r"[-+]|\d([\d.,'\u2019\s]*\d)?", "", cell).strip()
    return f"a number with a unit. Take the unit off with {option('strip', unit)}"


_SPELLINGS = {
    **dict.fromkeys(("other date", "month", "other time"), _moment),
    "other number": _number,
    "grouped or decimal": _number,
    "accounting": lambda _: f"which may be a negative number. To read it as one, use {option('accounting')}",
    "with unit": _unit,
}


def _size(formats: Formats, chosen: Collection[str]) -> tuple[int, int]:
    seen = [formats[form] for form in chosen if form in formats]
    return sum(each.rows for each in seen), sum(each.distinct for each in seen)
