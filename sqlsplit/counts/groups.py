"""A node of the working table, as the counting sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.counts.layout import Sums


@dataclass(eq=False, slots=True, kw_only=True)
class Group:
    """The rows at one node of the working table."""

    id: int
    parent: int | None = None
    sums: Sums
    records: float
    """About how many rows of the working table it has."""
    open: bool = True
    """Whether it is to be split."""
    features: Sequence[int] | None = None
    """Those it may be split on, if not all."""
