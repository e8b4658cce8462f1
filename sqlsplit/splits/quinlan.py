"""C4.5's rules for which splits are allowed and which compete, as Weka's J48 applies them."""

import math

from sqlsplit.counts.layout import Layout
from sqlsplit.criteria.formula import Number
from sqlsplit.splits.rules import BY_VALUE, QUINLAN_TIE, Rules
from sqlsplit.sql import Steps, commas, double

LEAST_GAP = 1e-5
_LARGEST_MINIMUM = 25
_AVERAGE_SLACK = 1e-3


def least_size(layout: Layout, rules: Rules) -> str:
    assert rules.quinlan
    return double((rules.quinlan.min_cases - QUINLAN_TIE) * layout.row_size)


def allows_cut(layout: Layout, rules: Rules, left: Number, right: Number) -> str:
    """Each side of a threshold needs a tenth of an average class, within limits. A subset needs `min_cases`."""
    assert rules.quinlan
    least = least_size(layout, rules)
    tenth = f"(node_size - missing_size) * {double(0.1 / layout.classes)} - {double(QUINLAN_TIE * layout.row_size)}"
    cap = double((max(_LARGEST_MINIMUM, rules.min_leaf) - QUINLAN_TIE) * layout.row_size)
    gap = f"CASE WHEN feature IN ({commas([-1, *rules.quinlan.gapless])}) THEN 0e0 ELSE {double(LEAST_GAP)} END"
    return f"""CASE WHEN {_is_ordered(layout)}
        THEN cut + {gap} < next
            AND least({left}, {right}) >= CASE WHEN {tenth} <= {least} THEN {least} ELSE least({tenth}, {cap}) END
        ELSE least({left}, {right}) >= {least} END"""


def contest_steps(layout: Layout, rules: Rules) -> Steps:
    """From `offers` to `scored`: each feature's best split, if its gain is at least average, by gain ratio."""
    assert rules.quinlan
    # A split is charged the bits that it takes to say which of the possible ones it is.
    choices = f"CASE WHEN {_is_ordered(layout)} THEN ln(tried) / {double(math.log(2))} ELSE categories - 1 END"
    cost = f"CASE WHEN by_value THEN 0e0 ELSE {choices} * {double(layout.row_size)} / node_size END"
    counted = f"feature NOT IN ({commas([-1, *rules.quinlan.many_valued])})"
    return {
        "kinds": f"SELECT *, variant = {BY_VALUE} AS by_value FROM offers",
        "tops": "SELECT node, feature, by_value, max(gain) AS top, count(*) AS tried FROM kinds GROUP BY 1, 2, 3",
        "finalists": f"""
            SELECT * FROM kinds JOIN tops USING (node, feature, by_value)
            WHERE gain >= top - {double(QUINLAN_TIE)}
            QUALIFY row_number() OVER (PARTITION BY node, feature, by_value ORDER BY cut, variant) = 1""",
        "charged": f"SELECT *, gain - {cost} AS merit FROM finalists",
        "compared": f"""
            SELECT *, avg(CASE WHEN {counted} THEN merit END) OVER (PARTITION BY node) AS average
            FROM charged WHERE by_value OR merit > {double(QUINLAN_TIE)}""",
        "scored": f"""
            SELECT *, merit / split_info AS score FROM compared
            WHERE merit >= average - {double(_AVERAGE_SLACK)} AND merit > {double(QUINLAN_TIE)} * split_info""",
    }


def _is_ordered(layout: Layout) -> str:
    return f"feature IN ({commas([-1, *layout.features(ordered=True)])})"
