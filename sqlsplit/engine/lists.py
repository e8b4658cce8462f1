"""A model's constants as each dialect reads them, and how it best follows links through long lists of them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, cast, commas, constant, named, sql, text

_MOST_JOINS = 64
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


def table(columns: Columns, dialect: str) -> Expr:
    """A query that returns the columns, which are of one length."""
    if dialect == "sqlite":
        return _sqlite_table(columns)
    if dialect != "duckdb":
        rows = list(zip(*(column.values for column in columns.values()), strict=True))
        return dialects.inline_table({name: column.type for name, column in columns.items()}, rows, dialect)
    # From a subquery, the texts are parsed as the query runs. The planner would take ten times as long over them.
    unpacked = [f"""unnest(from_json({name}, '["{column.type}"]')) AS {name}""" for name, column in columns.items()]
    texts = [named(text(column.json), name) for name, column in columns.items()]
    return sql(f"SELECT {commas(unpacked)} FROM (SELECT $texts) AS texts", texts=texts)


def short_table(types: Mapping[str, str], rows: Sequence[Sequence[str | float]], dialect: str) -> Expr:
    """A query that returns the rows, written as VALUES for people to read. Trino's form is the standard's."""
    return dialects.inline_table(types, rows, "trino" if dialect in ("postgres", "spark") else dialect)


def _sqlite_table(columns: Columns) -> Expr:
    def spelled(value: str | float | None) -> str:
        return number(value, "sqlite").name if isinstance(value, float) else json.dumps(value)

    rows = zip(*(map(spelled, column.values) for column in columns.values()), strict=True)
    document = text(f"[{','.join('[' + ','.join(row) + ']' for row in rows)}]")
    read = [
        named(cast(exp.Var(this=f"JSON_EXTRACT(value, '$[{place}]')"), column.type), name)
        for place, (name, column) in enumerate(columns.items())
    ]
    # With a limit, the rows are stored and indexed. Otherwise each look-up would scan the text.
    return sql(
        "SELECT $read FROM $each LIMIT -1", read=read, each=exp.Anonymous(this="JSON_EACH", expressions=[document])
    )


def number(value: float, dialect: str) -> Expr:
    if dialect == "sqlite" and math.isinf(value):  # It would read the name of infinity as 0.
        return exp.Literal(this="-" * (value < 0) + _SQLITE_INFINITY, is_string=False)
    return constant(float(value))


def in_order(operand: str, type_: str, dialect: str) -> str:
    """A template for the operand as a value of the type, fit to be compared with another by size."""
    if dialect == "sqlite" and type_.startswith("TIME"):
        # Its casts drop fractions of a second, and it reads no time zone that lacks minutes.
        return f"coalesce(julianday({operand}), julianday({operand} || ':00'))"
    return f"CAST({operand} AS {type_})"


def picks_from_lists(dialect: str) -> bool:
    """Whether a short list of constants is better read by its places than joined to."""
    return dialect == "duckdb"


def most_nesting(dialect: str) -> int:
    """How many CASE expressions may lie within each other. SQLite's parser has a small stack."""
    return 12 if dialect == "sqlite" else 100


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


def array(column: Constants, dialect: str) -> Expr:
    """For the dialects that fold."""
    type_ = dialects.render(exp.DataType.build(f"{column.type}[]", dialect="duckdb"), dialect)
    # JSON has no infinity, but both read its name from a string.
    document = column.json
    if column.type == "DOUBLE":
        document = document.replace("Infinity", '"Infinity"').replace('-"', '"-')
    listed = dialects.render(exp.Paren(this=text(document)), dialect)
    spelled = f"FROM_JSON({listed}, '{type_}')" if dialect == "spark" else f"CAST(JSON_PARSE{listed} AS {type_})"
    return exp.Var(this=spelled)


def way_to_follow(links: int, dialect: str) -> Literal["joins", "recursion", "fold"]:
    """How each row follows up to so many links: by a join for each, a recursive query, or a loop over arrays."""
    if dialect in ("spark", "trino"):  # Their recursion stops early, and they would number the rows on one machine.
        return "fold"
    # DuckDB joins on small integers by array look-ups, and streams the rows through where recursion stores them.
    return "joins" if dialect == "duckdb" and links <= _MOST_JOINS else "recursion"
