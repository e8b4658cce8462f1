"""Text that the console can show."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

_PLAIN = {"├": "|", "└": "`", "│": "|", "─": "-", "…": "...", "−": "-", "–": "-", "×": "x", "·": "*", "≤": "<="}


def for_console(text: str) -> str:
    """The text, with a plain stand-in or an escape for each character that standard output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(sign): plain for sign, plain in _PLAIN.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def printable(text: str) -> str:
    """With control characters spelt out, so that a value cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(rows: Sequence[Sequence[str]], left: Sequence[bool] = (True,)) -> Iterator[str]:
    """A table's lines, with the columns set right unless `left` says otherwise."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip_longest(row, widths, left)
        yield "  ".join(cell.ljust(width) if is_left else cell.rjust(width) for cell, width, is_left in cells).rstrip()


def console_text(lines: Iterable[str]) -> str:
    return for_console("\n".join(map(printable, lines)))
