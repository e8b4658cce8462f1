"""A single tree's leaves as groups of rows: who they are, how many, and how they differ from the rest."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlsplit.backends import Dialect
from sqlsplit.data.options import RowOptions
from sqlsplit.evaluation.of_model import open_labelled
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, focus_of
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import Condition, paths, rule_text
from sqlsplit.views.console import aligned, printable
from sqlsplit.views.tables import frame
from sqlsplit.views.where import leaf_conditions
from sqlsplit.views.wording import category, percent, quantity

if TYPE_CHECKING:
    import pandas as pd

Z_95 = 1.959963984540054
"""95% of a normal distribution lies within this many standard deviations."""
_FEWEST_TO_LEAD = 10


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

    def text(self, most: int | None = 5, held_out: Sequence[float] = ()) -> str:
        """The best few, for a console. The conditions come last, as they differ most in length.

        `held_out` has, for each segment, the rate of the held-out rows at its place in the ranking.
        """
        model, target = self.model, self.model.target
        found = [segment for segment in self.listed if segment.rows]
        if model.is_regression:
            subject = f"mean {target.name}" + (
                f" per unit of {model.roles['exposure']}" if "exposure" in model.roles else ""
            )
        elif self.positive is None:
            subject = f"rate of their own {target.name}"
        else:
            subject = f"rate of {target.name} = {category(target, target.categories[self.positive])}"

        def shown(value: float) -> str:
            return quantity(model, value) if model.is_regression else percent(value)

        names = ["rows", "share", "mean" if model.is_regression else "rate", "95% interval"]
        cells = [[*names, *["held out"] * bool(held_out), "lift", "capture", "segment"]]
        # The very best are often a handful of rows, which is no answer. They are passed over if others can lead.
        large = [(place, s) for place, s in enumerate(found) if s.rows >= _FEWEST_TO_LEAD]
        leading = large[:most] if most and len(large) >= most else list(enumerate(found[:most]))
        for place, s in leading:
            whose = (
                f"{category(target, target.categories[s.label])}: "
                if s.label != self.positive and s.label is not None
                else ""
            )
            figures = [
                (f"{shown(s.low)} to {shown(s.high)}", s.low),
                *((shown(rate), rate) for rate in held_out[place : place + 1]),
                (f"{s.lift:.2f}", s.lift),
                (percent(s.capture), s.capture),
            ]
            known = ["" if math.isnan(value) else text for text, value in figures]
            cells.append([f"{s.rows:,.0f}", percent(s.share), shown(s.rate), *known, whose + s.text(most and 4)])
        some = f"The top {len(cells) - 1} of {len(found)} segments" if len(found) >= len(cells) else "Segments"
        if leading and leading[-1][0] >= len(leading):
            some += f", among those of {_FEWEST_TO_LEAD} rows or more,"
        lines = [
            f"{some} by {subject}, on {self.measured_on}:",
            *aligned(cells, [name == "segment" for name in cells[0]]),
        ]
        return "\n".join(map(printable, lines))


def segments(
    model: Ensemble,
    positive: object = None,
    counted: Mapping[Node, Node] | None = None,
    measured_on: str = "training rows",
) -> Segments:
    """`counted` has, for each leaf, the leaf that other rows make. Weight beyond the classes' is that of new labels."""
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
        low, high = _student(leaf) if label is None else _wilson(rate, leaf.rows)
        low = max(low, 0.0) if model.parameters.get("criterion") == "poisson" else low
        figures = (
            leaf.rows,
            leaf.rows / rows,
            rate,
            low,
            high,
            rate * weight / whole,
            min(captured[label] / whole, 1.0),
        )
        listed.append(Segment(number, conditions, label, *figures))
    return Segments(model, listed, place, measured_on)


def segments_of_source(model: Ensemble, source: object, positive: object, options: RowOptions) -> Segments:
    """Their conditions read the columns in the types that the source has."""
    with open_labelled(model, source, options) as labelled:
        pairs = zip(labelled.model.features, model.features, strict=True)
        features = tuple(read.with_base(replace(read.base, name=own.base.name)) for read, own in pairs)
        return segments(replace(model, features=features), positive, labelled.recounted(), "given rows")


def _total(leaf: Node, label: int | None) -> float:
    return leaf.weight * leaf.mean if label is None else leaf.counts[label]


def _wilson(rate: float, rows: float) -> Sequence[float]:
    if not rows:
        return math.nan, math.nan
    pull = Z_95**2 / rows
    centre, reach = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return min(max((centre - reach) / (1 + pull), 0.0), rate), max(min((centre + reach) / (1 + pull), 1.0), rate)


def _student(leaf: Node) -> Sequence[float]:
    if (freedom := leaf.rows - 1) < 1:
        return math.nan, math.nan
    # Fisher's expansion of the quantile of Student's t, which is too far off below 3 degrees of freedom.
    t = Z_95 + (Z_95**3 + Z_95) / (4 * freedom) + (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / (96 * freedom**2)
    reach = {1: 12.706, 2: 4.303}.get(int(freedom), t) * math.sqrt(leaf.variance / freedom)
    return leaf.mean - reach, leaf.mean + reach
