"""The errors that users see. Each message names the cause and the remedy."""

import difflib
import re
from collections.abc import Iterable

_PASSWORD = re.compile(r"(://[^:/\s]*:)\S*(?=@)|(password *= *)(?:'[^']*'|[^\s&]*)", re.IGNORECASE)


class SqlsplitError(Exception):
    """The base of every error that sqlsplit raises."""

    def __init__(self, message: str) -> None:
        # A connection's address may have been passed in place of any name.
        super().__init__(_PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", message))


class SourceError(SqlsplitError):
    """A table or file is missing, or cannot be read or written."""


class DataError(SqlsplitError):
    """A column, or what it holds, does not suit the job."""


class ParameterError(SqlsplitError):
    """An argument has the wrong type or is out of range."""


class ModelError(SqlsplitError):
    """A stored model is damaged, or is not a model."""


class EngineError(SqlsplitError):
    """The database failed while it ran a statement."""


class RoomError(EngineError):
    """The database ran out of memory or disk."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest real one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=20)}." if by_folded else "There are none."


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values quoted for a message, cut short when there are many."""
    shown = [repr(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
