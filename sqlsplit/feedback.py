"""What sqlsplit says while it works: notices, the SQL that runs, and progress."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TextIO, TypeVar

T = TypeVar("T")
Progress = Callable[[str, float], None]

_log = logging.getLogger("sqlsplit")
_sql_readers: ContextVar[tuple[Callable[[str], object], ...]] = ContextVar("sql_readers", default=())
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


def notice(message: str) -> None:
    """Tell the user of a decision made for them. Unless logging is set up, it goes to standard error."""
    _log.warning(message)


def statement(text: str) -> None:
    for reader in _sql_readers.get():
        reader(text)


def showing_sql() -> bool:
    return bool(_sql_readers.get())


def progress(task: str, done: float) -> None:
    """Report that the share `done` of a task is behind us."""
    if listener := _progress.get():
        listener(task, done)


@contextmanager
def show_sql(file: TextIO | None = None) -> Iterator[None]:
    """Print each statement that runs inside the block, to `file` or standard error."""
    with _setting(_sql_readers, (*_sql_readers.get(), lambda text: print(f"{text};\n", file=file or sys.stderr))):
        yield


def on_progress(listener: Progress | None) -> AbstractContextManager[None]:
    return _setting(_progress, listener)


@contextmanager
def stage(task: str, index: int, count: int) -> Iterator[None]:
    """Report the progress inside the block as one of `count` equal stages of a larger task."""
    outer = _progress.get()
    with on_progress(outer and (lambda _, done: outer(task, (index + done) / count))):
        yield


def in_stages(task: str, results: Iterator[T], count: int) -> Iterator[T]:
    """The next `count` results, the work for each reported as one stage."""
    for index in range(count):
        with stage(task, index, count):
            result = next(results)
        yield result


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
