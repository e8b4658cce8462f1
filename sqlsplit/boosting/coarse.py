"""A round searches a few wide bins, whose edges move from round to round.

So each search is cheap and hard to fool, and the trees together still use every fine bin.
"""

import math
import random
from dataclasses import dataclass

from sqlsplit.growth.binning.codings import Coding


@dataclass(frozen=True)
class Coarse(Coding):
    """Codes for runs of fine codes. Its thresholds are fine codes."""

    feature: int = 0
    bits: int = 0
    """A run has 2 to this power of them."""
    lead: int = 0
    """What is added to a fine code, so that the first run has the code 1."""

    def sql(self, value: str) -> str:
        return f"(x{self.feature} + {self.lead}) >> {self.bits}" if self.bits else f"x{self.feature}"

    def threshold(self, cut: float, following: float) -> float:
        return (int(cut + following + 1) << self.bits) // 2 - self.lead - 1

    def code(self, threshold: float) -> int:
        return self.size if math.isinf(threshold) else (int(threshold) + self.lead) >> self.bits


def coarsened(feature: int, fine: Coding, most: int, chance: random.Random) -> Coarse:
    """At most `most` bins."""
    bits = 0 if fine.size <= most else math.ceil(math.log2((fine.size - 1) / (most - 1)))
    run = 2**bits
    size = (fine.size + 2 * run - 2) >> bits
    return Coarse(size, has_missing=fine.has_missing, feature=feature, bits=bits, lead=run - 1 + chance.randrange(run))
