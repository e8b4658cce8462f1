"""The pieces that each database needs written its own way. All other steps are in SQL that they share.

`$name` stands for a macro's argument. Where a step holds the user's columns, its own start with `sqlsplit_`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from sqlsplit.schema.columns import Family
from sqlsplit.sql import Steps, commas

NUMBERS: tuple[Family, ...] = ("integer", "float", "decimal")
IS_NUMBER, HAS_ORDER = f"family IN {NUMBERS}", "family NOT IN ('boolean', 'text')"

SOURCE = {"sqlsplit_source": "SELECT * FROM $source"}
"""It comes first, so that no step can hide a table of the same name."""

WITH_KINDS = """sqlsplit_rows LEFT JOIN sqlsplit_classes USING (sqlsplit_segment, sqlsplit_label)
                        LEFT JOIN sqlsplit_scales USING (sqlsplit_segment)"""
"""The labelled rows, with what the next two read. One of the joined tables is empty, as the target has it."""
KIND = "coalesce(sqlsplit_class, sqlsplit_whole)"
"""A number for a row's segment and class, which groups twice as fast as those. A numeric target has one class."""
AMOUNT = "(sqlsplit_number - sqlsplit_mean) / sqlsplit_spread"
"""A numeric target in standard deviations from its mean, and NULL for classes. Its sums are called `total`."""


class Dialect(ABC):
    adapter: ClassVar[str]
    """The name that dbt dispatches on."""
    keeping: ClassVar[str] = ""
    """What to write before a step that is smaller than the table."""

    @abstractmethod
    def preamble(self, arguments: Sequence[str]) -> str:
        """The Jinja that starts a dbt macro with these arguments. It sets `grouping`, and what else the steps read."""

    def spelled(self, query: str) -> str:
        """The finished query, with its doubles as this database writes them."""
        return query

    @abstractmethod
    def column(self, argument: str) -> str:
        """The column of `sqlsplit_source` that the argument names."""

    def listed(self, items: str) -> str:
        return f"ARRAY[{items}]"

    @abstractmethod
    def contains(self, text: str, pattern: str) -> str:
        """Whether the regular expression matches a part of the text."""

    @abstractmethod
    def is_number(self, value: str) -> str: ...

    @abstractmethod
    def as_number(self, value: str) -> str:
        """A number of any type as a double. NaN and values of other types become NULL."""

    @abstractmethod
    def is_nan(self, number: str) -> str: ...

    @abstractmethod
    def as_text(self, value: str) -> str:
        """Text that equals only itself and sorts by code point, with NaN as NULL."""

    @abstractmethod
    def parsed(self, text: str) -> str:
        """The double that the text spells, or NULL."""

    @abstractmethod
    def fail(self, message: str, type_: str) -> str:
        """An expression of that type which stops the query, but only if it is reached."""

    def checked(self, faults: dict[str, str]) -> str:
        """True, unless one of the conditions holds, whose message then stops the query."""
        cases = (f"\n    WHEN {fault} THEN {self.fail(message, 'BOOLEAN')}" for fault, message in faults.items())
        return f"CASE{''.join(cases)} ELSE true END"

    def small(self, columns: Sequence[str], rows: str) -> str:
        """A query for columns of rows that are few, so that a join should hold them rather than the table."""
        return f"SELECT {commas(columns)} FROM {rows}"

    @abstractmethod
    def reading_steps(self) -> Steps:
        """They define `sqlsplit_rows (sqlsplit_segment, sqlsplit_label, sqlsplit_number, ...)`, the labelled rows, and
        `described (feature, name, type, family, is_target, is_declared)`, which has the target and chosen columns.
        """

    @abstractmethod
    def category_steps(self) -> Steps:
        """They end in `tallies (kind, feature, part, weight, total)`, without the missing values."""

    @abstractmethod
    def ordered_values(self) -> str:
        """A query for `(kind, feature, amount, number, exact)`.

        `number` is a double that never reverses the order of two values, and NULL for a missing one. `exact` is the
        value as text, only where `number` may take it for its neighbour or cannot be undone.
        """

    @abstractmethod
    def cells(self) -> str:
        """A query for `(id, feature, number, exact)`: every value of `sqlsplit_rows`, whose segment is the `id`.

        The last two are as in `ordered_values`, except that a category always has its text as `exact`.
        """

    @abstractmethod
    def stored_type(self) -> str:
        """The name that a model has for a column's `type` and `family`."""

    @abstractmethod
    def in_order(self, number: str, exact: str) -> str:
        """The sort keys of an ordered value."""

    @abstractmethod
    def shortened(self, number: str) -> str:
        """The double rounded to 15 significant digits."""

    @abstractmethod
    def value_at(self, type_: str, number: str) -> str:
        """Undoes `number`: the text of the greatest value of that type which does not exceed it."""
