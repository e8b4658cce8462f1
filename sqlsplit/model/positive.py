"""Which class is the positive one, and from which probability it is predicted."""

import re
from dataclasses import dataclass

from sqlsplit import checks
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.model.ensemble import Ensemble

_NO_CLASSES = "{0} applies to classes, and this model predicts a number. Leave {0} out."


@dataclass(frozen=True)
class Cutoff:
    """Predict the positive one of two classes when its probability is at least this."""

    probability: float
    positive: int


def chosen_positive(model: Ensemble, given: object = None) -> object:
    """The class that the caller names, or else the one that the model was fitted with, or else None."""
    return model.labels[model.positive] if given is None and model.positive is not None else given


def positive_class(labels: list[object], positive: object) -> int:
    """The place of the class that counts as positive. By default it is the last."""
    if positive is None:
        return len(labels) - 1
    if not labels:
        raise ParameterError(_NO_CLASSES.format("positive"))
    texts = [str(label) for label in labels]
    folded = [name.casefold() for name in texts]
    # A class may come as text from the command line or a stored model, and 1 may stand for True or 1.0.
    number = float(str(positive)) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(positive)) else None
    for wanted, known in (
        (positive, labels),
        (str(positive), texts),
        (str(positive).casefold(), folded),
        (number, labels),
    ):
        if wanted in known:
            return list(known).index(wanted)
    raise ParameterError(f"There is no class {positive!r}. {suggest(str(positive), texts)}")


def focus_of(labels: list[object], positive: object) -> int | None:
    """The place of the class that figures are about: the `positive` one, or else the last of two."""
    return None if positive is None and len(labels) not in (1, 2) else positive_class(labels, positive)


def cutoff_of(labels: list[object], cutoff: float | None, positive: object) -> Cutoff | None:
    place = positive_class(labels, positive)
    checks.number("cutoff", cutoff, 0, 1, optional=True)
    if cutoff is not None and not labels:
        raise ParameterError(_NO_CLASSES.format("cutoff"))
    if cutoff is not None and len(labels) != 2:
        raise ParameterError(f"A cutoff needs two classes, and there are {len(labels)}.")
    return None if cutoff is None else Cutoff(cutoff, place)
