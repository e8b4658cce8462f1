"""C4.5's rules for which splits are allowed and which compete, as Weka's J48 applies them."""

import math
from dataclasses import dataclass
from typing import ClassVar

from sqlsplit.criteria.formula import Number
from sqlsplit.growth.histogram.schema import Schema, among
from sqlsplit.growth.search.rules import BY_VALUE, Rules
from sqlsplit.sql import Steps, double

QUINLAN_TIE = 1e-6
LEAST_GAP = 1e-5
_LARGEST_MINIMUM = 25
_AVERAGE_SLACK = 1e-3


@dataclass(frozen=True, kw_only=True)
class QuinlanRules(Rules):
    min_cases: float
    classes: int
    many_valued: tuple[int, ...] = ()
    """The features that are left out of the average gain."""
    gapless: tuple[int, ...] = ()
    """The features whose values are too close together for the usual least gap at a threshold."""

    tie: ClassVar[float] = QUINLAN_TIE
    slack: ClassVar[float] = QUINLAN_TIE

    @property
    def keeps_empty_branches(self) -> bool:
        """C4.5 has a branch for every category, even one that no row at the node has."""
        return not self.subsets

    def least_size(self, schema: Schema) -> str:
        return double((self.min_cases - QUINLAN_TIE) * schema.row_size)

    def allows_cut(self, schema: Schema, left: Number, right: Number) -> str:
        """Each side of a threshold needs a tenth of an average class, within limits. A subset needs `min_cases`."""
        least, row = self.least_size(schema), schema.row_size
        tenth = f"(node_size - missing_size) * {double(0.1 / self.classes)} - {double(QUINLAN_TIE * row)}"
        cap = double((max(_LARGEST_MINIMUM, self.min_leaf) - QUINLAN_TIE) * row)
        gap = f"CASE WHEN {among(self.gapless) or 'false'} THEN 0e0 ELSE {double(LEAST_GAP)} END"
        return f"""CASE WHEN {schema.ordered or "false"}
            THEN cut + {gap} < next
                AND least({left}, {right}) >= CASE WHEN {tenth} <= {least} THEN {least} ELSE least({tenth}, {cap}) END
            ELSE least({left}, {right}) >= {least} END"""

    def allows_branches(self, schema: Schema) -> str:
        return "large_enough >= 2"

    def score_steps(self, schema: Schema) -> Steps:
        """Each feature's best split competes by gain ratio, if its gain is at least average."""
        # A split is charged the bits that it takes to say which of the possible ones it is.
        bits = f"CASE WHEN {schema.ordered or 'false'} THEN ln(tried) / {double(math.log(2))} ELSE categories - 1 END"
        cost = f"CASE WHEN by_value THEN 0e0 ELSE {bits} * {double(schema.row_size)} / node_size END"
        averaged = f"CASE WHEN {among(self.many_valued) or 'false'} THEN NULL ELSE merit END"
        return {
            "kinds": f"SELECT *, variant = {BY_VALUE} AS by_value FROM allowed",
            "tops": "SELECT node, feature, by_value, max(gain) AS top, count(*) AS tried FROM kinds GROUP BY 1, 2, 3",
            "finalists": f"""
                SELECT * FROM kinds JOIN tops USING (node, feature, by_value)
                WHERE gain >= top - {double(QUINLAN_TIE)}
                QUALIFY row_number() OVER (PARTITION BY node, feature, by_value ORDER BY cut, variant) = 1""",
            "charged": f"SELECT *, gain - {cost} AS merit FROM finalists",
            "compared": f"""
                SELECT *, avg({averaged}) OVER (PARTITION BY node) AS average
                FROM charged WHERE by_value OR merit > {double(QUINLAN_TIE)}""",
            "scored": f"""
                SELECT *, merit / split_info AS score FROM compared
                WHERE merit >= average - {double(_AVERAGE_SLACK)} AND merit > {double(QUINLAN_TIE)} * split_info""",
        }
