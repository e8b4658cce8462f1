"""The query that picks each node's best split."""

from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import TINY
from sqlsplit.splits import quinlan
from sqlsplit.splits.candidates import Candidates
from sqlsplit.splits.rules import BY_VALUE, QUINLAN_TIE, TIE, Rules
from sqlsplit.sql import Steps, chain, commas, double, union


def score(rules: Rules) -> Number:
    gain = Formula("gain")
    if rules.discount_chance:
        gain -= Formula("noise") * (Formula("categories") - 2)
    return gain / (Formula("split_info") + TINY) if rules.ratio else gain


def offers(steps: Steps, columns: str) -> str:
    """The columns of every allowed candidate."""
    kinds = [name for name in ("binary_splits", "multiway_splits") if name in steps]
    return union(f"SELECT {columns} FROM {name} WHERE allowed" for name in kinds)


def winners_query(candidates: Candidates) -> str:
    """A row for each winner and each of its *members*: its cell of missing values, and its categories' cells.

    Columns: node, feature, variant, cut, next, gain, merit, the member's place and position, `l` sums, `w` sums.
    """
    layout, rules = candidates.layout, candidates.rules
    steps = candidates.steps()
    kept = f"node, feature, variant, cut, next, gain, {commas(layout.sums('l'))}"
    if rules.quinlan:
        steps["offers"] = offers(steps, f"{kept}, split_info, categories, node_size")
        steps |= quinlan.contest_steps(layout, rules)
    else:
        steps["scored"] = offers(steps, f"{kept}, {score(rules)} AS score, gain AS merit")
    steps["best"] = f"SELECT {rules.contest}, max(score) AS best FROM scored GROUP BY {rules.contest}"
    steps["winners"] = f"""
        SELECT {kept}, merit FROM scored JOIN best USING ({rules.contest})
        WHERE score >= best - {double(QUINLAN_TIE if rules.quinlan else TIE)}
        QUALIFY row_number() OVER (PARTITION BY {rules.contest} ORDER BY feature, cut, variant) = 1"""

    sums = commas(layout.sums("w"))
    by_value = layout.features(ordered=False) if rules.by_value else []
    # Saying which features can have members at all spares a read of every cell.
    possible = commas([-1, *by_value, *(index for index, flag in enumerate(layout.has_missing) if flag)])
    members = [
        f"""SELECT node, feature, 0 AS place, position, {sums}
        FROM {candidates.cells} JOIN winners USING (node, feature)
        WHERE feature IN ({possible}) AND (position IS NULL OR variant = {BY_VALUE})"""
    ]
    if "arranged" in steps:
        members.append(
            f"""SELECT node, feature, place, position, {sums} FROM arranged JOIN winners USING (node, feature)
            WHERE arranged.variant = greatest(winners.variant, 0) AND cut > 0"""
        )
    steps["members"] = union(members)
    result = f"""
        SELECT node, feature, variant, cut, next, gain, merit, place, position, {commas(layout.sums("l"))}, {sums}
        FROM winners LEFT JOIN members USING (node, feature)"""
    return chain(steps, result)
