"""Writes a file whole or not at all, and keeps text in it from running in a spreadsheet."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlsplit.errors import SourceError

PathLike = str | os.PathLike[str]

FORMULA = r"('*(?:[=@\t\r]|[-+][0-9.eE+-]*[^0-9.eE+-]|[-+][0-9.eE+-]*[0-9.][-+]))"
"""How text starts that a spreadsheet would run. In CSV it gets one more apostrophe, which reading takes off again."""


def defused(text: str) -> str:
    return re.sub(f"^{FORMULA}", r"'\1", text)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a draft to write, which takes the file's place if the block succeeds."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise SourceError(f"Cannot write to {path!r}, which is not a path.")
    given = Path(os.path.expanduser(path))
    try:
        if given.is_char_device() or given.is_fifo():  # These must be written to, not replaced.
            yield given
            return
        final = given.resolve()
        draft = final.parent / f".sqlsplit-{os.urandom(4).hex()}{final.suffix.lower()}"
        try:
            draft.touch(exist_ok=False)
            if final.is_file():
                shutil.copymode(final, draft)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from error


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
