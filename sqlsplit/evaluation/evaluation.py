"""The judgement of a model on some rows."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sqlsplit.backends import Row
from sqlsplit.evaluation.figures import FOR_CLASSES, FOR_NUMBERS, Figures
from sqlsplit.views.console import aligned, console_text
from sqlsplit.views.tables import frame
from sqlsplit.views.wording import amount, figure

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_CLASSES = 12


@dataclass(repr=False, eq=False, kw_only=True)
class Evaluation(Figures):
    """With two classes, curves are of the `positive` one. With more, each class has its own against the rest."""

    target: str
    classes: list[Any]
    method: str
    """Which rows were judged, in words."""
    cutoff: float | None
    points: Mapping[str, Sequence[Row]]
    """The rows that the queries in `curves` or `residuals` returned, from which the tables below are made."""
    by_fold: Mapping[Any, Figures] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    """The columns that served as `weight`, `frequency` and `exposure`."""
    holds_for: str = ""
    """Where rows were held out by a group or a time: the rows that the figures hold for, in words."""
    ordinary: Evaluation | None = None
    """Where sqlsplit found that group or time itself: the figures from rows held out at random, ignoring it."""

    @property
    def positive(self) -> Any:
        return None if self.focus is None else self.classes[self.focus]

    @property
    def confusion(self) -> pd.DataFrame:
        whole = all(weight.is_integer() for row in self.matrix for weight in row)
        table = frame(self.matrix, self.classes).astype(int if whole else float).set_axis(self.classes)
        return table.rename_axis(index="actual", columns="predicted")

    @property
    def per_class(self) -> pd.DataFrame:
        # Of two classes, each has the other's AUC.
        shared = self.auc if len(self.classes) == 2 else math.nan
        records = [(self.classes[c], *own, self.areas.get(c, [shared])[0]) for c, own in enumerate(self.by_class())]
        return frame(records, ["class", "precision", "recall", "f1", "support", "auc"])

    @property
    def roc(self) -> pd.DataFrame:
        starts = [(label, math.inf, 0.0, 0.0) for label in self.areas]
        points = sorted([*starts, *(point[:4] for point in self.points.get("curve", []))], key=lambda point: point[0])
        return self._by_class(points, ["threshold", "fpr", "tpr"])

    @property
    def precision_recall(self) -> pd.DataFrame:
        points = [
            (label, threshold, tpr, precision) for label, threshold, _, tpr, precision in self.points.get("curve", [])
        ]
        return self._by_class(points, ["threshold", "recall", "precision"])

    @property
    def cutoffs(self) -> pd.DataFrame:
        """For each probability as the `cutoff`: the `rows` that reach it, and how many of the positives they are."""
        records = []
        for label, cutoff, fpr, recall, precision in self.points.get("curve", []):
            positives = sum(self.matrix[label])
            rows = round((recall or 0) * positives + (fpr or 0) * (self.rows - positives), 6)
            lift = precision * self.rows / (positives or math.nan)
            records.append((label, cutoff, rows, rows / self.rows, precision, recall, lift))
        table = self._by_class(records, ["cutoff", "rows", "share", "precision", "recall", "lift"])
        return table if self.focus is None else table.drop(columns="class")

    @property
    def calibration(self) -> pd.DataFrame:
        """For each band of predictions `upto` a limit: what was `predicted` on average, and `observed`.

        The bands are tenths of probability, or for numbers tenths of the rows.
        """
        columns = ["upto", "rows", "predicted", "observed"]
        if self.is_regression:
            ranking, records = self.points["ranking"], []
            for start, end in reversed([(tenth / 10, (tenth + 1) / 10) for tenth in range(10)]):
                upto = next(point[1] for point in ranking if point[0] > start + 1e-12)
                predicted = self.mean + _slope([(point[0], point[2]) for point in ranking], start, end)
                records.append((upto, self.rows / 10, predicted, self.observed(start, end)))
            return frame(records, columns)
        return self._by_class(self.points["calibration"], columns)

    @property
    def lift(self) -> pd.DataFrame:
        """The rows in tenths, from the highest prediction down."""
        if self.is_regression:
            tenths = [(n, self.rows / 10, self.observed((n - 1) / 10, n / 10)) for n in range(1, 11)]
            table = frame(tenths, ["decile", "rows", "mean"])
            lift = table["mean"] / (self.mean or math.nan)
            return table.assign(lift=lift, captured=lift.cumsum() / 10, cumulative_lift=lift.cumsum() / table["decile"])
        records, caught = [], 0.0
        for label, decile, rows, positives in self.points["lift"]:
            caught = positives + caught * (decile > 1)
            whole = sum(self.matrix[label]) or math.nan
            gains = 10 * positives / whole, caught / whole, 10 * caught / whole / decile
            records.append((label, decile, rows, positives, positives / rows, *gains))
        return self._by_class(records, ["decile", "rows", "positives", "rate", "lift", "captured", "cumulative_lift"])

    @property
    def folds(self) -> pd.DataFrame:
        """Each fold's own figures, after cross-validation."""
        metrics = FOR_NUMBERS if self.is_regression else FOR_CLASSES
        records = [(name, own.rows, *(getattr(own, m) for m in metrics)) for name, own in self.by_fold.items()]
        return frame(records, ["fold", "rows", *metrics])

    @property
    def _headline(self) -> str:
        if self.is_regression:
            return f"r2 {self.r2:.4f}, rmse {figure(self.rmse)}"
        return f"accuracy {self.accuracy:.4f}, auc {self.auc:.4f}"

    def observed(self, start: float, end: float) -> float:
        """The positive class's rate, or the mean, of the rows between two shares of the ranking. 0 is its top."""
        if self.is_regression:
            return self.mean + _slope([(point[0], point[3]) for point in self.points["ranking"]], start, end)
        if self.focus is None:
            return math.nan
        rate = sum(self.matrix[self.focus]) / self.rows
        reached = [((tpr or 0) * rate, (fpr or 0) * (1 - rate)) for _, _, fpr, tpr, _ in self.points["curve"]]
        return _slope([(0, 0), *((hits + misses, hits) for hits, misses in reached)], start, end)

    def __repr__(self) -> str:
        lines = [f"Quality on {amount(self.rows, 'row')} ({self.method})"]
        lines += self._number_lines() if self.is_regression else self._class_lines()
        if self.ordinary:
            lines += ["", f"These figures hold for {self.holds_for}."]
            lines += [f"For rows like those seen: {self.ordinary._headline} ({self.ordinary.method})."]
        return console_text(lines)

    def _number_lines(self) -> list[str]:
        r2 = "undefined: the target does not vary" if math.isnan(self.r2) else f"{self.r2:.4f}"
        return [
            f"r2         {r2}  (the share of the variance that is explained)",
            f"rmse       {figure(self.rmse)}  (always the mean: {figure(self.baseline_rmse)})",
            f"mae        {figure(self.mae)}  (the average miss)",
            *[f"deviance   {figure(self.deviance)}  (Poisson)"] * self.is_poisson,
        ]

    def _class_lines(self) -> list[str]:
        focus = "each class against the rest, averaged" if self.focus is None else f"positive class {self.positive}"
        focus += "" if self.cutoff is None else f", from a probability of {self.cutoff:g}"
        auc = "undefined: the rows have only one class" if math.isnan(self.auc) else f"{self.auc:.4f}"
        lines = [
            f"accuracy   {self.accuracy:.4f}  (always the commonest class: {self.baseline_accuracy:.4f})",
            f"auc        {auc}  ({focus})",
            f"precision  {self.precision:.4f}  recall {self.recall:.4f}  f1 {self.f1:.4f}",
            f"log_loss   {self.log_loss:.4f}  brier  {self.brier:.4f}  kappa {self.kappa:.4f}",
        ]
        if len(self.classes) <= _SHOWN_CLASSES:
            rows = [
                [str(label), *(f"{weight:,.0f}" for weight in row)]
                for label, row in zip(self.classes, self.matrix, strict=True)
            ]
            lines += ["", *aligned([["actual \\ predicted", *map(str, self.classes)], *rows])]
        if len(self.classes) == 2 and self.auc > 0.5 and not any(row[self.focus or 0] for row in self.matrix):
            lines += [
                "",
                f"The model predicts {self.positive} for none of these rows. Set a lower cutoff to find some.",
            ]
        return lines

    def _by_class(self, records: Sequence[Row], columns: list[str]) -> pd.DataFrame:
        table = frame(([self.classes[label], *rest] for label, *rest in records), ["class", *columns])
        return table.astype({name: float for name in columns if name != "decile"})


def _slope(points: Sequence[tuple[float, float]], start: float, end: float) -> float:
    """The mean slope of a running total between two shares of the rows, which is the mean of the rows between them.

    The line is straight from point to point, which shares tied rows out evenly.
    """

    def height(x: float) -> float:
        place = bisect_left(points, (x,), 1, len(points) - 1)
        (x0, y0), (x1, y1) = points[place - 1 : place + 1]
        return y0 + (y1 - y0) * (x - x0) / (x1 - x0) if x1 > x0 else y1

    return (height(end) - height(start)) / (end - start)
