"""Text that the console can show."""

import sys

_PLAIN = {"├": "|", "└": "`", "│": "|", "─": "-", "…": "...", "−": "-", "–": "-", "×": "x", "·": "*", "≤": "<="}


def for_console(text: str) -> str:
    """The text, with a plain stand-in or an escape for each character that standard output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(sign): plain for sign, plain in _PLAIN.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)
