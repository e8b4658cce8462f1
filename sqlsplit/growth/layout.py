"""The working table, which has a row for each training row.

A row holds its `node`, its `stratum`, its codes packed into the words `word0`, `word1`, ..., and any raw values
`x<feature>`. Weights are whole numbers kept in doubles: below 2^53 they add and subtract exactly, in any order.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sqlsplit.backends import Backend, Table
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.growth.binning.codings import Coding
from sqlsplit.growth.histogram.schema import Schema, among
from sqlsplit.model.tree import Node
from sqlsplit.sql import bisect_case, commas

_WORD_BITS = 63
_NARROW = 128  # Codes below this may be counted together with a neighbour.
_BANK = 4  # A query masks this many words at once, which is quicker than choosing one by CASE.

LOCATION = {"feature": "INT", "raw": "BOOLEAN", "bank": "INT", "shift": "BIGINT"} | {
    f"mask{place}": "BIGINT" for place in range(_BANK)
}
"""The columns that tell a query where in a row to find a feature."""


@dataclass(frozen=True)
class BitField:
    """Where a feature's code sits in a row."""

    word: int = 0
    shift: int = 0
    bits: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1


@dataclass(frozen=True)
class Layout:
    criterion: Criterion
    codings: tuple[Coding, ...]
    has_weight: bool
    """Whether rows have a `weight`. Otherwise each weighs 1."""
    has_size: bool
    """Whether rows have a `size` too, because their weight is not what minimum sizes count."""
    row_size: float
    is_sparse: bool = False
    """Whether histograms have a row for each class in a bin, rather than a column for every class."""
    dropped: int = 0
    """The low bits to ignore in the codes of refinable features. Each halves their bins."""

    @cached_property
    def schema(self) -> Schema:
        """Of the histograms of these rows."""
        return Schema(
            self.criterion,
            ordered=self._among(lambda coding: coding.ordered),
            categorical=self._among(lambda coding: not coding.ordered),
            with_missing=self._among(lambda coding: coding.has_missing),
            ordered_with_missing=self._among(lambda coding: coding.ordered and coding.has_missing),
            has_size=self.has_size,
            row_size=self.row_size,
            is_sparse=self.is_sparse,
        )

    @cached_property
    def fields(self) -> tuple[BitField, ...]:
        """Each code takes the first word with room.

        Neighbouring narrow codes can be counted as one. Pairing the narrowest with the widest lets most pairs do so.
        """
        by_size = sorted(range(len(self.codings)), key=lambda index: -self.codings[index].size)
        wide = [index for index in by_size if self.codings[index].size >= _NARROW]
        narrow = [index for index in by_size if 0 < self.codings[index].size < _NARROW]
        paired = [index for pair in zip(narrow, reversed(narrow), strict=True) for index in pair]
        fields, filled = {}, [0] * len(self.codings)
        for index in dict.fromkeys(wide + paired + by_size):
            coding = self.codings[index]
            bits, dropped = coding.size.bit_length(), min(self.dropped, coding.droppable)
            word = next(word for word, taken in enumerate(filled) if taken + bits <= _WORD_BITS)
            fields[index] = BitField(word, filled[word] + dropped, bits - dropped)
            filled[word] += bits
        return tuple(fields[index] for index in range(len(fields)))

    @cached_property
    def words(self) -> list[str]:
        return [f"word{word}" for word in range(max(field.word for field in self.fields) + 1)]

    @cached_property
    def coded(self) -> list[int]:
        return self._where(lambda coding: coding.size)

    def codes(self, feature: int) -> int:
        """How many it has, with the one for missing values."""
        return min(self.codings[feature].size, self.fields[feature].mask) + 1

    @cached_property
    def raws(self) -> list[int]:
        return self._where(lambda coding: coding.raw)

    @cached_property
    def refinable(self) -> list[int]:
        """The features that have both bins and raw values."""
        return self._where(lambda coding: coding.raw and coding.bins)

    @property
    def amounts(self) -> list[str]:
        """The columns that are summed. They scale when a row is divided, or drawn twice."""
        return ["weight"] * self.has_weight + ["size"] * self.has_size + list(self.criterion.amounts("weight"))

    @property
    def totals(self) -> dict[str, str]:
        """By name, the aggregates that add the amounts up. There is always a `weight`."""
        return {"weight": "count(*)"} | {name: f"sum({name})" for name in self.amounts}

    @property
    def payload(self) -> list[str]:
        """The columns that never change as a row moves down a tree."""
        return ["stratum", *["label"] * self.criterion.has_variance, *self.words, *(f"x{index}" for index in self.raws)]

    @property
    def row_bytes(self) -> int:
        """At most."""
        return 8 * (1 + len(self.amounts) + len(self.payload))

    def statistics(self, weight: str = "") -> list[str]:
        """SQL for a row's part in each of a histogram's sums."""
        weight = weight or ("weight" if self.has_weight else "1e0")
        return self.criterion.statistics(weight) + ["size"] * self.has_size

    def add_up(self) -> str:
        return commas(f"sum({part}) AS sum{index}" for index, part in enumerate(self.statistics()))

    def leaf(self, sums: Sequence[float], row_weight: float) -> Node:
        schema = self.schema
        return self.criterion.leaf(sums[: schema.width], schema.size(sums) / self.row_size, row_weight)

    def code_sql(self, features: Iterable[int] = (), suffix: str = "") -> str:
        """A row's code for the feature that the `LOCATION` columns describe, whose names may have a suffix.

        Given the possible features, it reads only their words.
        """
        banks = defaultdict(list)
        for word in sorted({self.fields[index].word for index in features} or range(len(self.words))):
            banks[str(word // _BANK)].append(f"(word{word} & mask{word % _BANK}{suffix})")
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
        for feature, field in enumerate(self.fields):
            masks = [field.mask << field.shift if place == field.word % _BANK else 0 for place in range(_BANK)]
            found.append((feature, self.codings[feature].raw, field.word // _BANK, field.shift, *masks))
        return found

    def _among(self, test: Callable[[Coding], object]) -> str:
        """DuckDB plans a long list as a join, which all the features do not need."""
        return "true" if all(map(test, self.codings)) else among(self._where(test))

    def _where(self, test: Callable[[Coding], object]) -> list[int]:
        return [index for index, coding in enumerate(self.codings) if test(coding)]


@dataclass(frozen=True)
class Rows:
    """A working table, with what it takes to read it."""

    backend: Backend
    table: Table
    layout: Layout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.table.__exit__(failure)

    def check(self, histogram: Table, totals: Mapping[int, Sequence[float]]) -> None:
        """For rows that may change: fails unless each feature's bins add up to their node's totals."""

    def collect_histogram(self, query: str, *keys: str) -> Table:
        """As `Backend.collect`, for the columns `node, feature`, any more whole `keys`, `position` and the sums."""
        types = {"node": "INT", "feature": "INT"} | dict.fromkeys(keys, "BIGINT")
        return self.backend.collect(query, types | {"position": "DOUBLE"} | self.layout.schema.bin_types)

    def derive(self, query: str, records: float = 0) -> Self:
        """A new table of the same layout, with about so many records."""
        return replace(self, table=self.backend.materialize(query, "rows", size=records * self.layout.row_bytes))
