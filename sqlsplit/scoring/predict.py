"""The query that adds a prediction, and for classes their probabilities, to a table's rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from sqlsplit import checks
from sqlsplit.backends import Dialect
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring import combine
from sqlsplit.scoring.combine import Cutoff
from sqlsplit.scoring.output import columns_of
from sqlsplit.scoring.reasons import Reasons
from sqlsplit.scoring.scorer import Output, score
from sqlsplit.sql import Expr, cast, named, sql, text

_NO_CLASSES = "{0} applies to classes, and this model predicts a number. Leave {0} out."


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


def output_names(model: Ensemble, prefix: str, legal: Callable[[str], str] = str) -> list[str]:
    """Labels whose `legal` names differ only in letter case, which columns ignore, also get their place among them."""
    names = [legal(f"{prefix}probability_{label}") for label in model.labels]
    while len(uses := Counter(name.casefold() for name in names)) < len(names):
        names = [f"{name}_{place}" if uses[name.casefold()] > 1 else name for place, name in enumerate(names)]
    return [f"{prefix}prediction", *names]


def predict_query(
    model: Ensemble,
    table: Expr,
    names: list[str],
    dialect: Dialect,
    cutoff: Cutoff | None = None,
    counts_if: str = "",
    exposure: Expr | None = None,
    reasons: tuple[Reasons, Sequence[str]] | None = None,
) -> Expr:
    """`names` are for the prediction, and then for each class's probability. `counts_if` is as in `score`.

    A numeric prediction is multiplied by the `exposure`, an expression on the table's columns. The `reasons`, with
    their names, are for a model that sums over several leaves.
    """
    if model.is_plain and not exposure:
        return score(model, table, leaf_outputs(model, names, cutoff), dialect, counts_if=counts_if)
    if model.is_regression:
        sums, formula = combine.number(model, of_some_trees=bool(counts_if))
        helpers = []
        values = [sql(f"{formula} * CAST($exposure AS DOUBLE)", exposure=exposure) if exposure else sql(formula).copy()]
    else:
        sums, helpers = combine.sums_of(model), list(combine.tally(model))
        label = combine.by_prediction(model, cutoff, dict(enumerate(map(text, model.target.categories))))
        values = [cast(label, model.target.type), *combine.probabilities(model)]
    added = [named(value, name, quoted=True) for value, name in zip(values, names, strict=True)]
    if reasons:
        *ranking, leading = reasons[0].ranked(reasons[1], cutoff)
        sums, helpers, added = sums + reasons[0].sums(), helpers + ranking, [*added, *leading]
    return score(model, table, sums, dialect, [*helpers, added], counts_if)


def leaf_outputs(model: Ensemble, names: list[str], cutoff: Cutoff | None) -> list[Output]:
    """The new columns of a model in which a single leaf answers for a row."""
    if model.is_regression:
        return [Output(names[0], model.mean)]

    def label(node: Node) -> str:
        if cutoff is None:
            return model.target.categories[model.prediction(node)]
        reached = model.probabilities(node)[cutoff.positive] >= cutoff.probability
        return model.target.categories[cutoff.positive if reached else 1 - cutoff.positive]

    return [Output(names[0], label, "VARCHAR", model.target.type), *columns_of(model.probabilities, names[1:])]
