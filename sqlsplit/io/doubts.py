"""Tells a column of words from spoiled numbers or dates, and finds the option that mends them."""

import re
from collections.abc import Collection

from sqlsplit.io.files import option
from sqlsplit.io.shapes import Shapes

NUMBERS = ("BIGINT", "HUGEINT", "DOUBLE")
MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIME")

_FEW = 12
"""So many different values make good categories, whatever they look like."""


def doubt_about(name: str, shapes: Shapes) -> str:
    """Why the column, whose cells share no type, should not be taken for text. Empty if it should."""
    meant = {*NUMBERS, *MOMENTS, "other number", "other date", "other time", "grouped or decimal"}
    for shape in shapes.keys() & {"with unit", "accounting"}:
        if shapes[shape].different > min(_FEW, max(2, shapes[shape].rows / 2)):
            meant.add(shape)
    if "code" in shapes and "DOUBLE" not in shapes:
        meant.discard("BIGINT")
    (rows, different), (word_rows, words) = _size(shapes, meant), _size(shapes, shapes.keys() - meant)
    # Codes such as ticket numbers are a broad mixture. Strays are rare, or the same few again and again.
    spoiled = rows >= 10 * word_rows or (words <= _FEW and (rows >= word_rows or different > _FEW * words))
    return complaint(name, shapes, meant) if rows and spoiled else ""


def complaint(name: str, shapes: Shapes, meant: Collection[str]) -> str:
    """The cell that keeps the column from being of the shapes meant, and the option that settles it."""
    for shape, explain in _SPELLINGS.items():
        if shape in shapes:
            return f"{name!r} holds {shapes[shape].example!r}, {explain(shapes[shape].bare_example)}."
    stray = min(shapes, key=lambda shape: (shape in meant, shapes[shape].rows, shape))
    holds = f"{name!r} holds {(cell := shapes[stray].example)!r}"
    if cell == name:
        return f"{holds}: the header is repeated. Remove it there, or name the joined files with a pattern."
    if stray in NUMBERS and stray not in meant:
        return (
            f"{holds}, a number in place of a date or time. If it is a spreadsheet's serial number, format the cells "
            f"as dates and save the file again; else use, for example, {option('date_format', '%Y%m%d')}."
        )
    if shapes.keys() <= set(MOMENTS) and len(shapes) > 1:
        others = [seen.example for shape, seen in shapes.items() if shape != stray]
        return f"{holds} and {others[0]!r}. Give all its cells a date and a time zone, or leave out the same part."
    among = "" if len(shapes) == 1 else " among dates or times" if shapes.keys() & MOMENTS else " among numbers"
    return (
        f"{holds}{among}. If that marks a missing value, use {option('missing', cell)}; "
        f"for a row of units, {option('skip_units', 1)}; for lines above the header, {option('skip', ...)}."
    )


def _date(cell: str) -> str:
    if re.match(r"\d{4}", cell):
        likely = "%Y.%m.%d"
    elif parts := re.match(r"(\d+|[a-z]+)(\W+)(\d+|[a-z]+)(\W+)(\d+)", cell, re.IGNORECASE):
        first, gap, second, last_gap, year = parts.groups()
        month = next(("%b" if len(part) == 3 else "%B" for part in (first, second) if part.isalpha()), "%m")
        month_first = first.isalpha() or (second.isdigit() and int(second) > 12)
        order = (month, "%d") if month_first else ("%d", month)
        likely = gap.join(order) + last_gap + ("%Y" if len(year) == 4 else "%y")
    else:
        likely = "%d/%m/%Y"
    return (
        f"a date whose order of day, month and year must be stated. Use, for example, {option('date_format', likely)}"
    )


def _time(cell: str) -> str:
    likely = ("%I:%M:%S" if cell.count(":") > 1 else "%I:%M") + (" %p" if " " in cell else "%p")
    return f"a time on a 12-hour clock. Use {option('date_format', likely)}"


def _number(cell: str) -> str:
    marks = [mark if mark in ".," else " " if mark.isspace() else "'" for mark in re.findall(r"[^-+\w]", cell)]
    doubt = "a number whose decimal mark or thousands separator must be stated. Use"
    if len(set(marks)) > 1:
        return f"{doubt} {option('thousands', marks[0])}, and {option('decimal', marks[-1])}"
    grouping = option("thousands", marks[0]) + (f", and {option('decimal', ',')}" if marks[0] == "." else "")
    if len(marks) > 1 or marks[0] not in ".,":
        return f"{doubt} {grouping}"
    either = f"; if it groups thousands, {grouping}" if re.fullmatch(r"[-+]?[1-9]\d{0,2}.\d{3}", cell) else ""
    return f"{doubt} {option('decimal', marks[0])}{either}"


def _unit(cell: str) -> str:
    unit = re.sub(r"[-+]|\d([\d.,'\u2019\s]*\d)?", "", cell).strip()
    return f"a number with a unit. Take the unit off with {option('strip', unit)}"


def _negative(_: str) -> str:
    return f"which may be a negative number. To read it as one, use {option('accounting')}"


_SPELLINGS = {
    "other date": _date,
    "other time": _time,
    "other number": _number,
    "grouped or decimal": _number,
    "accounting": _negative,
    "with unit": _unit,
}


def _size(shapes: Shapes, chosen: Collection[str]) -> tuple[int, int]:
    seen = [shapes[shape] for shape in chosen if shape in shapes]
    return sum(each.rows for each in seen), sum(each.different for each in seen)
