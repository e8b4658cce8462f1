"""Tells a column of words from a column of numbers or dates that something has spoiled."""

from collections.abc import Collection

from sqlsplit.data.files import option
from sqlsplit.data.reading.shapes import Shapes

NUMBERS = ("BIGINT", "HUGEINT", "DOUBLE")
MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIME")

_FEW = 12
"""So many different values make good categories, whatever they look like."""


def doubt_about(name: str, shapes: Shapes) -> str:
    """Why the column, whose cells share no type, should not be taken for text. Empty if it should."""
    meant = {*NUMBERS, *MOMENTS, "other number", "other date", "grouped or decimal"}
    if (units := shapes.get("with unit")) and units.different > min(_FEW, max(2, units.rows / 2)):
        meant.add("with unit")
    if "code" in shapes and "DOUBLE" not in shapes:
        meant.discard("BIGINT")
    (rows, different), (word_rows, words) = _size(shapes, meant), _size(shapes, shapes.keys() - meant)
    # Codes such as ticket numbers are a broad mixture. Strays are rare, or the same few again and again.
    spoiled = rows >= 10 * word_rows or (words <= _FEW and (rows >= word_rows or different > _FEW * words))
    return complaint(name, shapes, meant) if rows and spoiled else ""


def complaint(name: str, shapes: Shapes, meant: Collection[str]) -> str:
    """The cell that keeps the column from being of the shapes meant, and the option that settles it."""
    holds = {shape: f"{name!r} holds {seen.example!r}" for shape, seen in shapes.items()}
    if "other date" in shapes:
        return (
            f"{holds['other date']}, a date whose order of day, month and year must be stated. "
            f"Use, for example, {option('date_format', '%d/%m/%Y')}."
        )
    for shape in shapes.keys() & {"other number", "grouped or decimal"}:
        return (
            f"{holds[shape]}, a number whose decimal mark or thousands separator must be stated. "
            f"Use, for example, {option('decimal', ',')}, and {option('thousands', '.')}."
        )
    if "with unit" in shapes:
        return f"{holds['with unit']}, a number with a unit. Remove the units, in the file or with a query."
    stray = min(shapes, key=lambda shape: (shape in meant, shapes[shape].rows, shape))
    among = "" if len(shapes) == 1 else " among dates or times" if shapes.keys() & MOMENTS else " among numbers"
    return (
        f"{holds[stray]}{among}. If that marks a missing value, use {option('missing', shapes[stray].example)}; "
        f"for a row of units, {option('skip_units', 1)}; for lines above the header, {option('skip', ...)}."
    )


def _size(shapes: Shapes, chosen: Collection[str]) -> tuple[int, int]:
    seen = [shapes[shape] for shape in chosen if shape in shapes]
    return sum(each.rows for each in seen), sum(each.different for each in seen)
