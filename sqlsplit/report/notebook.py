"""How models and evaluations draw themselves in a notebook. The pages are imported late, as matplotlib is slow."""

from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.model.ensemble import Ensemble


def model_cell(model: Ensemble) -> str:
    from sqlsplit.report import pages

    return pages.model_cell(model)


def _evaluation_cell(quality: Evaluation) -> str:
    from sqlsplit.report import pages

    return pages.evaluation_cell(quality)


# `evaluation` may not import `report`, which builds on it, so the method is added from here.
Evaluation._repr_html_ = _evaluation_cell  # type: ignore[attr-defined]
