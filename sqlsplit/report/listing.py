"""Segments and rules as a page lists them."""

import math
from dataclasses import dataclass

from sqlsplit.backends import dialect_named
from sqlsplit.evaluation.segments import Segments
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import Condition, reached_leaves
from sqlsplit.views.text import addend_text
from sqlsplit.views.where import leaf_conditions
from sqlsplit.views.wording import class_name, percent, value_text

_CATEGORIES_AT_FIRST = 6
_MOST_CATEGORIES = 2_000


@dataclass(frozen=True)
class Wording:
    """A condition in words: `short` cuts a list of categories, which `full` has for whoever unfolds it."""

    feature: str
    short: str
    full: str


@dataclass(frozen=True)
class ListedRule:
    """A line in the table of segments or rules."""

    tests: list[Wording]
    figures: dict[str, tuple[str, str]]
    """By its heading, each figure and a note to go under it."""
    sql: str = ""


def worded(condition: Condition) -> Wording:
    return Wording(condition.feature.name, condition.text(_CATEGORIES_AT_FIRST), condition.text(_MOST_CATEGORIES))


def class_of(model: Ensemble, node: Node) -> tuple[int, str]:
    """The place and name of the class that a node's figures are about: the positive one, or else its own."""
    place = model.prediction(node) if model.positive is None else model.positive
    return place, class_name(model, place)


def predicted_text(model: Ensemble, node: Node) -> str:
    if model.is_additive:
        return addend_text(model, node)
    if model.is_regression:
        return value_text(model, model.mean(node))
    place, name = class_of(model, node)
    return f"{percent(model.probabilities(node)[place])} {name}"


def listed_segments(found: Segments, held_out: list[float], most: int) -> list[ListedRule]:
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
        rules.append(ListedRule(list(map(worded, segment.conditions)), figures, dialect.render(where[leaf])))
    return rules


def listed_rules(model: Ensemble) -> list[ListedRule]:
    """Those of a rule set, in its own order."""
    rules = []
    for root in model.trees:
        for _, node, conditions in reached_leaves(model, root, exact=True):
            predicted = model.prediction(node)
            figures = {
                "Then": (class_name(model, predicted), ""),
                "Rows": (f"{node.rows:,.0f}", ""),
                "Confidence": (percent(model.shares(node)[predicted]), ""),
            }
            rules.append(ListedRule(list(map(worded, conditions)), figures))
    return rules
