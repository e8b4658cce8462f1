"""The query that adds a prediction and the classes' probabilities to a table's rows."""

import re
from collections import Counter
from dataclasses import dataclass

from sqlglot import exp

from sqlsplit import checks
from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, cast, commas, double, named, sql, text
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.measures.formula import Formula, total
from sqlsplit.scoring.lookup import Output, lookup_query
from sqlsplit.scoring.votes import vote_names, votes_query
from sqlsplit.trees.classifier import CLASS_TIE, Classifier
from sqlsplit.trees.nodes import Node


@dataclass(frozen=True)
class Cutoff:
    """Predict the positive one of two classes when its probability is at least this."""

    probability: float
    positive: int


def positive_class(labels: list[object], positive: object) -> int:
    """The place of the class that counts as positive. By default it is the last."""
    if positive is None:
        return len(labels) - 1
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
    if cutoff is not None and len(labels) != 2:
        raise ParameterError(f"A cutoff needs two classes, and there are {len(labels)}.")
    return None if cutoff is None else Cutoff(cutoff, place)


def output_names(model: Classifier, prefix: str) -> list[str]:
    """Column names ignore case, so labels that differ only in it also get their place among the classes."""
    names = [f"{prefix}probability_{label}" for label in model.labels]
    while (uses := Counter(name.casefold() for name in names)).most_common(1)[0][1] > 1:
        names = [f"{name}_{place}" if uses[name.casefold()] > 1 else name for place, name in enumerate(names)]
    return [f"{prefix}prediction", *names]


def predict_query(
    model: Classifier,
    table: Expr,
    names: list[str],
    dialect: str,
    cutoff: Cutoff | None = None,
    counts_if: str = "",
) -> Expr:
    """`names` are for the prediction, and then for each class's probability."""
    labels = model.target.categories
    if model.is_plain and not counts_if:

        def label(node: Node) -> str:
            if cutoff is None:
                return labels[model.prediction(node)]
            reached = model.probabilities(node)[cutoff.positive] >= cutoff.probability
            return labels[cutoff.positive if reached else 1 - cutoff.positive]

        def probability(place: int, name: str) -> Output:
            return Output(name, lambda node: model.probabilities(node)[place])

        outputs = [
            Output(names[0], label, model.target.type),
            *map(probability, range(len(labels)), names[1:]),
        ]
        return lookup_query(model, table, outputs, dialect)

    votes = [Formula(name) for name in vote_names(model)]
    chosen = exp.Case(
        ifs=[exp.If(this=sql(test).copy(), true=text(labels[place])) for place, test in _choices(model, votes, cutoff)]
    )
    columns = [cast(chosen, model.target.type), *(sql(str(vote / total(votes))).copy() for vote in votes)]
    return sql(
        "SELECT $source, $outputs FROM $votes AS voted",
        source=dialects.star_except("voted", vote_names(model), dialect),
        outputs=[named(value, name, quoted=True) for value, name in zip(columns, names, strict=True)],
        votes=votes_query(model, table, dialect, counts_if),
    )


def _choices(model: Classifier, votes: list[Formula], cutoff: Cutoff | None) -> list[tuple[int, str]]:
    """Classes, each with the test on which it is predicted unless an earlier one is."""
    if cutoff:
        reached = f"{votes[cutoff.positive] / total(votes)} >= {double(cutoff.probability)}"
        return [(cutoff.positive, reached), (1 - cutoff.positive, "true")]
    merits = [
        total([votes[c] if factor == 1 else votes[c] * factor for c, factor in model.merit_terms(label)])
        for label in range(len(votes))
    ]
    slack = total(votes) * CLASS_TIE
    # A class that no later one beats is the first of the best, as each earlier one was beaten.
    tests = [f"{merit + slack} >= greatest({commas(merits[place:])})" for place, merit in enumerate(merits[:-1])]
    return list(enumerate([*tests, "true"]))
