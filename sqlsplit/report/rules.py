"""Segments and rules as a page lists them."""

import math
from dataclasses import dataclass

from sqlsplit.backends import dialect_named
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.segments import Segments
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import Condition, paths
from sqlsplit.views.text import addend_text
from sqlsplit.views.where import leaf_conditions
from sqlsplit.views.wording import category, percent, quantity

_CATEGORIES_AT_FIRST = 6
_MOST_CATEGORIES = 2_000
_FEWEST_TO_CHECK = 5


@dataclass(frozen=True)
class Test:
    feature: str
    short: str
    full: str


@dataclass(frozen=True)
class Rule:
    tests: list[Test]
    figures: dict[str, tuple[str, str]]
    """By its heading, each figure and a note to go under it."""
    sql: str = ""


def worded(condition: Condition) -> Test:
    return Test(condition.feature.name, condition.text(_CATEGORIES_AT_FIRST), condition.text(_MOST_CATEGORIES))


def value_text(model: Ensemble, value: float) -> str:
    """A value of a numeric target, or a class's share."""
    return "–" if math.isnan(value) else quantity(model, value) if model.is_regression else percent(value)


def class_of(model: Ensemble, node: Node) -> tuple[int, str]:
    """The place and name of the class that a node's figures are about: the positive one, or else its own."""
    place = model.prediction(node) if model.positive is None else model.positive
    return place, category(model.target, model.target.categories[place])


def predicted_text(model: Ensemble, node: Node) -> str:
    if model.is_additive:
        return addend_text(model, node)
    if model.is_regression:
        return value_text(model, model.mean(node))
    place, name = class_of(model, node)
    return f"{percent(model.probabilities(node)[place])} {name}"


def held_out_rates(found: Segments, quality: Evaluation | None) -> list[float]:
    """For each segment of the training rows, the rate of the held-out rows at the same place in the ranking.

    The tree has seen every row, and a segment that was picked for its high rate is flattered by its own rows. The
    trees of the folds have other segments, but their best tenth, say, shows what to expect of this tree's best tenth.
    """
    model = found.model
    if not quality or not quality.by_fold or "exposure" in model.roles or (model.labels and found.positive is None):
        return []
    nodes, rates, start = model.trees[0].nodes(), [], 0.0
    for segment in found.listed:
        end = start + nodes[segment.leaf].weight / nodes[0].weight
        rates.append(quality.observed(start, end) if (end - start) * quality.rows >= _FEWEST_TO_CHECK else math.nan)
        start = end
    return rates


def listed_segments(found: Segments, held_out: list[float], most: int) -> list[Rule]:
    model, dialect, rules = found.model, dialect_named("duckdb"), []
    nodes, where = model.trees[0].nodes(), leaf_conditions(model, dialect)
    for place, segment in enumerate(found.listed[:most]):
        leaf = nodes[segment.leaf]
        interval = f"{value_text(model, segment.low)} to {value_text(model, segment.high)}"
        name = "Mean" if model.is_regression else "Rate"
        figures = {
            "Rows": (f"{segment.rows:,.0f}", percent(segment.share)),
            name: (value_text(model, segment.rate), "" if math.isnan(segment.low) else interval),
            **({"Held out": (value_text(model, held_out[place]), "")} if held_out else {}),
            "Lift": ("–" if math.isnan(segment.lift) else f"{segment.lift:.1f}×", ""),
            "Captured": ("–" if math.isnan(segment.capture) else f"{segment.capture:.0%}", ""),
            "Predicted": (predicted_text(model, leaf), ""),
        }
        rules.append(Rule(list(map(worded, segment.conditions)), figures, dialect.render(where[leaf])))
    return rules


def listed_rules(model: Ensemble) -> list[Rule]:
    """Those of a rule set, in its own order."""
    rules = []
    for root in model.trees:
        for node, conditions in paths(model, root, exact=True):
            if node.weight and not node.split:
                predicted = model.prediction(node)
                figures = {
                    "Then": (category(model.target, model.target.categories[predicted]), ""),
                    "Rows": (f"{node.rows:,.0f}", ""),
                    "Confidence": (percent(model.shares(node)[predicted]), ""),
                }
                rules.append(Rule(list(map(worded, conditions)), figures))
    return rules
