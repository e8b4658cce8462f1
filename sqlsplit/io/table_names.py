"""The name of a table, as a user types it, turned into SQL."""

import csv

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.errors import ParameterError, SourceError
from sqlsplit.io import files
from sqlsplit.sql import Expr, qualified, text


def name_parts(name: str) -> list[str]:
    """`catalog.schema.table` in parts. Double quotes keep a dot inside a part."""
    parts = next(csv.reader([name.replace("\n", " ").replace("\r", " ")], delimiter="."), [])
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise SourceError(f"{name!r} is neither a table name (catalog.schema.table at most) nor a data file.")
    return parts


def table_named(name: str, dialect: Dialect) -> Expr:
    """A table or data file for SQL that will run elsewhere, so it need not exist here."""
    if dialect.reads_files and files.is_path(name):
        return exp.Table(this=text(name))
    # Each part is quoted, as it may be a reserved word, and so must be in the case that the engine would fold it to.
    return qualified([part if f'"{part}"' in name else dialect.table_name(part) for part in name_parts(name)])


def new_table(name: str, dialect: Dialect) -> Expr:
    """As `table_named`, for a table, view or macro that the SQL is to make."""
    table = table_named(name, dialect)
    if isinstance(table.this, exp.Literal):
        raise ParameterError(f"{name!r} looks like a file. Choose a name such as schema.scored.")
    return table


def stored_name(name: str) -> exp.Table:
    return qualified(name_parts(name))
