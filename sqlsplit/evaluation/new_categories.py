"""Tells the user when most of a scored column's categories are new to the model."""

from sqlsplit import feedback
from sqlsplit.backends import Backend
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.scoring.bits import category_codes
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.scoring.inputs import nodes_testing
from sqlsplit.sql import sql


def notice_new_categories(backend: Backend, source: Source, model: Ensemble) -> None:
    """Name each tested column in which most values are new to the model. Takes what `open_inputs` returns."""
    dialect, counts = backend.dialect, []
    codes = category_codes(model)
    for index, named in codes.items():
        feature = model.features[index]
        known = feature.categories or list(named)
        place = dialect.place_among(value_of(feature, dialect, known), [feature.literal(name) for name in known])
        counts.append(sql("count($place)", place=place))
        counts.append(sql("count(CASE WHEN NOT $missing THEN 1 END)", missing=is_missing(feature, dialect)))
    if not counts:
        return
    expected = {index: _expected_familiar(model, index) for index in codes}

    def counted(condition: str) -> list[tuple[int, int, int]]:
        query = sql(f"SELECT $counts FROM $table AS source WHERE {condition}", counts=counts, table=source.table)
        [totals] = backend.fetch(query)
        return list(zip(codes, totals[::2], totals[1::2], strict=True))

    # On a large table, one row in a hundred usually shows beyond doubt that there is nothing to tell.
    if all(
        familiar > max(200, 0.75 * present * expected[index]) for index, familiar, present in counted("random() < 0.01")
    ):
        return
    for index, familiar, present in counted("true"):
        if familiar < present * expected[index] / 2:
            feedback.notice(
                f"{present - familiar:,} of the {present:,} values in {model.features[index].name!r} are categories "
                "that the model does not know. Check that they are spelt as in training, or fit the model again."
            )


def _expected_familiar(model: Ensemble, index: int) -> float:
    """The least share of the training rows whose category the model knows.

    A saved model knows only the categories that its tests name: those of the rows that reached a test.
    """
    if model.features[index].categories:
        return 1
    reached = (sum(leaf.rows for leaf in node.leaves()) for node in nodes_testing(model, index))
    return min(1, max(reached) / max(tree.rows for tree in model.trees))
