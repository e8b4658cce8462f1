"""From sums over the trees to a prediction: the mean or the vote, and an additive model's base and link."""

import math
from collections.abc import Mapping

from sqlsplit.backends.widening import Layers
from sqlsplit.criteria.formula import Formula, total
from sqlsplit.model.ensemble import CLASS_TIE, Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.scoring.output import Output, columns_of
from sqlsplit.sql import Expr, double, greatest, named, sql

_TOP, _TOTAL, _BEST = "sqlsplit_top", "sqlsplit_total", "sqlsplit_best"
_LEAST_EXPONENT = -600
"""Some engines refuse a result that is too small for a double."""


def sums_of(model: Ensemble) -> list[Output]:
    """What a scorer is to add up."""
    if model.is_additive:
        owners = range(len(model.base)) if model.link == "softmax" else [None]
        return [Output(f"sqlsplit_sum{n}", _value, quoted=False, trees_of=label) for n, label in enumerate(owners)]
    if model.is_regression:
        return [Output("sqlsplit_sum0", model.mean, quoted=False)]
    return columns_of(model.probabilities, _vote_names(model), quoted=False)


def _value(node: Node) -> float:
    assert node.value
    return node.value[0]


def number(model: Ensemble, *, of_some_trees: bool) -> tuple[list[Output], str]:
    """The sums that a numeric prediction needs, and its formula."""
    sums = sums_of(model)
    if model.is_additive:
        [score] = _scores(model)
        return sums, f"exp({score})" if model.link == "log" else f"({score})"
    if model.is_plain:
        return sums, sums[0].name
    if of_some_trees:
        return [*sums, _VOTES], f"{sums[0].name} / {_VOTES.name}"
    return sums, f"{sums[0].name} / {double(math.fsum(model.votes))}"


_VOTES = Output("sqlsplit_votes", lambda _: 1.0, quoted=False)


def tally(model: Ensemble) -> Layers:
    """Helpers on top of `sums_of`, which `probabilities` and `by_prediction` read."""
    votes = list(map(Formula, _vote_names(model)))
    layers = [{_TOTAL: str(total(votes)), _BEST: greatest(list(map(str, _merits(model))))}]
    if model.is_additive:
        scores = ["0e0"] * (model.link == "logit") + _scores(model)
        powers = [f"exp(greatest({score} - {_TOP}, {double(_LEAST_EXPONENT)}))" for score in scores]
        layers[:0] = [{_TOP: greatest(scores)}, dict(zip(_vote_names(model), powers, strict=True))]
    return [[named(sql(formula).copy(), name) for name, formula in layer.items()] for layer in layers]


def probabilities(model: Ensemble) -> list[Expr]:
    return [sql(f"{vote} / {_TOTAL}").copy() for vote in _vote_names(model)]


def by_prediction(model: Ensemble, cutoff: Cutoff | None, answers: Mapping[int, Expr]) -> Expr:
    """The one of the answers that belongs to the predicted class, which is the first whose test holds."""
    tests = {place: f"{merit} + {_TOTAL} * {CLASS_TIE} >= {_BEST}" for place, merit in enumerate(_merits(model))}
    if cutoff:
        reached = f"{_vote_names(model)[cutoff.positive]} / {_TOTAL} >= {double(cutoff.probability)}"
        tests = {cutoff.positive: reached, 1 - cutoff.positive: "true"}
    cases = " ".join(f"WHEN {test} THEN $answer{place}" for place, test in tests.items())
    return sql(f"CASE {cases} END", **{f"answer{place}": answer for place, answer in answers.items()})


def _vote_names(model: Ensemble) -> list[str]:
    """Of columns that are in proportion to the classes' probabilities."""
    return [f"sqlsplit_votes{place}" for place in range(len(model.labels))]


def _scores(model: Ensemble) -> list[str]:
    return [f"{output.name} + {double(base)}" for output, base in zip(sums_of(model), model.base, strict=True)]


def _merits(model: Ensemble) -> list[Formula]:
    votes = list(map(Formula, _vote_names(model)))
    return [
        total([votes[c] if factor == 1 else votes[c] * factor for c, factor in model.merit_terms(label)])
        for label in range(len(votes))
    ]
