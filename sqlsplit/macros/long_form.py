"""Histograms with a row for each class in place of a column, as a macro cannot know the classes when it is written.

The criterion and the search are those that Python runs. Only adding up over the classes differs: here it is a window.
"""

from dataclasses import dataclass

from sqlsplit.criteria.classes import Classes
from sqlsplit.criteria.criterion import Sums
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.growth.histogram.schema import Schema


@dataclass(frozen=True)
class LongClasses(Classes):
    count: int = 1

    def over_classes(self, values: Sums) -> Number:
        return Formula(f"sum({values[0]}) OVER strata")


@dataclass(frozen=True)
class LongSchema(Schema):
    """Every bin must have a row for each `stratum` of its node, even where the sum is zero."""

    def key(self, columns: str) -> str:
        return f"{columns}, stratum"

    def window(self, columns: str) -> str:
        return f"WINDOW strata AS (PARTITION BY {columns})"
