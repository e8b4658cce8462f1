"""Opens the rows that a command's options describe, and sends what is said meanwhile to standard error."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any

import click

from sqlsplit import feedback
from sqlsplit.backends.addresses import open_address
from sqlsplit.errors import ParameterError, SourceError
from sqlsplit.io import files
from sqlsplit.io.narrowed import Narrowed
from sqlsplit.schema.names import CommaList
from sqlsplit.views.console import printable


class _Console(logging.Handler):
    """Shows notices, and a progress bar once the work has taken a second."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(
                total=1,
                delay=1,
                leave=False,
                miniters=0,
                bar_format="{desc}{percentage:3.0f}% {bar} {elapsed}",
            )

    def emit(self, record: logging.LogRecord) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(f"Note: {printable(record.getMessage())}", err=True)

    def advance(self, task: str, done: float) -> None:
        if self._bar is not None:
            self._bar.set_description(task, refresh=False)
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        logging.getLogger("sqlsplit").removeHandler(self)
        super().close()


@contextmanager
def session(given: dict[str, Any], *, writes: bool = False) -> Iterator[tuple[object, Any]]:
    """Yields the source, and the options that are left in `given` as keyword arguments for Python, with `con`."""
    source, db, where, query = (given.pop(name) for name in ("source", "db", "where", "query"))
    if source is None and query is None:
        raise click.UsageError("Name a SOURCE, or give a --query.")
    source = _with_reading_options(source, given)
    with ExitStack() as stack:
        console = _Console()
        logging.getLogger("sqlsplit").addHandler(console)
        stack.callback(console.close)
        stack.enter_context(feedback.on_progress(console.advance))
        if given.pop("show_sql"):
            stack.enter_context(feedback.show_sql())
        con = stack.enter_context(open_address(db, writes=writes))
        options = {name: _python_form(name, value) for name, value in given.items() if value not in (None, ())}
        yield (Narrowed(source, where, query) if where or query else source), {**options, "con": con}


def _with_reading_options(source: str | None, given: dict[str, Any]) -> str | files.File | None:
    taken = {field.name: given.pop(field.name, None) for field in fields(files.File)}
    reading = {name: _python_form(name, value) for name, value in taken.items() if value not in (None, ())}
    if reading and source is None:
        raise click.UsageError("The options for reading a file need a SOURCE.")
    return files.File(source, **reading) if source and reading else source


def _python_form(name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return [CommaList(text) for text in value]
    if name == "names":
        return value.split(",")
    if name == "delimiter" and value in ("tab", "\\t"):
        return "\t"
    return False if name in ("group", "time") and value in ("none", "False") else value


def check_output(output: str | None, *inputs: str | None) -> None:
    """Before the work starts: its folder must exist, and it must be no input, nor a file that the user's SQL names."""
    if not output:
        return
    existing = os.path.expanduser(output)
    if not os.path.isdir(folder := os.path.dirname(existing) or "."):
        raise SourceError(f"Cannot write {output!r}: there is no folder {folder!r}.")
    if not os.path.exists(existing):
        return
    typed = click.get_current_context().params
    words = re.findall(r"""'([^']*)'|"([^"]*)"|([\w.]+)""", f"{typed.get('query')} {typed.get('where')}")
    for path in [*filter(None, inputs), *filter(files.SUFFIX.search, map("".join, words))]:
        if any(os.path.samefile(existing, file) for file in files.named_by(path)):
            raise ParameterError(f"{output!r} is also an input. Choose another place for the output.")
