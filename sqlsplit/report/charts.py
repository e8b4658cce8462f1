"""Charts as inline SVG. Names and labels stay in the page around them, so no user's text is ever typeset."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.residuals import BINS_PER_RMSE
from sqlsplit.report.palette import colour

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")

_INK, _GREY, _ACCENT = "#1d2733", "#8a94a1", "#2f6db3"
_STYLE = {
    "svg.fonttype": "none",  # Text stays text, in the page's own font.
    "svg.hashsalt": "sqlsplit",  # The same chart gives the same bytes.
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "grid.color": "#e9edf2",
    "legend.frameon": False,
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], "#566170"),
}


def _chart(width: float, height: float) -> Callable[[Callable[Concatenate[Axes, P], None]], Callable[P, Markup]]:
    """Turns a function that draws on axes into one that returns SVG, whatever the user's matplotlib settings."""

    def decorate(plot: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
        @wraps(plot)
        def as_svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
            file = io.StringIO()
            with matplotlib.style.context(["default", _STYLE]):
                figure = Figure(figsize=(width, height), layout="constrained")
                plot(figure.subplots(), *args, **kwargs)
                figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
            # The prologue has no place in HTML, and the style sheet would apply to a whole notebook.
            return Markup(re.sub(r"\A.*?(?=<svg)|<style.*?</style>", "", file.getvalue(), flags=re.DOTALL))

        return as_svg

    return decorate


@_chart(3.5, 3.2)
def roc(axes: Axes, quality: Evaluation, places: Sequence[int]) -> None:
    _unit_square(axes, "False positive rate", "True positive rate")
    points = quality.roc
    for place in places:
        own = points[points["class"] == quality.classes[place]]
        axes.plot(own["fpr"], own["tpr"], color=colour(place), linewidth=2 if len(places) == 1 else 1.2)


@_chart(3.5, 3.2)
def calibration(axes: Axes, quality: Evaluation) -> None:
    """Many classes are pooled, as each alone has too few rows in most bands."""
    _unit_square(axes, "Predicted probability", "Observed share")
    bands = quality.calibration
    rows = bands.groupby("upto")["rows"].sum()
    predicted, observed = (
        (bands[name] * bands["rows"]).groupby(bands["upto"]).sum() / rows for name in ("predicted", "observed")
    )
    ink = _ACCENT if quality.focus is None else colour(quality.focus)
    axes.scatter(predicted, observed, s=4 + 130 * (rows / rows.max()) ** 0.5, color=ink, zorder=3, clip_on=False)


@_chart(3.9, 3.2)
def actual_against_predicted(axes: Axes, quality: Evaluation) -> None:
    tenths = quality.calibration
    axes.axline((quality.mean, quality.mean), slope=1, color=_GREY, linewidth=0.8, linestyle="--")
    axes.scatter(tenths["predicted"], tenths["observed"], color=_ACCENT, zorder=3)
    axes.set(xlabel="Predicted", ylabel="Actual")
    _plain_numbers(axes.xaxis, axes.yaxis)


@_chart(3.9, 3.2)
def residuals(axes: Axes, quality: Evaluation) -> None:
    middles, shares = zip(*quality.points["residuals"], strict=True)
    axes.bar(middles, shares, width=0.9 * (quality.rmse / BINS_PER_RMSE or 1), color=_ACCENT, zorder=3)
    axes.set(xlabel="Actual less predicted", ylabel="Share of the rows")
    axes.yaxis.set_major_formatter(_percent)
    _plain_numbers(axes.xaxis)


@_chart(4.9, 3.1)
def overfitting(axes: Axes, curve: pd.DataFrame, size: float, quality: Evaluation) -> None:
    """The model is marked at its `size` and held-out error."""
    leaves, held_out, spread = curve["n_leaves"], curve["test_error"], curve["standard_error"]
    axes.plot(leaves, curve["train_error"], ".--", color=_GREY, label="Training rows")
    axes.plot(leaves, held_out, ".-", color=_ACCENT, linewidth=2, label="Held-out rows")
    axes.fill_between(leaves, held_out - spread, held_out + spread, color=_ACCENT, alpha=0.15, linewidth=0)
    axes.axvline(size, color=_INK, linewidth=0.8, linestyle=":")
    axes.plot([size], [quality.error], "D", color=_INK, markeredgecolor="white", markersize=8, label="This model")
    axes.set(xscale="log", xlabel="Leaves", ylabel="RMSE" if quality.is_regression else "Error")
    axes.set_ylim(bottom=max(0, axes.get_ylim()[0]))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter("{x:,.12g}" if quality.is_regression else _percent)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


def _percent(share: float, _: object) -> str:
    return f"{100 * share:g}%"


def _plain_numbers(*scales: Axis) -> None:
    for scale in scales:
        scale.set_major_locator(MaxNLocator(4))
        scale.set_major_formatter("{x:,.12g}")


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
