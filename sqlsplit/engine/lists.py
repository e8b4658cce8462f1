"""Long lists and tables of constants, and how each dialect best follows links through them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, commas, named, sql, text

_MOST_JOINS = 64


@dataclass(frozen=True)
class Constants:
    type: str
    values: Sequence[str | float | None]

    @cached_property
    def json(self) -> str:
        return json.dumps(self.values, separators=(",", ":"))


Columns = Mapping[str, Constants]


def columns_of(types: Mapping[str, str], rows: Sequence[Sequence[str | float]]) -> Columns:
    return {name: Constants(type_, [row[place] for row in rows]) for place, (name, type_) in enumerate(types.items())}


def table(columns: Columns, dialect: str) -> Expr:
    """A query that returns the columns, which are of one length."""
    if dialect != "duckdb":
        rows = list(zip(*(column.values for column in columns.values()), strict=True))
        return dialects.inline_table({name: column.type for name, column in columns.items()}, rows, dialect)
    # From a subquery, the texts are parsed as the query runs. The planner would take ten times as long over them.
    unpacked = [f"""unnest(from_json({name}, '["{column.type}"]')) AS {name}""" for name, column in columns.items()]
    texts = [named(text(column.json), name) for name, column in columns.items()]
    return sql(f"SELECT {commas(unpacked)} FROM (SELECT $texts) AS texts", texts=texts)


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
