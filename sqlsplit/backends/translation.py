"""Rewrites for the parts of DuckDB's SQL that sqlglot would carry over with another meaning, or not at all."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from sqlsplit.sql import Expr, call, cast, sql, text

Rewrite = Callable[[Any], Expr | None]
"""Returns what takes the node's place, or None if the node stays."""

_NEAREST_TYPES = {
    "USMALLINT": "INT",
    "UINT": "BIGINT",
    "UBIGINT": "DECIMAL(20, 0)",
    "INT128": "DECIMAL(38, 0)",
    "UINT128": "DECIMAL(38, 0)",
    "UTINYINT": "SMALLINT",
    "TIMESTAMP_S": "TIMESTAMP",
    "TIMESTAMP_MS": "TIMESTAMP",
    "TIMESTAMP_NS": "TIMESTAMP",
    "TIME_NS": "TIME",
}


def translate(query: Expr, rewrites: Mapping[object, Rewrite]) -> Expr:
    """Changes the query in place, from its leaves up."""
    if not rewrites:
        return query
    holder = exp.Paren(this=query)  # So that the whole query can be replaced, like any part of it.
    for node in reversed(list(query.walk())):
        if rewrite := rewrites.get(node.name.lower() if isinstance(node, exp.Anonymous) else type(node)):
            # Taken out first, so that a rewrite can wrap the node without copying it.
            slot = node.replace(exp.Placeholder())
            slot.replace(rewrite(node) or node)
    translated: Expr = holder.this.pop()
    return translated


def with_recursion_on_top(query: Expr) -> Expr:
    nested = any(clause.recursive and clause.parent is not query for clause in query.find_all(exp.With))
    return with_steps_on_top(query) if nested and isinstance(query, exp.Query) else query


def with_steps_on_top(query: Expr, mark: str = "") -> Expr:
    """Every common table moves to the outermost WITH, under a name of its own that ends with the mark."""
    clauses = list(query.find_all(exp.With))
    for number, clause in enumerate(reversed(clauses)):  # Inner names hide outer ones, so they change first.
        names = {table.alias: f"{table.alias}_{number}{mark}" for table in clause.expressions}
        for read in (clause.parent or query).find_all(exp.Table):
            if read.name in names and not read.this.quoted:
                read.set("alias", read.args.get("alias") or exp.TableAlias(this=read.this.copy()))
                read.this.set("this", names[read.name])
        for table in clause.expressions:
            table.args["alias"].this.set("this", names[table.alias])

    def taken_from(node: Expr) -> list[Expr]:
        """Each table comes after those within it, which it may read."""
        found = []
        for table in own.pop().expressions if (own := node.args.get("with_")) else ():
            found += [*taken_from(table.this), table]
        while inner := node.find(exp.With):
            found += taken_from(inner.parent or node)
        return found

    query.set("with_", exp.With(expressions=taken_from(query), recursive=any(each.recursive for each in clauses)))
    return query


def template(pattern: str) -> Rewrite:
    """A template over the `node`, its operands `this` and `other`, or a call's `arguments` and the `first` of them."""

    def rewrite(node: Expr) -> Expr:
        parts = {"node": node, "this": node.this, "other": node.expression, "arguments": node.expressions}
        return exp.Paren(this=sql(pattern, **parts, first=next(iter(node.expressions), node)))

    return rewrite


def calls(function: str) -> Rewrite:
    """For an operator that the engine has only as a function."""
    return lambda node: call(function, node.this, node.expression)


def column_names(spelled: Callable[[str], str]) -> dict[object, Rewrite]:
    """Changes the names of the user's columns, and of those added to them. Only these are quoted."""

    def rewrite(node: exp.Column | exp.Alias) -> None:
        name = node.args.get("alias") or node.this
        if isinstance(name, exp.Identifier) and name.quoted:
            name.set("this", spelled(name.name))

    return {exp.Column: rewrite, exp.Alias: rewrite}


def types(**spellings: str) -> Rewrite:
    """Writes the types that are given, by sqlglot's names, as given. Those that only DuckDB has become the nearest."""

    def rewrite(node: exp.DataType) -> Expr | None:
        if node.this.name in _NEAREST_TYPES and node.this.name not in spellings:
            node = exp.DataType.build(_NEAREST_TYPES[node.this.name], dialect="duckdb")
        if spelling := spellings.get(node.this.name):
            return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=spelling)
        return node

    return rewrite


def long_integers(type_: str) -> Rewrite:
    """Beyond 64 bits, a whole number would be refused, or read as a float."""

    def rewrite(node: exp.Literal) -> Expr | None:
        is_long = node.is_int and abs(int(node.name)) >= 2**63
        return exp.Var(this=f"CAST('{node.name}' AS {type_})") if is_long else None

    return rewrite


def exact_number(node: exp.Literal) -> Expr | None:
    """For engines that read a bare number as a decimal of 38 digits, which cannot hold every double."""
    return cast(text(node.name), "DOUBLE") if node.is_number and "e" in node.name.lower() else None


def microseconds_in(interval: Expr) -> Expr:
    """The length of an interval that is written as DuckDB prints it. As there, a month counts as 30 days."""

    def part(pattern: str, unit: int) -> str:
        return f"coalesce(TRY_CAST(regexp_extract($text, '{pattern}', 1) AS DECIMAL(20, 6)), 0) * {unit}"

    days = [part(f"(-?[0-9]+) {unit}", days * 86_400) for unit, days in (("year", 360), ("mon", 30), ("day", 1))]
    clock = [part("([0-9]+):", 3_600), part(":([0-9]+):", 60), part(":([0-9.]+)$", 1)]
    sign = "CASE WHEN regexp_matches($text, '-[0-9]+:') THEN -1 WHEN $text IS NOT NULL THEN 1 END"
    return sql(f"CAST(({' + '.join(days)} + {sign} * ({' + '.join(clock)})) * 1000000 AS BIGINT)", text=interval)


def is_days_between(node: exp.Sub) -> bool:
    return isinstance(node.expression, exp.Cast) and node.expression.name == "1970-01-01"


def days_between(node: exp.Sub) -> Expr | None:
    """For engines that subtract one date from another only by a function."""
    found = exp.DateDiff(this=node.this, expression=node.expression, unit=exp.var("DAY"))
    return found if is_days_between(node) else None


def epoch_us(of_timestamp: str, dialect: str) -> Rewrite:
    """`of_timestamp` is the engine's own SQL on `{0}`. A time of day comes within a cast, and is read from its text."""

    def rewrite(node: Expr) -> Expr:
        [value] = node.expressions
        if isinstance(value, exp.Cast):
            return microseconds_in(cast(value, "TEXT"))
        return exp.Var(this=f"({of_timestamp.format(value.sql(dialect))})")

    return rewrite


def as_double(node: exp.Literal) -> Expr | None:
    """Even with an exponent, a number would be a decimal, which is slow and compares differently."""
    return cast(node, "DOUBLE") if node.is_number and "e" in node.name.lower() else None


SERVER_REWRITES: dict[object, Rewrite] = {
    exp.DataType: types(),
    exp.Round: template("CAST(floor($this + 0.5) AS DOUBLE)"),  # Some round to even, and Spark through decimals.
}
