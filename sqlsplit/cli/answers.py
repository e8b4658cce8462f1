"""What `fit` leads with: a single tree's best segments, or the columns that drive any other model."""

import math
import shlex
from collections.abc import Sequence

from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.segments import Segments, segments
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.views.console import aligned, console_text
from sqlsplit.views.importance import importances
from sqlsplit.views.wording import class_name, per_unit, percent, value_text

_SHOWN = 5
_FEWEST_ROWS = 10
_MOST_CATEGORIES = 4


def answer(model: Ensemble, quality: Evaluation | None) -> str:
    if model.kind != "tree":
        lines = [f"{percent(share):>6}  {name}" for name, share in importances(model)[:_SHOWN] if share]
        title = f"Drivers of {model.target.name}, by their share of what the model learned:"
        return console_text([title, *lines]) if lines else ""
    if not model.splits:
        return ""
    found = segments(model)
    return segments_text(found, _SHOWN, found.held_out_rates(quality)) + _positive_hint(model)


def _positive_hint(model: Ensemble) -> str:
    """The default positive class is the last in the alphabet, and "good" comes after "bad"."""
    by_default = model.positive is None and len(model.labels) == 2 and model.target.family == "text"
    if not by_default or model.shares(model.trees[0])[1] <= 0.5:
        return ""
    return console_text(["", f"To look for the rarer class, pass --positive {shlex.quote(model.labels[0])}."])


def segments_text(found: Segments, most: int | None = None, held_out: Sequence[float] = ()) -> str:
    """A table of the `most` best. The conditions come last, as they differ most in length."""
    model, reached = found.model, [segment for segment in found.listed if segment.rows]
    # The very best are often a handful of rows, which is no answer. They are passed over if others can lead.
    large = [place for place, segment in enumerate(reached) if segment.rows >= _FEWEST_ROWS]
    places = large[:most] if most and len(large) >= most else range(len(reached))[:most]

    names = ["rows", "share", "mean" if model.is_regression else "rate", "95% interval"]
    cells = [[*names, *["held out"] * bool(held_out), "lift", "capture", "segment"]]
    for place in places:
        each = reached[place]
        figures = [
            (each.low, f"{value_text(model, each.low)} to {value_text(model, each.high)}"),
            *((rate, value_text(model, rate)) for rate in held_out[place : place + 1]),
            (each.lift, f"{each.lift:.2f}"),
            (each.capture, percent(each.capture)),
        ]
        known = ["" if math.isnan(value) else text for value, text in figures]
        whose = "" if each.label in (None, found.positive) else f"{class_name(model, each.label or 0)}: "
        words = whose + each.text(most and _MOST_CATEGORIES)
        cells.append([f"{each.rows:,.0f}", percent(each.share), value_text(model, each.rate), *known, words])

    title = f"The top {len(places)} of {len(reached)} segments" if len(places) < len(reached) else "Segments"
    if places[-1] >= len(places):
        title += f", among those of {_FEWEST_ROWS} rows or more,"
    table = aligned(cells, [name == "segment" for name in cells[0]])
    return console_text([f"{title} by {_measure(found)}, on {found.measured_on}:", *table])


def _measure(found: Segments) -> str:
    model = found.model
    if model.is_regression:
        return f"mean {model.target.name}{per_unit(model)}"
    if found.positive is None:
        return f"rate of the {model.target.name} that each predicts"
    return f"rate of {model.target.name} = {class_name(model, found.positive)}"
