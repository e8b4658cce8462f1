"""The shape of the working table, and of the sums that are taken over it.

A row holds its `node`, its `label`, its codes packed into words `p0`, `p1`, ..., and any raw values `x<i>`.
Weights are whole numbers kept in doubles: below 2^53 they add and subtract exactly, in any order.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlsplit.counts.codings import Coding
from sqlsplit.criteria.formula import Formula, Number, names, total
from sqlsplit.sql import bisect_case

_WORD_BITS = 63
_NARROW = 128  # Codes below this may share a tally.
_BANK = 4  # Words to a bank.

PAIRING = 2**26
"""One double holds two whole numbers below this, and adds them as exactly as it would each."""

LOCATION = {"feature": "INT", "raw": "BOOLEAN", "bank": "INT", "shift": "BIGINT"} | {
    f"mask{place}": "BIGINT" for place in range(_BANK)
}
"""The columns that tell a query where in a row to find a feature."""

Sums = tuple[float, ...]
"""A weight for each class, and then the size if that is not their total."""


@dataclass(frozen=True)
class Slot:
    """Where a feature's code sits in a row."""

    word: int = 0
    shift: int = 0
    bits: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1


@dataclass(frozen=True)
class Layout:
    codings: tuple[Coding, ...]
    ordered: tuple[bool, ...]
    has_missing: tuple[bool, ...]
    classes: int
    has_weight: bool
    """Whether rows have a `weight`. Otherwise each weighs 1."""
    has_size: bool
    """Whether rows have a `size` too, because their weight is not what minimum sizes count."""
    row_size: float
    """The size of one whole row."""
    pairable: bool
    """Whether every sum is below `PAIRING`."""
    dropped: int = 0
    """The low bits to ignore in the codes of refinable features. Each halves their bins."""

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Each code takes the first word with room. Of the narrow ones, the least sit beside the greatest."""
        by_size = sorted(range(len(self.codings)), key=lambda index: -self.codings[index].size)
        wide = [index for index in by_size if self.codings[index].size >= _NARROW]
        narrow = [index for index in by_size if 0 < self.codings[index].size < _NARROW]
        paired = [index for pair in zip(narrow, reversed(narrow), strict=True) for index in pair]
        slots, filled = {}, [0] * len(self.codings)
        for index in dict.fromkeys(wide + paired + by_size):
            coding = self.codings[index]
            bits, dropped = coding.size.bit_length(), min(self.dropped, coding.droppable)
            word = next(word for word, taken in enumerate(filled) if taken + bits <= _WORD_BITS)
            slots[index] = Slot(word, filled[word] + dropped, bits - dropped)
            filled[word] += bits
        return tuple(slots[index] for index in range(len(slots)))

    @property
    def words(self) -> list[str]:
        return [f"p{word}" for word in range(max(slot.word for slot in self.slots) + 1)]

    @property
    def coded(self) -> list[int]:
        return [index for index, coding in enumerate(self.codings) if coding.size]

    @property
    def raws(self) -> list[int]:
        return [index for index, coding in enumerate(self.codings) if coding.raw]

    @property
    def amounts(self) -> list[str]:
        return ["weight"] * self.has_weight + ["size"] * self.has_size

    @property
    def payload(self) -> list[str]:
        """The columns that never change as a row moves down a tree."""
        return ["label", *self.words, *(f"x{index}" for index in self.raws)]

    @property
    def row_bytes(self) -> int:
        """At most."""
        return 8 * (1 + len(self.amounts) + len(self.payload))

    @property
    def refinable(self) -> list[int]:
        """The features that have both bins and raw values."""
        return [index for index in self.raws if self.codings[index].bins]

    def features(self, *, ordered: bool) -> list[int]:
        return [index for index, flag in enumerate(self.ordered) if flag == ordered]

    def sums(self, prefix: str) -> list[Formula]:
        """The columns that hold one set of `Sums`."""
        return names(prefix, self.classes + self.has_size)

    def weight(self, sums: Sequence[Number]) -> Number:
        return total(sums[: self.classes])

    def size(self, sums: Sequence[Number]) -> Number:
        return sums[-1] if self.has_size else total(sums)

    def code_sql(self, features: Iterable[int] = (), suffix: str = "") -> str:
        """A row's code for the feature that the `LOCATION` columns describe, whose names may have a suffix.

        Given the possible features, it reads only their words. Masking several is quicker than choosing by CASE.
        """
        banks = defaultdict(list)
        for word in sorted({self.slots[index].word for index in features} or range(len(self.words))):
            banks[str(word // _BANK)].append(f"(p{word} & mask{word % _BANK}{suffix})")
        masked = [" | ".join(words) for words in banks.values()]
        return f"(({bisect_case(f'bank{suffix}', list(banks), masked)}) >> shift{suffix})"

    def raw_sql(self, features: Sequence[int]) -> str:
        """A row's raw value for whichever of these features is in the column `feature`."""
        values = [f"CAST(x{index} AS DOUBLE)" for index in features]
        return bisect_case("feature", [str(index) for index in features], values)

    @cached_property
    def locations(self) -> list[tuple[int, ...]]:
        """Each feature's values for the `LOCATION` columns."""
        found = []
        for feature, slot in enumerate(self.slots):
            masks = [slot.mask << slot.shift if place == slot.word % _BANK else 0 for place in range(_BANK)]
            found.append((feature, self.codings[feature].raw, slot.word // _BANK, slot.shift, *masks))
        return found
