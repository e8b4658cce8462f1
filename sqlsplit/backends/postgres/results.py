"""Runs statements on a psycopg connection, now or when a lazy result is read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.rows import tuple_row
from psycopg.types.numeric import FloatLoader

from sqlsplit.backends.base import Row
from sqlsplit.errors import EngineError, RoomError
from sqlsplit.sql import commas, text

# These settings decide how a statement is parsed and how values are printed.
STANDARD_SETTINGS = {
    "array_nulls": "on",
    "bytea_output": "hex",
    "client_encoding": "UTF8",
    "datestyle": "ISO",
    "extra_float_digits": "3",
    "intervalstyle": "postgres",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "transform_null_equals": "off",
}
_REMEDIES = {
    "2BP01": "Change or drop whatever depends on the column that the output no longer has.",
    "25006": "No table can be written in a read-only transaction or on a standby.",
    "42501": "The role needs SELECT on the source. To write a table again, it needs to own it, and TEMPORARY too.",
    "54011": "Use fewer columns or classes.",
    "54000": "Use fewer columns or classes.",
}


def result(con: psycopg.Connection[Any], statement: str) -> tuple[list[str], list[Row]]:
    """The names of the columns, and the rows."""
    with explaining(), con.transaction(force_rollback=True):
        set_local(con, STANDARD_SETTINGS)
        with psycopg.Cursor(con, row_factory=tuple_row) as cursor:
            rows = cursor.execute(statement, prepare=False).fetchall()
            return [column.name for column in cursor.description or ()], rows


def set_local(con: psycopg.Connection[Any], settings: Mapping[str, str]) -> dict[str, str]:
    """Change settings until the transaction ends. Returns the values that they had."""
    [before] = run(con, f"SELECT {commas(f'current_setting({quoted(name)})' for name in settings)}")
    changes = (f"set_config({quoted(name)}, {quoted(value)}, true)" for name, value in settings.items())
    run(con, f"SELECT {commas(changes)}")
    # Under the client encoding SQL_ASCII, the driver returns text as bytes.
    return {name: old.decode() if isinstance(old, bytes) else old for name, old in zip(settings, before, strict=True)}


def quoted(value: str) -> str:
    return text(value).sql("postgres")


def run(con: psycopg.Connection[Any], statement: str) -> list[Row]:
    with explaining(), psycopg.Cursor(con, row_factory=tuple_row) as cursor:
        cursor.adapters.register_loader("numeric", FloatLoader)  # The sum of integers is one.
        cursor.execute(statement, prepare=False)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause, state = str(error).partition("\n")[0].rstrip("."), error.sqlstate or ""
        if state.startswith("53"):
            raise RoomError(f"PostgreSQL ran out of room: {cause}. Free memory or disk on the server.") from error
        raise EngineError(f"PostgreSQL failed: {cause}. {_REMEDIES.get(state, '')}".rstrip()) from error
