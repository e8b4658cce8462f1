"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlsplit.errors import SourceError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a draft to write, which takes the file's place if the block succeeds."""
    final = Path(path).expanduser().resolve()
    draft = final.with_name(f".{secrets.token_hex(4)}.{final.name}")
    try:
        draft.touch(mode=final.stat().st_mode if final.is_file() else 0o666)
        try:
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SourceError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from error


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
