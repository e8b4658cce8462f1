"""Opens the database at an address: a DuckDB file, or the URL of PostgreSQL or of a Spark master."""

import os
import re
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Any

from sqlsplit.backends.duckdb.connection import open_database
from sqlsplit.errors import ParameterError, SourceError


def open_address(address: str | None, *, writes: bool) -> AbstractContextManager[Any]:
    if not address:
        return open_database()
    scheme, is_url, rest = address.partition("://")
    if address.startswith(("md:", "motherduck:")):
        return open_database(address)
    if not is_url:
        if not os.path.exists(address):
            raise SourceError(f"There is no database {address!r}.")
        return open_database(address, read_only=not writes)
    if scheme.lower() in ("postgres", "postgresql"):
        return _postgres(rest)
    if scheme.lower() == "spark":
        return _spark(rest)
    raise ParameterError("A database's URL must start with postgresql:// or spark://.")


def _require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise ParameterError(f"This database needs {module}. Install sqlsplit with the extra [{extra}].")


def _postgres(rest: str) -> AbstractContextManager[Any]:
    _require("psycopg", "postgres")
    import psycopg

    # The driver quotes what it cannot make sense of, and that may be a piece of the password.
    malformed = ParameterError(
        "Cannot read the URL. Its form is postgresql://user:password@host:port/database?option=value, "
        "with marks such as @, /, & and % in the password percent-encoded."
    )
    if re.search(r"[@/].*@", rest.partition("?")[0]) or re.search(r"\?[^=]*@", rest):
        raise malformed
    try:
        return psycopg.connect(f"postgresql://{rest}", autocommit=True)
    except psycopg.OperationalError as error:
        raise SourceError(f"Cannot connect to PostgreSQL: {str(error).splitlines()[0]}") from None
    except (psycopg.Error, UnicodeError):
        raise malformed from None


def _spark(rest: str) -> AbstractContextManager[Any]:
    """`local` or `yarn` name those masters, and nothing at all leaves the choice to Spark's own configuration."""
    _require("pyspark", "spark")
    from pyspark.sql import SparkSession

    from sqlsplit.backends.spark.backend import explaining

    builder = SparkSession.builder.appName("sqlsplit").config("spark.ui.showConsoleProgress", "false")
    if rest:
        builder = builder.master(rest if re.fullmatch(r"local(\[.*\])?|yarn", rest) else f"spark://{rest}")
    with explaining():
        return builder.config("spark.log.level", "ERROR").enableHiveSupport().getOrCreate()
