"""The way into scoring: it chooses between the short scorer and the large one that suits the engine."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.backends import Dialect
from sqlsplit.backends.widening import Layers
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.scoring.inline import fits_inline, inline_query
from sqlsplit.scoring.large.flat import flat_of
from sqlsplit.scoring.large.loop import loop_query
from sqlsplit.scoring.large.walk import walk_query
from sqlsplit.scoring.output import Output
from sqlsplit.sql import Expr

__all__ = ["Output", "lookup_query", "score"]


def score(
    model: Ensemble, table: Expr, outputs: Sequence[Output], dialect: Dialect, layers: Layers = (), counts_if: str = ""
) -> Expr:
    """The table's columns and the outputs, or in their place the last of some layers that read them.

    `counts_if` is a condition on the `source` row and the number of a `tree`. A row for which none counts is left out.
    """
    if not counts_if and fits_inline(model, len(outputs), dialect):
        return inline_query(model, table, outputs, dialect, layers)
    large_query = loop_query if dialect.loops_over_arrays else walk_query
    return large_query(flat_of(model), table, outputs, dialect, layers, counts_if)


def lookup_query(model: Ensemble, table: Expr, outputs: Sequence[Output], dialect: Dialect) -> Expr:
    """As `score` for one tree, but a missing value takes one branch even if the model would spread it."""
    return score(replace(model, spreads=False) if model.spreads else model, table, outputs, dialect)
