"""The source of exported SQL, which cannot be opened, and so is assumed to have the types of training."""

import re
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.io import cells
from sqlsplit.io.files import File
from sqlsplit.io.read_calls import struct
from sqlsplit.io.table_names import table_named
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Feature
from sqlsplit.sql import Expr, cast, column, named, sql, text


def assumed_source(model: Ensemble, name: str, dialect: Dialect) -> Expr:
    """The named table or file."""
    table, tested = table_named(name, dialect), list(model.tested_columns.values())
    if isinstance(table.this, exp.Literal) and re.search(r"\.(csv|tsv|txt)(\.gz)?$", name, re.IGNORECASE):
        return _typed_csv(name, tested, model.target)
    return dialect.showing_nan(table, [feature.name for feature in tested if feature.family == "float"])


def _typed_csv(path: str, tested: Sequence[Feature], target: Feature) -> Expr:
    """The file with the tested columns read as in training. DuckDB guesses the other columns' types."""
    # Left to itself, it would turn the labels yes and no into booleans.
    guesses = ["BOOLEAN"] * (target.family == "boolean") + ["BIGINT", "DOUBLE", "TIME", "DATE", "TIMESTAMP", "VARCHAR"]
    options = {"types": struct({feature.name: "VARCHAR" for feature in tested})} if tested else {}
    options["auto_type_candidates"] = exp.Array(expressions=list(map(text, guesses)))
    settings = [exp.EQ(this=exp.var(option), expression=value) for option, value in options.items()]
    return sql(
        "SELECT $star FROM read_csv($path, header = true, sample_size = -1, $settings)",
        star=exp.Star(replace=[named(_typed_cell(feature), feature.name, quoted=True) for feature in tested]),
        path=text(path),
        settings=settings,
    )


def _typed_cell(feature: Feature) -> Expr:
    cell = cells.without_marks(cells.tidy(column(feature.name)), [text("")])
    if feature.family == "text":
        return cells.spelt_as_learned(column(feature.name), cell, feature.categories)
    cell = cells.without_missing(cells.bare(cell, File("")))
    if feature.family == "integer":  # A cast would round a fraction.
        whole = "CASE WHEN CAST($cell AS DOUBLE) % 1 <> 0 THEN error($complaint) ELSE $cell END"
        cell = sql(whole, cell=cell, complaint=text(f"{feature.name} holds a fraction, but had none in training."))
    return cast(cell, feature.type)
