"""Snowflake's SQL."""

from collections.abc import Container, Mapping
from typing import ClassVar

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import BEYOND_CALENDAR, PLAIN_NAME, Dialect
from sqlsplit.backends.json_tables import json_rows
from sqlsplit.backends.translation import SERVER_REWRITES, Rewrite, column_names, epoch_us, exact_number, translate
from sqlsplit.sql import Expr, call, cast, constant, named


def _folded(name: str) -> str:
    return name.upper() if PLAIN_NAME.fullmatch(name) else name


class ExactSnowflakeDialect(Dialect):
    """For columns that were made with quotes, and so kept their letter case."""

    name = "snowflake-exact"
    iso_weekday = "dayofweekiso"
    casts_numbers = True
    most_bytes = 1_000_000
    beyond_most_bytes = "It will run it, but cannot retry it"
    lacks = BEYOND_CALENDAR | {"TIME WITH TIME ZONE": "", "INTERVAL": ""}
    rewrites: ClassVar[Mapping[object, Rewrite]] = {
        **SERVER_REWRITES,
        exp.Literal: exact_number,
        "hash": lambda node: call("BITAND", node, constant(2**63 - 1)),
        "epoch_us": epoch_us("DATE_PART(epoch_microsecond, {0})", "snowflake"),
    }

    def table_name(self, name: str) -> str:
        return _folded(name)

    def table(self, columns: Columns) -> Expr:
        """VALUES has a limit on its rows."""

        def item(value: str, type_: str) -> Expr:
            if type_.endswith("[]"):
                return exp.Var(this=f"AS_ARRAY({value})")
            return cast(cast(exp.Var(this=value), "TEXT"), type_)

        read = [
            named(item(f"listed.value[{place}]", listed.type), name.upper(), quoted=True)  # ROWS is a reserved word.
            for place, (name, listed) in enumerate(columns.items())
        ]
        rows = f"TABLE(FLATTEN(INPUT => PARSE_JSON({json_rows(columns, self)}))) AS listed"
        return exp.select(*read).from_(exp.Var(this=rows))


class SnowflakeDialect(ExactSnowflakeDialect):
    """For columns that were made without quotes, which Snowflake stores in upper case."""

    name = "snowflake"

    def __init__(self, exact: Container[str] = ()) -> None:
        """`exact` has the names that are known to be stored as they are."""
        self._spellings = column_names(lambda name: name if name in exact else _folded(name))

    def render(self, query: Expr, *, pretty: bool = False, copy: bool = True) -> str:
        return super().render(translate(query.copy() if copy else query, self._spellings), pretty=pretty, copy=False)
