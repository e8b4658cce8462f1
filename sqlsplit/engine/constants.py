"""Tables, lists and numbers from Python, as each dialect reads them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, cast, column, commas, constant, named, sql, text

_LINE = 80
_SQLITE_INFINITY = "9e999"


@dataclass(frozen=True)
class Constants:
    type: str
    values: Sequence[str | float | None]

    @cached_property
    def json(self) -> str:
        return json.dumps(self.values, separators=(",", ":"))


Columns = Mapping[str, Constants]


def of_rows(types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> Columns:
    columns = list(zip(*rows, strict=True)) or [()] * len(types)
    return {name: Constants(type_, values) for (name, type_), values in zip(types.items(), columns, strict=True)}


def table(columns: Columns, dialect: str) -> Expr:
    """A query that returns the columns, which are of one length. JSON parses many times faster than VALUES."""
    if dialect == "duckdb":
        return _duckdb_table(columns)
    if dialect == "sqlite":
        return _sqlite_table(columns)
    return _records_table(columns, dialect) if dialect in ("postgres", "spark") else readable_table(columns, dialect)


def readable_table(columns: Columns, dialect: str) -> Expr:
    """The same as VALUES, for people to read."""
    # SQLite cannot name the columns of VALUES, so the names are those that it gives them.
    places = [f"column{place + 1}" for place in range(len(columns))]
    rows = list(zip(*(listed.values for listed in columns.values()), strict=True))
    body = [exp.Tuple(expressions=[constant(value) for value in row]) for row in rows or [(None,) * len(columns)]]
    values = exp.values(body, alias="listed", columns=None if dialect == "sqlite" else places)
    typed = [named(cast(exp.column(at), columns[name].type), name) for at, name in zip(places, columns, strict=True)]
    query = exp.select(*typed).from_(values, copy=False)
    return query if rows else query.where(exp.false(), copy=False)


def _duckdb_table(columns: Columns) -> Expr:
    # From a subquery, the texts are parsed as the query runs. The planner would take ten times as long over them.
    texts, unpacked = [], []
    for place, (name, listed) in enumerate(columns.items()):
        texts.append(named(text(listed.json), f"json{place}"))
        unpacked.append(named(exp.Var(this=f"""UNNEST(FROM_JSON(json{place}, '["{listed.type}"]'))"""), name))
    return exp.Select(expressions=unpacked).from_(
        exp.Select(expressions=texts).subquery("texts", copy=False), copy=False
    )


def _records_table(columns: Columns, dialect: str) -> Expr:
    # JSON has no infinity, but both read its name from a string.
    records = [
        {name: json.dumps(v) if v in (math.inf, -math.inf) else v for name, v in zip(columns, row, strict=True)}
        for row in zip(*(listed.values for listed in columns.values()), strict=True)
    ]
    document = dialects.render(exp.Paren(this=text(json.dumps(records, separators=(",", ":")))), dialect)
    fields = commas(f"{column(name).sql(dialect)} {_spelled(listed.type, dialect)}" for name, listed in columns.items())
    if dialect == "postgres":
        return exp.select("*").from_(exp.Var(this=f"json_to_recordset{document} AS listed ({fields})"))
    return exp.Select(expressions=[exp.Var(this=f"inline(from_json({document}, 'ARRAY<STRUCT<{fields}>>'))")])


def _spelled(type_: str, dialect: str) -> str:
    return dialects.render(exp.DataType.build(type_, dialect="duckdb"), dialect)


def _sqlite_table(columns: Columns) -> Expr:
    def spelled(value: str | float | None) -> str:
        return number(value, "sqlite").name if isinstance(value, float) else json.dumps(value)

    rows = zip(*(map(spelled, listed.values) for listed in columns.values()), strict=True)
    document = text(f"[{','.join('[' + ','.join(row) + ']' for row in rows)}]")
    read = [
        named(cast(exp.Var(this=f"JSON_EXTRACT(value, '$[{place}]')"), listed.type), name)
        for place, (name, listed) in enumerate(columns.items())
    ]
    # With a limit, the rows are stored and indexed. Otherwise each look-up would scan the text.
    return sql(
        "SELECT $read FROM $each LIMIT -1", read=read, each=exp.Anonymous(this="JSON_EACH", expressions=[document])
    )


def number(value: float, dialect: str) -> Expr:
    if dialect == "sqlite" and math.isinf(value):  # It would read the name of infinity as 0.
        return exp.Literal(this="-" * (value < 0) + _SQLITE_INFINITY, is_string=False)
    return constant(float(value))


def in_lines(expression: Expr, dialect: str) -> Expr:
    """Changes the expression's lists of constants to print a line at a time, rather than an element at a time."""
    for owner in list(expression.find_all(exp.Array, exp.In, exp.DataType, exp.Anonymous)):
        items = owner.expressions
        # A line break in a text would be indented along with its line.
        if len(items) > 2 and all(isinstance(item, exp.Literal) and "\n" not in item.name for item in items):
            lines = [""]
            for item in items:
                if len(lines[-1]) > _LINE:
                    lines.append("")
                lines[-1] += ", " * bool(lines[-1]) + dialects.render(exp.Paren(this=item), dialect, copy=False)[1:-1]
            owner.set("expressions", [exp.Var(this=line) for line in lines])
    return expression


def array(listed: Constants, dialect: str) -> Expr:
    """For the dialects that fold."""
    type_ = _spelled(f"{listed.type}[]", dialect)
    # JSON has no infinity, but both read its name from a string.
    document = listed.json
    if listed.type == "DOUBLE":
        document = document.replace("Infinity", '"Infinity"').replace('-"', '"-')
    quoted = dialects.render(exp.Paren(this=text(document)), dialect)
    spelled = f"FROM_JSON({quoted}, '{type_}')" if dialect == "spark" else f"CAST(JSON_PARSE{quoted} AS {type_})"
    return exp.Var(this=spelled)
