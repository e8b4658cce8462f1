"""The few expressions that sqlglot cannot carry from one dialect to another, or not at full speed."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from sqlsplit.engine.sql import Expr, cast, column, constant, named, sql, text
from sqlsplit.engine.translation import translate
from sqlsplit.errors import ParameterError, suggest

DIALECTS = ("duckdb", "postgres", "spark", "snowflake", "bigquery", "trino", "sqlite")


def render(query: Expr, dialect: str, *, pretty: bool = False, copy: bool = True) -> str:
    if dialect not in DIALECTS:
        raise ParameterError(f"There is no dialect {dialect!r}. {suggest(str(dialect), DIALECTS)}")
    query = translate(query.copy() if copy else query, dialect)
    return query.sql(dialect, pretty=pretty, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)


def inline_table(types: Mapping[str, str], rows: Sequence[Sequence[Any]], dialect: str) -> Expr:
    """A query that returns `rows`, whose columns have the given names and types."""
    if dialect == "duckdb":
        # One JSON string a column parses many times faster than VALUES.
        columns = list(zip(*rows, strict=True)) or [()] * len(types)
        return exp.Select(
            expressions=[
                named(_call("UNNEST", _call("FROM_JSON", text(json.dumps(values)), text(f'["{type_}"]'))), name)
                for (name, type_), values in zip(types.items(), columns, strict=True)
            ]
        )
    if dialect in ("postgres", "spark"):
        return _from_json(types, rows, dialect)
    # SQLite cannot name the columns of VALUES, so the names are those that it gives them.
    names = [f"column{place + 1}" for place in range(len(types))]
    body = [exp.Tuple(expressions=[constant(value) for value in row]) for row in rows or [[None] * len(types)]]
    values = exp.values(body, alias="listed", columns=None if dialect == "sqlite" else names)
    typed = [
        named(cast(exp.column(source), type_), name) for source, (name, type_) in zip(names, types.items(), strict=True)
    ]
    query = exp.select(*typed).from_(values, copy=False)
    return query if rows else query.where(exp.false(), copy=False)


def _from_json(types: Mapping[str, str], rows: Sequence[Sequence[Any]], dialect: str) -> Expr:
    spelled = {name: render(exp.DataType.build(type_, dialect="duckdb"), dialect) for name, type_ in types.items()}
    records = [
        {
            name: json.dumps(value) if value in (math.inf, -math.inf) else value
            for name, value in zip(types, row, strict=True)
        }
        for row in rows
    ]
    document = render(exp.Paren(this=text(json.dumps(records, separators=(",", ":")))), dialect)
    fields = ", ".join(f"{column(name).sql(dialect)} {type_}" for name, type_ in spelled.items())
    if dialect == "postgres":
        return exp.select("*").from_(exp.Var(this=f"json_to_recordset{document} AS listed ({fields})"))
    return exp.Select(expressions=[exp.Var(this=f"inline(from_json({document}, 'ARRAY<STRUCT<{fields}>>'))")])


def without_nan(value: Expr, dialect: str) -> Expr:
    """The number, or NULL in place of NaN."""
    if dialect == "sqlite":  # It stores NaN as NULL.
        return value
    if dialect in ("bigquery", "trino"):  # Here NaN does not equal itself.
        return sql("CASE WHEN $value = $value THEN $value END", value=value)
    if dialect == "postgres":  # Its NULLIF would turn a large integer into a double.
        return sql("CASE WHEN $value <> CAST('NaN' AS DOUBLE) THEN $value END", value=value)
    return sql("NULLIF($value, CAST('NaN' AS DOUBLE))", value=value)


def decimals_hold_nan(dialect: str) -> bool:
    return dialect == "postgres"


def showing_nan(table: Expr, floats: Sequence[str], dialect: str) -> Expr:
    """The same table, but with tests on these columns made row by row.

    DuckDB would settle them from a Parquet file's statistics, which most writers compute without the NaNs.
    """
    if dialect != "duckdb" or not floats:
        return table
    # A factor that is always 1, but that the planner cannot know to be. It also keeps the column's type.
    same = [named(sql("$value * sign(1 + random())", value=column(name)), name, quoted=True) for name in floats]
    query = sql("SELECT $star FROM $table", star=exp.Star(replace=same), table=table)
    # No apostrophe here: DuckDB would take it for a quote, and then flatten no-break spaces in real literals.
    query.add_comments(["The values stay the same, but NaN can no longer hide behind Parquet statistics."])
    return query


def exact_text(value: Expr, dialect: str) -> Expr:
    """Text that equals only itself, whatever collation its column has."""
    as_text = cast(value, "TEXT")
    collation = {"duckdb": '"binary"', "sqlite": '"binary"', "postgres": '"C"', "spark": "UTF8_BINARY"}.get(dialect)
    return sql(f"$value COLLATE {collation}", value=as_text) if collation else as_text


def star_except(table: str, hidden: Sequence[str], dialect: str) -> Expr:
    """All the table's columns but the hidden ones, in the dialects that can say so."""
    can_hide = dialect not in ("postgres", "trino", "sqlite")
    star = exp.Star(except_=[exp.column(name) for name in hidden] if can_hide and hidden else None)
    return exp.Column(this=star, table=exp.to_identifier(table))


