"""The rules as a page lists them."""

from dataclasses import dataclass

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.views.conditions import paths

_MOST_CATEGORIES = 8


@dataclass(frozen=True)
class Rule:
    conditions: list[str]
    predicted: int
    rows: float
    confidence: float
    rate: float | None
    """The positive class's share of the rows, if the model has such a class."""


def listed_rules(model: Ensemble) -> list[Rule]:
    """A rule set's in its own order. Otherwise those of the first tree, largest first."""
    rules = []
    for root in model.trees if model.kind == "rules" else model.trees[:1]:
        for node, conditions in paths(model, root, exact=True):
            if node.weight and not node.split:
                predicted, texts = model.prediction(node), [test.text(_MOST_CATEGORIES) for test in conditions]
                shares = model.shares(node)
                rate = None if model.positive is None else shares[model.positive]
                rules.append(Rule(texts, predicted, node.rows, shares[predicted], rate))
    return rules if model.kind == "rules" else sorted(rules, key=lambda rule: -rule.rows)
