"""A single tree's leaves as groups of rows: who they are, how many, and how they differ from the rest."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlsplit.backends import Dialect, connect, dialect_named
from sqlsplit.data.options import RowOptions, check_names
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.labelled import open_labelled
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, focus_of
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import Condition, paths, rule_text
from sqlsplit.views.tables import frame
from sqlsplit.views.where import leaf_conditions

if TYPE_CHECKING:
    import pandas as pd

Z_95 = 1.959963984540054
"""95% of a normal distribution lies within this many standard deviations."""
_FEWEST_TO_CHECK = 5


@dataclass(frozen=True)
class Segment:
    leaf: int
    """As in `Model.nodes`."""
    conditions: list[Condition]
    """As in the printed tree: they describe the values that training saw."""
    label: int | None
    """The place of the class whose rate it gives. None for a numeric target."""
    rows: float
    share: float
    rate: float
    """Or the mean of a numeric target. Figures that no row supports are NaN."""
    low: float
    high: float
    lift: float
    capture: float

    def text(self, most: int | None = None) -> str:
        """With at `most` so many categories in a list."""
        return rule_text(self.conditions, most) if self.conditions else "all rows"


@dataclass(frozen=True)
class Segments:
    model: Ensemble
    listed: list[Segment]
    """Best first."""
    positive: int | None
    """None for a numeric target, and where each segment has the rate of its own class."""
    measured_on: str
    """Such as "training rows"."""

    def table(self, dialect: Dialect) -> pd.DataFrame:
        model, nodes, where = self.model, self.model.trees[0].nodes(), leaf_conditions(self.model, dialect)
        records = [
            (
                *(s.text(), s.rows, s.share, s.rate, s.low, s.high, s.lift, s.capture),
                *(dialect.render(where[nodes[s.leaf]]), s.leaf, self.measured_on),
            )
            for s in self.listed
        ]
        names = ["segment", "rows", "share", "mean" if model.is_regression else "rate", "low", "high", "lift"]
        table = frame(records, [*names, "capture", "sql", "leaf", "measured_on"])
        if self.positive is None and not model.is_regression:
            table.insert(1, "class", [model.labels[segment.label or 0] for segment in self.listed])
        return table

    def held_out_rates(self, quality: Evaluation | None) -> list[float]:
        """For each segment of the training rows, the rate of the held-out rows at the same place in the ranking.

        The tree has seen every row, and a segment that was picked for its high rate is flattered by its own rows. The
        trees of the folds have other segments, but their best tenth, say, shows what to expect of this one's.
        """
        model = self.model
        if not quality or not quality.by_fold or "exposure" in model.roles or (model.labels and self.positive is None):
            return []
        nodes, rates, start = model.trees[0].nodes(), [], 0.0
        for segment in self.listed:
            end = start + nodes[segment.leaf].weight / nodes[0].weight
            rates.append(quality.observed(start, end) if (end - start) * quality.rows >= _FEWEST_TO_CHECK else math.nan)
            start = end
        return rates


def segments(
    model: Ensemble,
    positive: object = None,
    counted: Mapping[Node, Node] | None = None,
    measured_on: str = "training rows",
) -> Segments:
    """By the training rows, or by other rows whose counts in each leaf are `counted`."""
    positive = chosen_positive(model, positive)
    place = focus_of(model.labels, positive)
    leaves = [
        (number, conditions, None if model.is_regression else model.prediction(node) if place is None else place, node)
        for number, (node, conditions) in enumerate(paths(model, model.trees[0]))
        if not node.split
    ]
    found = {node: counted[node] if counted else node for *_, node in leaves}
    rows, weight = sum(leaf.rows for leaf in found.values()), sum(leaf.weight for leaf in found.values())
    totals = {label: math.fsum(_total(leaf, label) for leaf in found.values()) for *_, label, _ in leaves}
    # Lift and capture are ratios, which mean nothing among amounts of both signs.
    has_ratios = all(leaf.mean >= 0 for leaf in found.values())

    def rank(entry: tuple[int, list[Condition], int | None, Node]) -> tuple[float, float]:
        *_, label, node = entry
        return -_total(found[node], label) / found[node].weight if found[node].weight else math.inf, -found[node].rows

    listed, captured = [], defaultdict[int | None, float](float)
    for number, conditions, label, node in sorted(leaves, key=rank):
        leaf, whole = found[node], totals[label] if has_ratios and totals[label] else math.nan
        captured[label] += _total(leaf, label)
        rate = _total(leaf, label) / leaf.weight if leaf.weight else math.nan
        low, high = _student_interval(leaf) if label is None else _wilson_interval(rate, leaf.rows)
        low = max(low, 0.0) if model.parameters.get("criterion") == "poisson" else low
        lift, capture = rate * weight / whole, min(captured[label] / whole, 1.0)
        listed.append(Segment(number, conditions, label, leaf.rows, leaf.rows / rows, rate, low, high, lift, capture))
    return Segments(model, listed, place, measured_on)


def segments_table(
    model: Ensemble, source: object, dialect: str | None, positive: object, options: RowOptions
) -> pd.DataFrame:
    model.one_tree("segments")
    check_names(options, RowOptions)
    if source is None and (unused := [name for name, value in options.items() if value and name != "con"]):
        raise ParameterError(f"{unused[0]} applies to a source. Pass one, or leave {unused[0]} out.")
    if dialect is None:
        with connect(options.get("con"), source) as backend:
            dialect = backend.dialect.name
    written_in = dialect_named(dialect)
    if source is None:
        return segments(model, positive).table(written_in)
    with open_labelled(model, source, options) as labelled:
        # The conditions keep the columns' own names, but read them in the types that this source has.
        pairs = zip(labelled.model.features, model.features, strict=True)
        features = tuple(read.with_base(replace(read.base, name=own.base.name)) for read, own in pairs)
        return segments(replace(model, features=features), positive, labelled.recounted(), "given rows").table(
            written_in
        )


def _total(leaf: Node, label: int | None) -> float:
    """The weight of a class, or without one the sum of the numeric target."""
    return leaf.weight * leaf.mean if label is None else leaf.counts[label]


def _wilson_interval(rate: float, rows: float) -> Sequence[float]:
    if not rows:
        return math.nan, math.nan
    pull = Z_95**2 / rows
    centre, reach = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return min(max((centre - reach) / (1 + pull), 0.0), rate), max(min((centre + reach) / (1 + pull), 1.0), rate)


def _student_interval(leaf: Node) -> Sequence[float]:
    if (freedom := leaf.rows - 1) < 1:
        return math.nan, math.nan
    # Fisher's expansion of the quantile of Student's t, which is too far off below 3 degrees of freedom.
    t = Z_95 + (Z_95**3 + Z_95) / (4 * freedom) + (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / (96 * freedom**2)
    reach = {1: 12.706, 2: 4.303}.get(int(freedom), t) * math.sqrt(leaf.variance / freedom)
    return leaf.mean - reach, leaf.mean + reach
