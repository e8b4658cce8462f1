"""What boosting minimises, as SQL on a row's `label` and on what its scores predict, `fit0`, `fit1`, ...

A numeric label is scaled to about 1, so that one set of constants suits every table.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from sqlsplit.criteria.criterion import Criterion
from sqlsplit.criteria.formula import names, total
from sqlsplit.criteria.numbers import Numbers, Poisson
from sqlsplit.model.ensemble import Link
from sqlsplit.model.tree import Node
from sqlsplit.sql import bisect_case, commas, double

_FARTHEST = 30  # Beyond this score a probability is 0 or 1 to 13 digits, and PostgreSQL fails where exp() underflows.


@dataclass(frozen=True)
class Loss(ABC):
    base: tuple[float, ...]
    """The model's scores before the first tree."""
    scale: float = 1.0
    """What 1 in a row's score stands for in the model's."""
    noise: float = 1.0
    """How many times the usual weight a leaf needs before its value can be trusted."""

    link: ClassVar[Link]
    longest_step: ClassVar[float]
    """Where the hessian is near zero, Newton's step would overshoot without a limit."""

    @property
    def scores(self) -> range:
        return range(len(self.base))

    @property
    def start(self) -> Sequence[float]:
        """A row's scores before the first tree."""
        return self.base

    @property
    def label(self) -> str:
        """From the working table's columns."""
        return "stratum"

    @abstractmethod
    def fits(self) -> list[dict[str, str]]:
        """Layers of columns that lead from `score0`, `score1`, ... to the fits."""

    def residual(self, score: str, fit: str) -> str:
        """For the score of this number, and its fit."""
        return f"(label - {fit})"

    @abstractmethod
    def hessian(self, fit: str) -> str: ...

    @property
    @abstractmethod
    def of_row(self) -> str:
        """The loss itself."""

    @property
    @abstractmethod
    def surprise(self) -> str:
        """How far the label is from the base. Its mean is at most 1."""

    def without_weights(self, class_weights: Sequence[float]) -> tuple[float, ...]:
        """The base that restores the true probabilities, so that class weights move only the prediction."""
        logs = [math.log(weight) for weight in class_weights] or [0.0] * len(self.base)
        shifts = logs if len(logs) == len(self.base) else [logs[1] - logs[0]]
        return tuple(base - shift for base, shift in zip(self.base, shifts, strict=True))

    def fit(self, score: str) -> str:
        """The fit of the score whose number is in a column."""
        return bisect_case(score, [str(each) for each in self.scores], [f"fit{each}" for each in self.scores])


@dataclass(frozen=True)
class SquaredError(Loss):
    link = "identity"
    longest_step = math.inf

    @property
    def start(self) -> Sequence[float]:
        return [0.0]

    @property
    def label(self) -> str:
        return f"(label - {double(self.base[0])}) / {double(self.scale)}"

    def fits(self) -> list[dict[str, str]]:
        return [{"fit0": "score0"}]

    def hessian(self, fit: str) -> str:
        return "1e0"

    @property
    def of_row(self) -> str:
        return "(label - fit0) * (label - fit0)"

    @property
    def surprise(self) -> str:
        return "abs(label)"


@dataclass(frozen=True)
class PoissonDeviance(Loss):
    link = "log"
    longest_step = 2.0

    @property
    def start(self) -> Sequence[float]:
        return [0.0]

    @property
    def label(self) -> str:
        return f"label / {double(math.exp(self.base[0]))}"

    def fits(self) -> list[dict[str, str]]:
        return [{"fit0": _exp("score0")}]

    def hessian(self, fit: str) -> str:
        return fit

    @property
    def of_row(self) -> str:
        return "fit0 - label + label * ln(greatest(label, 1e-30) / fit0)"

    @property
    def surprise(self) -> str:
        return "label"


@dataclass(frozen=True)
class Logistic(Loss):
    link = "logit"
    longest_step = 4.0

    def fits(self) -> list[dict[str, str]]:
        return [{"fit0": f"1 / (1 + {_exp('-score0')})"}]

    def hessian(self, fit: str) -> str:
        return f"({fit} * (1 - {fit}))"

    @property
    def of_row(self) -> str:
        return "-ln(CASE WHEN label = 1 THEN fit0 ELSE 1 - fit0 END)"

    @property
    def surprise(self) -> str:
        return _rarity([0.0, *self.base])


@dataclass(frozen=True)
class Softmax(Loss):
    link = "softmax"
    longest_step = 4.0

    def fits(self) -> list[dict[str, str]]:
        return [
            {"top": f"greatest(score0, {commas(names('score', len(self.base)))})"},
            {f"odds{score}": _exp(f"score{score} - top") for score in self.scores},
            {"all_odds": str(total(names("odds", len(self.base))))},
            {f"fit{score}": f"odds{score} / all_odds" for score in self.scores},
        ]

    def residual(self, score: str, fit: str) -> str:
        return f"(CAST(label = {score} AS INT) - {fit})"

    def hessian(self, fit: str) -> str:
        """All the classes move at once, and K scores have only K - 1 degrees of freedom."""
        return f"({fit} * (1 - {fit}) * {double(len(self.base) / max(len(self.base) - 1, 1))} + 1e-12)"

    @property
    def of_row(self) -> str:
        return f"-ln({self.fit('label')})"

    @property
    def surprise(self) -> str:
        return _rarity(self.base)


def loss_for(criterion: Criterion, parts: Sequence[Node]) -> Loss:
    """The loss that starts from the best constant. `parts` are sets of training rows, as leaves of the criterion."""
    if not isinstance(criterion, Numbers):
        # A class may have all its rows among those that are held out.
        counts = [sum(each) or 0.5 for each in zip(*(part.counts for part in parts), strict=True)]
        logs = tuple(math.log(count / sum(counts)) for count in counts)
        return Logistic((logs[1] - logs[0],)) if len(logs) == 2 else Softmax(logs)
    weights = [part.weight for part in parts]
    mean, variance = fmean([part.mean for part in parts], weights), fmean([part.variance for part in parts], weights)
    if isinstance(criterion, Poisson):
        mean = mean or criterion.scale.typical
        return PoissonDeviance((math.log(mean),), noise=4 * max(variance / mean**2, 0.01))
    return SquaredError((mean,), scale=math.sqrt(variance) or criterion.scale.typical, noise=4.0)


def _rarity(logs: Sequence[float]) -> str:
    """It adds up to the same in every class."""
    mean = fmean(map(math.exp, logs))
    return bisect_case(
        "label", [str(label) for label in range(len(logs))], [double(mean / math.exp(log)) for log in logs]
    )


def _exp(score: str) -> str:
    return f"exp(least(greatest({score}, -{_FARTHEST}), {_FARTHEST}))"
