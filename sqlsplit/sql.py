"""Turns templates into sqlglot expressions.

A template is DuckDB SQL that holds only generated names and numbers. Users' names and values enter as
expressions, through `$placeholders`, and so are never parsed.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import sqlglot
from sqlglot import exp

Expr = exp.Expr
Query = Expr | str
"""An expression, or a template that has no placeholders."""
Steps = dict[str, str]
"""Named steps of a query, each free to read those before it."""


@lru_cache(maxsize=256)
def _parse(template: str) -> Expr:
    return sqlglot.parse_one(template, read="duckdb")


def sql(template: str, /, **parts: Expr | Sequence[Expr]) -> Expr:
    """The template with its placeholders filled. Without parts the result is shared: do not change it."""
    if not parts:
        return _parse(template)
    tree = _parse(template).copy()
    for placeholder in list(tree.find_all(exp.Placeholder)):
        part = parts[placeholder.name]
        if not isinstance(part, Expr):
            placeholder.replace([_unattached(item) for item in part])
        elif isinstance(placeholder.parent, exp.Table):
            _replace_table(placeholder.parent, _unattached(part))
        else:
            # sqlglot adds no parentheses of its own.
            operand = isinstance(placeholder.parent, exp.Binary | exp.Unary) and isinstance(part, exp.Binary)
            placeholder.replace(exp.Paren(this=_unattached(part)) if operand else _unattached(part))
    return tree


def parsed(query: Query) -> Expr:
    return _parse(query) if isinstance(query, str) else query


def _unattached(part: Expr) -> Expr:
    return part.copy() if part.parent else part


def _replace_table(slot: Expr, table: Expr) -> None:
    table = exp.Subquery(this=table) if isinstance(table, exp.Select | exp.SetOperation) else table.copy()
    table.set("alias", slot.args.get("alias"))
    slot.replace(table)


def chain(steps: Mapping[str, str], result: str) -> str:
    """A template that runs the steps as common table expressions, then `result`."""
    defined = ",\n".join(f"{name} AS (\n{_laid_out(step, '    ')}\n)" for name, step in steps.items())
    return f"WITH {defined}\n{_laid_out(result, '')}"


def _laid_out(template: str, indent: str) -> str:
    return "\n".join(indent + stripped for line in template.split("\n") if (stripped := line.strip()))


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def greatest(terms: Sequence[str]) -> str:
    """SQLite would take a lone argument for an aggregate's, and refuse more than about a hundred."""
    if len(terms) > 100:
        return greatest([greatest(terms[start : start + 100]) for start in range(0, len(terms), 100)])
    return f"greatest({commas(terms)})" if len(terms) > 1 else terms[0]


def union(queries: Iterable[str]) -> str:
    return "\nUNION ALL ".join(queries)


def double(value: float) -> str:
    """A number that reads back as the same double. Without an exponent it would be a decimal."""
    if not math.isfinite(value):
        return f"CAST('{'-' if value < 0 else ''}Infinity' AS DOUBLE)"
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"


def bisect_case(subject: str, limits: Sequence[str], outcomes: Sequence[str]) -> str:
    """The outcome of the first limit that `subject` does not exceed, else the last, by binary search."""
    if len(outcomes) == 1:
        return outcomes[0]
    half = len(outcomes) // 2
    lower = bisect_case(subject, limits[: half - 1], outcomes[:half])
    upper = bisect_case(subject, limits[half:], outcomes[half:])
    return f"CASE WHEN {subject} <= {limits[half - 1]} THEN {lower} ELSE {upper} END"


def column(name: str, table: str | None = None) -> Expr:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(table))


def qualified(parts: Sequence[str], *, quoted: bool | None = True) -> exp.Table:
    """A table of the user's, from its catalog, schema and name, or the last of these."""
    names = [exp.to_identifier(part, quoted=quoted) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))


def as_written(query: str) -> exp.Table:
    """A query in an engine's own SQL, as a table that is neither parsed nor translated."""
    return exp.Table(this=exp.Var(this=f"({query})"))


def named(value: Expr, name: str, *, quoted: bool = False) -> Expr:
    return exp.Alias(this=_unattached(value), alias=exp.to_identifier(name, quoted=quoted))


def text(value: str) -> Expr:
    return exp.Literal.string(value)


def call(function: str, *arguments: Expr) -> Expr:
    """A function that sqlglot is not to translate."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(value: Expr, type_: str) -> Expr:
    return sql(f"CAST($value AS {type_})", value=value)


def constant(value: str | float | None) -> Expr:
    if value is None:
        return exp.Null()
    if isinstance(value, str):
        return text(value)
    if isinstance(value, int):
        return exp.Literal(this=str(value), is_string=False)
    if math.isfinite(value):
        return exp.Literal(this=double(value), is_string=False)
    return sql(double(value)).copy()
