"""The query that adds a prediction, and for classes their probabilities, to a table's rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from sqlsplit.backends import Dialect
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.scoring import combine
from sqlsplit.scoring.output import columns_of
from sqlsplit.scoring.reasons import Reasons
from sqlsplit.scoring.scorer import Output, score
from sqlsplit.sql import Expr, cast, named, sql, text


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
    label = Output(names[0], _label_of(model, cutoff), "VARCHAR", model.target.type)
    return [label, *columns_of(model.probabilities, names[1:])]


@lru_cache(maxsize=2)
def _label_of(model: Ensemble, cutoff: Cutoff | None) -> Callable[[Node], str]:
    """Each batch of rows gets the same function, because the large scorer remembers its values."""

    def label(node: Node) -> str:
        if cutoff is None:
            return model.target.categories[model.prediction(node)]
        reached = model.probabilities(node)[cutoff.positive] >= cutoff.probability
        return model.target.categories[cutoff.positive if reached else 1 - cutoff.positive]

    return label
