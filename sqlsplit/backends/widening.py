"""Adds columns to a table whose own columns are not known, and leaves no helper column in the result."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlsplit.backends.dialect import Dialect
from sqlsplit.sql import Expr, Steps, chain, column, commas, constant, named, sql

ROW = "sqlsplit_row"

Layers = Sequence[Sequence[Expr]]
"""Named expressions, each layer free to read those before it. Only the last is wanted: the others are helpers."""


def stacked(table: Expr, layers: Layers) -> Expr:
    """The table's columns and those of all the layers."""
    for layer in filter(None, layers):
        table = sql("SELECT *, $layer FROM $table AS source", layer=layer, table=table)
    return table


def row_by_row(table: Expr, layers: Layers, dialect: Dialect) -> Expr:
    """The table's columns and the last layer."""
    *helpers, added = filter(None, layers)
    if dialect.name in ("postgres", "trino"):
        # Without the offset, PostgreSQL would compute a helper again wherever it is read.
        fence = "OFFSET 0" if dialect.name == "postgres" else ""
        joins = " ".join(f"CROSS JOIN LATERAL (SELECT $layer{n} {fence}) AS layer{n}" for n in range(len(helpers)))
        parts = {f"layer{n}": layer for n, layer in enumerate(helpers)}
        return sql(f"SELECT source.*, $added FROM $table AS source {joins}", added=added, table=table, **parts)
    if dialect.name == "sqlite":  # It has no LATERAL, so each column works its helpers out for itself.
        steps = {f"layer{n}": f"SELECT *, $layer{n} FROM layer{n - 1}" for n in range(1, len(helpers))}
        template = f"({chain({'layer0': 'SELECT $layer0'} | steps, f'SELECT $value FROM layer{len(helpers) - 1}')})"
        parts = {f"layer{n}": layer for n, layer in enumerate(helpers)}
        added = [named(sql(template, value=own.this, **parts), own.alias, quoted=True) for own in added]
        return sql("SELECT source.*, $added FROM $table AS source", added=added, table=table)
    own = dialect.star_except("source", [helper.alias for layer in helpers for helper in layer])
    return sql("SELECT $own, $added FROM $table AS source", own=own, added=added, table=stacked(table, helpers))


def by_number(
    table: Expr, inputs: Mapping[str, Expr], steps: Steps, added: Sequence[str], dialect: Dialect, /, **parts: Expr
) -> exp.Select:
    """The table's columns and the `added` ones of the last step, which has one row for each `ROW`.

    The steps may read `sqlsplit_numbered`, the table with `ROW`, and `sqlsplit_inputs`, which has `ROW` and the inputs.
    """
    last = list(steps)[-1]
    # These may compute a common table twice. Sorted, the rows that swap numbers have the same inputs.
    order = "ORDER BY $order" if dialect.name in ("snowflake", "bigquery") else ""
    # PostgreSQL cannot hide a column from `*`, but it can keep a whole row as one value.
    whole = ", sqlsplit_given AS sqlsplit_whole" if dialect.name == "postgres" else ""
    first = {
        "sqlsplit_numbered": f"""
            SELECT *, row_number() OVER ({order}) AS {ROW}{whole} FROM $table AS sqlsplit_given""",
        "sqlsplit_inputs": f"SELECT {ROW}, $inputs FROM sqlsplit_numbered",
    }
    own = dialect.star_except("source", [ROW])
    result = f"""
        SELECT $own, $added FROM sqlsplit_numbered AS source JOIN {last} AS scored ON scored.{ROW} = source.{ROW}
        ORDER BY source.{ROW}"""
    if whole:
        own = exp.Var(this="(source.sqlsplit_whole).*")
    elif dialect.name == "sqlite":  # It can do neither, so the rows find their results by their inputs.
        first = {"sqlsplit_table": "SELECT * FROM $table AS source"} | first
        first["sqlsplit_numbered"] = first["sqlsplit_numbered"].replace("$table", "sqlsplit_table")
        result = f"""
            SELECT source.*, $added FROM sqlsplit_table AS source CROSS JOIN (
                SELECT DISTINCT {commas(inputs)}, $added FROM sqlsplit_inputs JOIN {last} AS scored USING ({ROW})
            ) AS scored WHERE ({commas(inputs)}) IS NOT DISTINCT FROM $values"""
    query = sql(
        chain(first | steps, result),
        table=table,
        inputs=[named(value.copy(), name) for name, value in inputs.items()],
        order=[value for value in inputs.values() if value.find(exp.Column)] or [constant(0.0)],
        values=exp.Tuple(expressions=[value.copy() for value in inputs.values()]),
        own=own,
        added=[column(name, "scored") for name in added],
        **parts,
    )
    assert isinstance(query, exp.Select)
    return query
