"""Opens the database at an address: a DuckDB file, or a server's URL."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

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
    match scheme.lower():
        case "postgres" | "postgresql":
            return _postgres(rest)
        case "spark":
            return _spark(rest)
        case "sc":
            return _spark_connect(rest)
        case "trino":
            return _trino(rest)
        case "clickhouse":
            return _clickhouse(rest)
        case "chdb":
            return _chdb(rest)
    raise ParameterError(
        "A database's URL must start with postgresql://, trino://, clickhouse://, chdb://, spark:// or sc://."
    )


def _require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise ParameterError(f"This database needs {module}. Install sqlsplit with the extra [{extra}].")


def _malformed(form: str) -> ParameterError:
    return ParameterError(
        f"Cannot read the URL. Its form is {form}, with marks such as @, /, & and % in the password percent-encoded."
    )


def _check_marks(rest: str, form: str) -> None:
    """A driver quotes what it cannot make sense of, and that may be a piece of the password."""
    if re.search(r"[@/].*@", rest.partition("?")[0]) or re.search(r"\?[^=]*@", rest):
        raise _malformed(form)


def _parts(rest: str, form: str, most_names: int) -> tuple[SplitResult, list[str], bool]:
    """The URL, the names in its path, and whether to use HTTPS. A password asks for that, unless told otherwise."""
    _check_marks(rest, form)
    try:
        url = urlsplit(f"//{rest}", allow_fragments=False)
        url.port  # noqa: B018
    except ValueError:
        raise _malformed(form) from None
    names = [unquote(name) for name in url.path.split("/") if name]
    options = {"secure": str(bool(url.password)).lower()} | dict(parse_qsl(url.query, keep_blank_values=True))
    if not url.hostname or len(names) > most_names or len(options) > 1 or options["secure"] not in ("true", "false"):
        raise _malformed(form)
    return url, names, options["secure"] == "true"


def _postgres(rest: str) -> AbstractContextManager[Any]:
    _require("psycopg", "postgres")
    import psycopg

    form = "postgresql://user:password@host:port/database?option=value"
    _check_marks(rest, form)
    try:
        return psycopg.connect(f"postgresql://{rest}", autocommit=True)
    except psycopg.OperationalError as error:
        raise SourceError(f"Cannot connect to PostgreSQL: {str(error).splitlines()[0]}") from None
    except (psycopg.Error, UnicodeError):
        raise _malformed(form) from None


def _spark(rest: str) -> AbstractContextManager[Any]:
    """`local` or `yarn` name those masters, and nothing at all leaves the choice to Spark's own configuration."""
    _require("pyspark", "spark")
    from pyspark.sql import SparkSession

    from sqlsplit.backends.spark.errors import explaining

    builder = SparkSession.builder.appName("sqlsplit").config("spark.ui.showConsoleProgress", "false")
    if rest:
        builder = builder.master(rest if re.fullmatch(r"local(\[.*\])?|yarn", rest) else f"spark://{rest}")
    with explaining():
        return builder.config("spark.log.level", "ERROR").enableHiveSupport().getOrCreate()


@contextmanager
def _spark_connect(rest: str) -> Iterator[Any]:
    _require("pyspark", "spark")
    _require("grpc", "spark")
    from pyspark.errors import PySparkException
    from pyspark.sql.connect.session import SparkSession

    try:
        session = SparkSession.builder.remote(f"sc://{rest}").create()
    except (PySparkException, ValueError):  # Its message would quote any token.
        raise ParameterError("Cannot open the URL. Its form is sc://host:port/;option=value.") from None
    try:
        yield session
    finally:
        session.stop()


def _trino(rest: str) -> AbstractContextManager[Any]:
    _require("trino", "trino")
    trino = import_module("trino")
    url, names, secure = _parts(rest, "trino://user:password@host:port/catalog/schema?secure=true", 2)
    user = unquote(url.username or getpass.getuser())
    con: AbstractContextManager[Any] = trino.dbapi.connect(
        url.hostname,
        url.port or (443 if secure else 8080),
        user,
        http_scheme="https" if secure else "http",
        auth=trino.auth.BasicAuthentication(user, unquote(url.password)) if url.password else None,
        **dict(zip(("catalog", "schema"), names, strict=False)),
    )
    return con


def _clickhouse(rest: str) -> AbstractContextManager[Any]:
    _require("clickhouse_connect", "clickhouse")
    driver = import_module("clickhouse_connect")
    url, names, secure = _parts(rest, "clickhouse://user:password@host:port/database?secure=true", 1)
    try:
        client = driver.get_client(
            host=url.hostname,
            port=url.port,
            username=unquote(url.username or "default"),
            password=unquote(url.password or ""),
            secure=secure,
            **dict(zip(["database"], names, strict=False)),
        )
    except driver.driver.exceptions.Error as error:
        raise SourceError(f"Cannot connect to ClickHouse: {str(error).splitlines()[0]}") from None
    return closing(client)


def _chdb(folder: str) -> AbstractContextManager[Any]:
    if not find_spec("chdb"):
        raise ParameterError("This database needs chdb. Install it with pip.")
    if not os.path.isdir(folder):
        raise SourceError(f"There is no database {folder!r}.")
    return closing(import_module("chdb.dbapi").connect(folder))
