"""Pieces for adding columns to a table whose own columns are not known, without leaving helper columns behind."""

from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.sql import Expr, sql

ROW = "sqlsplit_row"

Layers = Sequence[Sequence[Expr]]
"""Named expressions, each layer free to read those before it. Only the last is wanted: the others are helpers."""


def stacked(table: Expr, layers: Layers) -> Expr:
    """The table's columns and those of all the layers."""
    for layer in layers:
        table = sql("SELECT source.*, $layer FROM $table AS source", layer=layer, table=table)
    return table


def lateral(table: Expr, layers: Layers, fence: str = "") -> Expr:
    """The table's columns and the last layer, for engines whose `*` cannot leave columns out."""
    *helpers, added = layers
    parts = {f"layer{n}": layer for n, layer in enumerate(helpers)}
    joins = " ".join(f"CROSS JOIN LATERAL (SELECT ${name} {fence}) AS {name}" for name in parts)
    return sql(f"SELECT source.*, $added FROM $table AS source {joins}", added=added, table=table, **parts)


def joined(table: Expr, other: Expr, alias: str, on: Expr, side: str | None = None) -> Expr:
    """Stands for the table in a template's `FROM $table AS source`, and brings a join along."""
    table = table.subquery(copy=False) if isinstance(table, exp.Select | exp.SetOperation) else table.copy()
    table.append(
        "joins", exp.Join(this=exp.alias_(exp.Subquery(this=other), alias, table=True, copy=False), on=on, side=side)
    )
    return table