def is_among(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    if len(options) == 1:
        return exp.EQ(this=value, expression=options[0])
    if dialect == "duckdb" and len(options) > 4:
        # DuckDB plans a longer IN as a join over all rows, even inside a branch that few rows reach.
        return _call("LIST_CONTAINS", exp.Array(expressions=list(options)), value)
    return exp.In(this=value, expressions=list(options))


def place_among(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """The place of the value among the options, from 1; NULL when it is not there."""
    if not options:
        return cast(exp.Null(), "INT")
    if dialect == "postgres" and len(options) > 8 and options[0].is_string:
        # The keys of a jsonb value are found by bisection, where CASE would try each option in turn.
        places = text(json.dumps({option.name: place for place, option in enumerate(options, 1)}))
        found = _call("jsonb_object_field", cast(places, "JSONB"), value)
        return cast(found, "INT")
    if dialect == "spark" and len(options) > 8:
        pairs = [part for place, option in enumerate(options, 1) for part in (option, constant(place))]
        return _call("try_element_at", _call("map", *pairs), value)
    if dialect != "duckdb":
        cases = [exp.If(this=option, true=constant(place)) for place, option in enumerate(options, 1)]
        return exp.Case(this=value, ifs=cases)
    if len(options) > 4 and options[0].is_string:
        # A cast to an ENUM is a hash look-up, where LIST_POSITION would try each option in turn.
        return sql("CAST(ENUM_CODE($member) AS INT) + 1", member=_member(value, options))
    return _call("LIST_POSITION", exp.Array(expressions=list(options)), value)


def known_place(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """As `place_among`, but quicker, for a value that is one of the options or NULL."""
    member = compacted(value, options, dialect)
    return place_among(value, options, dialect) if member is value else _call("ENUM_CODE", member)


def compacted(value: Expr, options: Sequence[Expr], dialect: str) -> Expr:
    """A value that is one of the options or NULL, in the type that is cheapest to store, sort and find the place of."""
    if dialect != "duckdb" or not options or not options[0].is_string:
        return value
    # An unused member takes the code 0, as adding 1 to each code would take half as long again.
    return _member(value, [text(max(option.name for option in options) + " (unused)"), *options])


def _member(value: Expr, options: Sequence[Expr]) -> Expr:
    return exp.TryCast(this=value, to=exp.DataType(this=exp.DataType.Type.ENUM, expressions=list(options)))


def row_as_json(table: str, dialect: str) -> Expr:
    if dialect == "postgres":
        return exp.Var(this=f"CAST(row_to_json({table}.*) AS TEXT)")
    seconds = "yyyy-MM-dd HH:mm:ss.SSSSSS"  # Spark's default stops at milliseconds.
    formats = f"map('timestampFormat', '{seconds}XXX', 'timestampNTZFormat', '{seconds}')"
    return exp.Var(this=f"to_json(struct({table}.*), {formats})")


def _call(function: str, *arguments: Expr) -> Expr:
    return exp.Anonymous(this=function, expressions=list(arguments))
