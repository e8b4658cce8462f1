"""The columns of a histogram.

A histogram has a row `(node, feature, position, sum0, sum1, ...)` for each bin: the sums of those of the node's rows
that have one value or code. The position is NULL for the rows where the feature is missing.

With very many classes it is *sparse*: a row `(node, feature, position, stratum, weight, size)` for each class in a bin.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlsplit.criteria.criterion import Criterion, Sums
from sqlsplit.criteria.formula import Formula, Number, names
from sqlsplit.sql import bisect_case, commas


def among(features: Iterable[int]) -> str:
    """A condition on `feature`, or nothing if there are none."""
    listed = commas(features)
    return listed and f"feature IN ({listed})"


@dataclass(frozen=True)
class Schema:
    """The sums are the criterion's statistics, and then a `size` if rows do not count by their weight."""

    criterion: Criterion
    ordered: str
    """A condition that holds for the ordered features. Like the next three, it is empty if there are none."""
    categorical: str = ""
    with_missing: str = ""
    ordered_with_missing: str = ""
    has_size: bool = False
    row_size: float = 1.0
    """The size of one whole row. It is more than 1 where rows are divided, so that their parts are whole numbers."""
    is_sparse: bool = False

    @cached_property
    def width(self) -> int:
        """The number of statistics."""
        return len(self.criterion.statistics("weight"))

    @property
    def bin_types(self) -> dict[str, str]:
        """The columns after the position."""
        if self.is_sparse:
            return {"stratum": "INT", "weight": "DOUBLE", "size": "DOUBLE"}
        return dict.fromkeys(map(str, self.sums("sum")), "DOUBLE")

    def by_stratum(self, histogram: object) -> str:
        """A query for the histogram with a row for each `stratum` of a bin. It adds their `weight` and `size`."""
        if self.is_sparse:
            return f"SELECT * FROM {histogram}"
        strata = [str(stratum) for stratum in range(self.criterion.strata)]
        weight = bisect_case("stratum", strata, [f"sum{stratum}" for stratum in strata])
        return f"""
            SELECT *, {weight} AS weight, CASE WHEN stratum = 0 THEN {self.size(self.sums("sum"))} ELSE 0e0 END AS size
            FROM {histogram} CROSS JOIN (VALUES {commas(f"({stratum})" for stratum in strata)}) AS strata (stratum)"""

    def sums(self, prefix: str) -> list[Formula]:
        return names(prefix, self.width + self.has_size)

    def weight(self, sums: Sums) -> Number:
        return self.criterion.weight(sums[: self.width])

    def size(self, sums: Sums) -> Number:
        return sums[-1] if self.has_size else self.weight(sums)

    def loss(self, sums: Sums) -> Number:
        return self.criterion.loss(sums[: self.width])

    def running_sums(self) -> str:
        """The `left` sums, over a window called `so_far`."""
        pairs = zip(self.sums("sum"), self.sums("left"), strict=True)
        return commas(f"sum({own}) OVER so_far AS {left}" for own, left in pairs)

    def key(self, columns: str) -> str:
        """The columns that identify one row of sums. The SQL macros have a row for each stratum, and add that."""
        return columns

    def window(self, columns: str) -> str:
        """A clause that lets the criterion add up such rows, for a step whose sets of rows have these keys."""
        return ""
