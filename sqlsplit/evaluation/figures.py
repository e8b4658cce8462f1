"""The single numbers that judge a set of predictions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from sqlsplit import checks

FOR_CLASSES = {
    **dict.fromkeys(["accuracy", "balanced_accuracy", "auc", "kappa", "f1"], 1),
    **dict.fromkeys(["error", "log_loss", "brier"], -1),
}
FOR_NUMBERS = {"rmse": -1, "mae": -1, "r2": 1, "deviance": -1}
METRICS = FOR_CLASSES | FOR_NUMBERS
"""The figures that models can be compared by, with 1 where higher is better."""


def chosen_metric(given: str | None, *, is_regression: bool, has_exposure: bool) -> str:
    """By default the squared error of the probabilities or numbers, and for rates the deviance."""
    checks.one_of("metric", given, (*(FOR_NUMBERS if is_regression else FOR_CLASSES), None))
    return given or ("deviance" if has_exposure else "rmse" if is_regression else "brier")


@dataclass(repr=False, eq=False)
class Figures:
    """The figures for classes are NaN for a numeric target, and those for numbers are NaN for classes."""

    rows: float
    matrix: list[list[float]] = field(default_factory=list)
    """Weight by actual, then predicted class. Labels that the model does not know come last."""
    focus: int | None = None
    """The class that counts as positive, if one does."""
    log_loss: float = math.nan
    brier: float = math.nan
    areas: dict[int, tuple[float, ...]] = field(default_factory=dict)
    """For each class that is ranked against the rest: its AUC, average precision and KS."""
    mean: float = math.nan
    """Of the numeric target in these rows."""
    baseline_rmse: float = math.nan
    """The RMSE of always predicting that mean."""
    rmse: float = math.nan
    mae: float = math.nan
    deviance: float = math.nan
    """The mean Poisson deviance for a model grown by that criterion, and otherwise the mean squared error."""
    is_poisson: bool = False

    @property
    def is_regression(self) -> bool:
        return not self.matrix

    @property
    def r2(self) -> float:
        """The share of the variance that the predictions explain. NaN where the target does not vary."""
        return 1 - (self.rmse / (self.baseline_rmse or math.nan)) ** 2

    @property
    def accuracy(self) -> float:
        return sum(row[label] for label, row in enumerate(self.matrix)) / self._weight

    @property
    def error(self) -> float:
        """The share of wrong classes, or for numbers the RMSE."""
        return self.rmse if self.is_regression else 1 - self.accuracy

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always predicting the class that is commonest in these rows."""
        return max(self._actual, default=0) / self._weight

    @property
    def balanced_accuracy(self) -> float:
        return _mean(recall for _, recall, _, support in self.by_class() if support)

    @property
    def kappa(self) -> float:
        by_chance = sum(a * p for a, p in zip(self._actual, self._predicted, strict=True)) / self._weight**2
        return (self.accuracy - by_chance) / (1 - by_chance) if by_chance < 1 - 1e-12 else math.nan

    @property
    def precision(self) -> float:
        """The positive class's, or else the mean over the classes. The same goes for the figures below."""
        return self._of_focus(0)

    @property
    def recall(self) -> float:
        return self._of_focus(1)

    @property
    def f1(self) -> float:
        return self._of_focus(2)

    @property
    def auc(self) -> float:
        """NaN where undefined. A class without rows of both kinds is left out of the mean."""
        return _mean(auc for auc, _, _ in self.areas.values())

    @property
    def average_precision(self) -> float:
        return _mean(area for _, area, _ in self.areas.values())

    @property
    def ks(self) -> float:
        return _mean(ks for _, _, ks in self.areas.values())

    def summary(self) -> dict[str, float]:
        if self.is_regression:
            return {name: getattr(self, name) for name in ["rows", "baseline_rmse", *FOR_NUMBERS]}
        names = "rows accuracy baseline_accuracy balanced_accuracy auc average_precision precision recall f1"
        return {name: getattr(self, name) for name in [*names.split(), "log_loss", "brier", "kappa", "ks"]}

    def by_class(self) -> list[tuple[float, float, float, float]]:
        """Each class's precision, recall, F1 and weight. A ratio with nothing to divide by is 0."""
        found = []
        for label, (actual, predicted) in enumerate(zip(self._actual, self._predicted, strict=True)):
            hits = self.matrix[label][label]
            found.append((hits / (predicted or 1), hits / (actual or 1), 2 * hits / (actual + predicted or 1), actual))
        return found

    def _of_focus(self, place: int) -> float:
        by_class = self.by_class()
        if self.focus is not None:
            return by_class[self.focus][place]
        present = zip(by_class, self._actual, self._predicted, strict=True)
        return _mean(own[place] for own, actual, predicted in present if actual or predicted)

    @property
    def _weight(self) -> float:
        return sum(self._actual) or math.nan

    @property
    def _actual(self) -> list[float]:
        return [sum(row) for row in self.matrix]

    @property
    def _predicted(self) -> list[float]:
        return [sum(column) for column in zip(*self.matrix, strict=True)]


def _mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return fmean(defined) if defined else math.nan
