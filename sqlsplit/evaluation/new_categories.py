"""Tells the user when most of a scored column's categories are new to the model."""

from collections.abc import Sequence

from sqlsplit import feedback
from sqlsplit.backends import Backend
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.sql import Expr, sql

_SAMPLE = "SELECT * FROM $table AS source WHERE random() < 0.01"
_CLEAR_CASES = 50


def notice_new_categories(backend: Backend, source: Source, model: Ensemble) -> None:
    """Name each tested column in which most values are new. `source` and `model` are what `open_inputs` returns."""
    expected = _expected_familiar(model)
    columns = [column for name, column in model.tested_columns.items() if name in expected and column.categories]
    # On a large table, one row in a hundred usually shows beyond doubt that there is nothing to tell.
    doubtful = [
        column
        for column, familiar, present in _counted(backend, columns, sql(_SAMPLE, table=source.table))
        if familiar < max(_CLEAR_CASES, 0.75 * present * expected[column.name])
    ]
    for column, familiar, present in _counted(backend, doubtful, source.table):
        if familiar < present * expected[column.name] / 2 and present * expected[column.name] >= 1:
            feedback.notice(
                f"{present - familiar:,} of the {present:,} values in {column.name!r} are categories "
                "that the model does not know. Check that they are spelt as in training, or fit the model again."
            )


def _counted(backend: Backend, columns: Sequence[Feature], rows: Expr) -> list[tuple[Feature, int, int]]:
    """Each column with the number of its values that are among its categories, and of all that are not missing."""
    dialect, counts = backend.dialect, []
    for column in columns:
        known = dialect.is_among(value_of(column, dialect, column.categories), column.literals)
        counts.append(sql("count(CASE WHEN $known THEN 1 END)", known=dialect.in_lines(known)))
        counts.append(sql("count(CASE WHEN NOT $missing THEN 1 END)", missing=is_missing(column, dialect)))
    [totals] = backend.fetch(sql("SELECT $counts FROM $rows AS source", counts=counts, rows=rows)) if counts else [()]
    return list(zip(columns, totals[::2], totals[1::2], strict=True))


def _expected_familiar(model: Ensemble) -> dict[str, float]:
    """For each column that is tested by category, the least share of the training rows whose category a test names.

    Those are the rows that reached a test and took a branch that is not the one for unlisted categories.
    """
    shares: dict[str, float] = {}
    for node in model.nodes:
        if not (split := node.split):
            continue
        feature = model.features[split.feature]
        if feature.derived and feature.is_rank and isinstance(split.threshold, int | float):
            unlisted: int | None = int(feature.derived.unlisted > split.threshold)
        elif split.groups and not feature.derived:
            unlisted = split.unseen
        else:
            continue
        listed = sum(child.rows for branch, child in enumerate(node.children) if branch != unlisted)
        name = feature.base.name
        shares[name] = max(shares.get(name, 0), min(1, listed / model.trees[0].rows))
    return shares
