"""Which splits a learner allows, and how they compete."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import TINY
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.sql import Steps, double

TIE = 1e-12

# A candidate's `variant` tells how to read its `cut`.
MISSING_RIGHT, MISSING_LEFT = 0, 1  # For a threshold, the cut is the last position on the left.
# From 0 up for categories: the number of an ordering, whose first `cut` categories go left.
MASK = -1  # The bits of the cut say which categories go left.
BY_VALUE = -2  # One branch for each category.


@dataclass(frozen=True)
class Rules:
    missing: Literal["side", "branch", "spread"]
    """Missing values take the better side, get a branch of their own, or are spread over all."""
    ratio: bool = False
    """Whether to divide the gain by the split's own entropy."""
    subsets: bool = False
    """Whether categories may be divided in two."""
    by_value: bool = False
    """Whether each category may get a branch."""
    min_leaf: float = 1
    chance: float = 0.0
    """How much of what its categories would gain by chance is taken off a subset's gain."""
    per_feature: bool = False
    """Whether to find each feature's best split, rather than each node's."""

    tie: ClassVar[float] = TIE
    """Scores that differ by no more than this are equal."""
    slack: ClassVar[float] = 0.0
    """The same for sizes, which are fractions where rows are spread."""

    @property
    def contest(self) -> str:
        """The columns within which candidates compete."""
        return "node, feature" if self.per_feature else "node"

    @property
    def sets_missing_aside(self) -> bool:
        return self.missing != "side"

    @property
    def keeps_empty_branches(self) -> bool:
        return False

    def least_size(self, schema: Schema) -> str:
        return double(self.min_leaf * schema.row_size)

    def allows_cut(self, schema: Schema, left: Number, right: Number) -> str:
        """A condition on a two-way split whose sides have these sizes."""
        least = self.least_size(schema)
        if not self.sets_missing_aside:
            return f"{left} >= {least} AND {right} >= {least}"
        enough_right = f"({right} >= {least} OR {right} = 0 AND missing_size > 0)"
        return f"{left} >= {least} AND {enough_right} AND (missing_size = 0 OR missing_size >= {least})"

    def allows_branches(self, schema: Schema) -> str:
        """A condition on a split into so many `categories`, of which some are `large_enough`."""
        enough_missing = f"(missing_size = 0 OR missing_size >= {self.least_size(schema)})"
        return f"large_enough = categories AND (categories > 1 OR missing_size > 0) AND {enough_missing}"

    def score_steps(self, schema: Schema) -> Steps:
        """From `allowed` to `scored`, which adds the `score` that decides, and as `merit` the gain to report."""
        gain = Formula("gain") - Formula("chance") * (Formula("categories") - 2) if self.chance else Formula("gain")
        score = gain / (Formula("split_info") + TINY) if self.ratio else gain
        return {"scored": f"SELECT *, {score} AS score, gain AS merit FROM allowed"}
