"""The query that adds a prediction, and for classes their probabilities, to a table's rows."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from sqlsplit import checks
from sqlsplit.backends import Dialect
from sqlsplit.backends.widening import Layers
from sqlsplit.criteria.formula import Formula, total
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.model.ensemble import CLASS_TIE, Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.scorer import Output, score
from sqlsplit.sql import Expr, cast, commas, double, named, sql, text

_TOTAL, _BEST = "sqlsplit_total", "sqlsplit_best"
_NO_CLASSES = "{0} applies to classes, and this model predicts a number. Leave {0} out."


@dataclass(frozen=True)
class Cutoff:
    """Predict the positive one of two classes when its probability is at least this."""

    probability: float
    positive: int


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
) -> Expr:
    """`names` are for the prediction, and then for each class's probability. `counts_if` is as in `score`.

    A numeric prediction is multiplied by the `exposure`, an expression on the table's columns.
    """
    if model.is_regression:
        if cutoff:
            raise ParameterError(_NO_CLASSES.format("cutoff"))
        return _predict_number(model, table, names[0], dialect, counts_if, exposure)
    if model.is_additive:
        layers = [*_inverse_link(model), *_from_votes(model, names, cutoff)]
        return score(model, table, _addends(model), dialect, layers)
    if not model.is_plain:
        return score(model, table, _votes(model), dialect, _from_votes(model, names, cutoff), counts_if)
    return score(model, table, leaf_outputs(model, names, cutoff), dialect, counts_if=counts_if)


def leaf_outputs(model: Ensemble, names: list[str], cutoff: Cutoff | None) -> list[Output]:
    """The new columns of a model in which a single leaf answers for a row."""
    if model.is_regression:
        return [Output(names[0], model.mean)]

    def label(node: Node) -> str:
        if cutoff is None:
            return model.target.categories[model.prediction(node)]
        reached = model.probabilities(node)[cutoff.positive] >= cutoff.probability
        return model.target.categories[cutoff.positive if reached else 1 - cutoff.positive]

    return [Output(names[0], label, "VARCHAR", model.target.type), *_probabilities(model, names[1:])]


def _predict_number(
    model: Ensemble, table: Expr, name: str, dialect: Dialect, counts_if: str, exposure: Expr | None
) -> Expr:
    """The trees' values are summed, and a last step turns the sum into the prediction."""
    if model.is_plain and not exposure:
        return score(model, table, [Output(name, model.mean)], dialect, counts_if=counts_if)
    values, votes = _sums(model)
    if model.is_plain:
        outputs, mean = [values], values.name
    elif model.is_additive:
        outputs, [mean] = _addends(model), _scores(model)
        mean = f"exp({mean})" if model.link == "log" else mean
    elif counts_if:
        outputs, mean = [values, votes], f"{values.name} / {votes.name}"
    else:
        outputs, mean = [values], f"{values.name} / {double(math.fsum(model.votes))}"
    prediction = sql(f"{mean} * CAST($exposure AS DOUBLE)", exposure=exposure) if exposure else sql(mean).copy()
    return score(model, table, outputs, dialect, [[named(prediction, name, quoted=True)]], counts_if)


@lru_cache(maxsize=2)
def _sums(model: Ensemble) -> tuple[Output, Output]:
    return Output("sqlsplit_values", model.mean, quoted=False), Output("sqlsplit_votes", lambda _: 1.0, quoted=False)


@lru_cache(maxsize=2)
def _addends(model: Ensemble) -> list[Output]:
    labels = [1] if model.link == "logit" else range(len(model.base))
    return [Output(f"sqlsplit_sum{label}", partial(model.addend, label=label), quoted=False) for label in labels]


def _scores(model: Ensemble) -> list[str]:
    return [f"({output.name} + {double(base)})" for output, base in zip(_addends(model), model.base, strict=True)]


def _inverse_link(model: Ensemble) -> Layers:
    """Votes in proportion to the probabilities. No exponent is so far from 0 that an engine would refuse it."""
    scores = ["0e0"] * (model.link == "logit") + _scores(model)
    top = named(sql(f"greatest({commas([*scores, scores[0]])})").copy(), "sqlsplit_top")
    votes = [sql(f"exp(greatest({each} - sqlsplit_top, -6e2))").copy() for each in scores]
    return [[top], [named(vote, output.name) for vote, output in zip(votes, _votes(model), strict=True)]]


def _probabilities(model: Ensemble, names: list[str], *, quoted: bool = True) -> list[Output]:
    of_node = lru_cache(maxsize=1)(model.probabilities)  # The large scorer asks for a node's classes in turn.

    def output(place: int, name: str) -> Output:
        return Output(name, lambda node: of_node(node)[place], quoted=quoted)

    return list(map(output, range(len(names)), names))


@lru_cache(maxsize=2)
def _votes(model: Ensemble) -> list[Output]:
    """Sums in proportion to the classes' probabilities. They are kept, as the large scorer remembers their values."""
    return _probabilities(model, [f"sqlsplit_votes{place}" for place in range(len(model.labels))], quoted=False)


def _from_votes(model: Ensemble, names: list[str], cutoff: Cutoff | None) -> Layers:
    votes, whole = [Formula(output.name) for output in _votes(model)], Formula(_TOTAL)
    merits = [
        total([votes[c] if factor == 1 else votes[c] * factor for c, factor in model.merit_terms(label)])
        for label in range(len(votes))
    ]
    # The first class whose test holds is predicted.
    tests = {place: f"{merit + whole * CLASS_TIE} >= {_BEST}" for place, merit in enumerate(merits)}
    if cutoff:
        reached = f"{votes[cutoff.positive] / whole} >= {double(cutoff.probability)}"
        tests = {cutoff.positive: reached, 1 - cutoff.positive: "true"}
    cases = " ".join(f"WHEN {test} THEN $label{place}" for place, test in tests.items())
    labels = {f"label{place}": text(label) for place, label in enumerate(model.target.categories)}
    columns = [cast(sql(f"CASE {cases} END", **labels), model.target.type), *(sql(str(v / whole)) for v in votes)]
    # A lone argument would make GREATEST an aggregate in SQLite.
    best = f"greatest({commas(merits)})" if len(merits) > 1 else merits[0]
    return [
        [named(sql(str(total(votes))).copy(), _TOTAL), named(sql(str(best)).copy(), _BEST)],
        [named(value.copy(), name, quoted=True) for value, name in zip(columns, names, strict=True)],
    ]
