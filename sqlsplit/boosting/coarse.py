"""A round searches a few wide bins, whose edges move from round to round.

So each search is cheap and hard to fool, and the trees together still use every fine bin.
"""

import math
import random
from dataclasses import dataclass

from sqlsplit.growth.binning.codings import Coding

_BITS = 16
_ONE = 1 << _BITS


@dataclass(frozen=True)
class Coarse(Coding):
    """Codes for runs of a feature's fine codes. Its thresholds are fine codes."""

    feature: int = 0
    slope: int = _ONE
    lead: int = 0
    """A code is `slope` times the fine one, plus this, over `_ONE`."""

    def sql(self, value: str) -> str:
        fine = f"x{self.feature}"
        return fine if self.slope == _ONE else f"(CAST({fine} AS BIGINT) * {self.slope} + {self.lead}) >> {_BITS}"

    def threshold(self, cut: float, following: float) -> float:
        return (int(cut + following + 1) * _ONE // 2 - self.lead - 1) // self.slope

    def code(self, threshold: float) -> int:
        return self.size if math.isinf(threshold) else (int(threshold) * self.slope + self.lead) >> _BITS


def coarsened(feature: int, fine: Coding, most: int, chance: random.Random) -> Coarse:
    """At most `most` bins."""
    if fine.size <= most:
        return Coarse(fine.size, has_missing=fine.has_missing, feature=feature)
    slope = _ONE * (most - 1) // (fine.size - 1)
    lead = _ONE - slope + chance.randrange(_ONE)  # The first fine code lands anywhere in the first bin.
    return Coarse(most, has_missing=fine.has_missing, feature=feature, slope=slope, lead=lead)
