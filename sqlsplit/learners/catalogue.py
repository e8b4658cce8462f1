"""The learners by name."""

from sqlsplit.errors import ModelError
from sqlsplit.learners.base import Learner
from sqlsplit.learners.c45 import C45
from sqlsplit.learners.c50 import C50
from sqlsplit.learners.cart import CART
from sqlsplit.learners.forest import RandomForest
from sqlsplit.learners.gradient_boosting import GradientBoosting
from sqlsplit.learners.id3 import ID3
from sqlsplit.model.ensemble import Ensemble

LEARNERS: dict[str, type[Learner]] = {
    "cart": CART,
    "id3": ID3,
    "c45": C45,
    "c50": C50,
    "forest": RandomForest,
    "boosting": GradientBoosting,
}


def learner_of(model: Ensemble) -> Learner:
    """The learner that made the model."""
    for learner in LEARNERS.values():
        if learner.__name__ == model.algorithm:
            return learner(**model.parameters)
    raise ModelError(f"This model was made by {model.algorithm!r}, which this sqlsplit does not have.")
