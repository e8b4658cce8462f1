"""Tables of constants as JSON, which most engines parse much faster than VALUES."""

import json
import math

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import Dialect
from sqlsplit.sql import column, commas, text


def declaration(columns: Columns, dialect: Dialect) -> str:
    return commas(f"{dialect.render(column(name))} {dialect.type_name(each.type)}" for name, each in columns.items())


def json_records(columns: Columns, dialect: Dialect) -> str:
    """A quoted text in parentheses, with an object for each row."""
    # JSON has no infinity, but engines read its name from a string.
    records = [
        {name: json.dumps(v) if v in (math.inf, -math.inf) else v for name, v in zip(columns, row, strict=True)}
        for row in zip(*(listed.values for listed in columns.values()), strict=True)
    ]
    return dialect.render(exp.Paren(this=text(json.dumps(records, separators=(",", ":")))))


def json_rows(columns: Columns, dialect: Dialect) -> str:
    """A quoted text with an array for each row. A double is a string, which no parser rounds."""
    texts = [[v if v is None or each.type != "DOUBLE" else repr(v) for v in each.values] for each in columns.values()]
    return dialect.render(text(json.dumps(list(zip(*texts, strict=True)), separators=(",", ":"))))
