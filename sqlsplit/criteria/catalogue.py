"""The criteria by name."""

from collections.abc import Sequence

from sqlsplit.criteria.classes import Classes
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.criteria.impurity import CRITERIA, ENTROPY
from sqlsplit.criteria.numbers import Poisson, SquaredError
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.target import Scale
from sqlsplit.errors import DataError, ParameterError, listing
from sqlsplit.model.ensemble import Ensemble

FOR_CLASSES = CRITERIA
FOR_NUMBERS = {"squared_error": SquaredError, "poisson": Poisson}


def for_numbers(dataset: Dataset) -> str:
    """The default criterion."""
    return "poisson" if dataset.roles.exposure else "squared_error"


def criterion_for(dataset: Dataset, name: str, class_weights: Sequence[float]) -> Criterion:
    target, suitable = dataset.target.name, FOR_NUMBERS if dataset.scale else FOR_CLASSES
    if name not in suitable:
        holds, task = ("numbers", "classification") if dataset.scale else ("classes", "regression")
        raise ParameterError(
            f"The target {target!r} is read as {holds}, whose criteria are {listing(suitable)}. "
            f"Choose one of those in place of {name!r}, or pass task={task!r}."
        )
    if not dataset.scale:
        return Classes(FOR_CLASSES[name], dataset.classes, tuple(class_weights))
    if name == "poisson" and (dataset.scale.least < 0 or dataset.scale.greatest == 0):
        found = "is negative in some rows" if dataset.scale.least < 0 else "is 0 in every row"
        raise DataError(f"The Poisson criterion is for counts, but {target!r} {found}. Use criterion='squared_error'.")
    return FOR_NUMBERS[name](dataset.scale)


def criterion_of(model: Ensemble) -> Criterion:
    """The one that a model was grown by, for the losses of its nodes."""
    name = str(model.parameters.get("criterion"))
    if model.is_regression:
        return FOR_NUMBERS.get(name, SquaredError)(Scale(0, 0, 0, 1))
    return Classes(FOR_CLASSES.get(name, ENTROPY), len(model.labels), model.class_weights)
