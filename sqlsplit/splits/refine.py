"""Exact thresholds from bins: raw values are read only in the bins where a cut could still win.

A mass is concave. So moving any part of a bin to one side adds at least as much mass there as it would if each
class's rows paid the average price of moving the bin's whole weight in that one class. Sending each class to its
cheaper side then bounds the gain of every cut inside the bin, at a cost linear in the number of classes.
"""

from collections.abc import Sequence

from sqlsplit.counts.cells import add_up
from sqlsplit.counts.layout import Layout
from sqlsplit.criteria.formula import Formula, Number, names, total
from sqlsplit.criteria.impurity import TINY
from sqlsplit.splits.candidates import WHOLE, Candidates
from sqlsplit.splits.rules import Rules
from sqlsplit.splits.winners import offers, score
from sqlsplit.sql import chain, commas, double

_MARGIN = 1e-10  # Well above both a tie and any rounding, so that no bin is ruled out by either.


def contenders_query(layout: Layout, rules: Rules) -> str:
    """`(node, feature, bin)` for each bin that may hold the winner, and with no bin for features that need none."""
    candidates = Candidates(layout, rules, "scratch.cells", carry_cell=True)
    steps = candidates.steps()
    refinable = f"feature IN ({commas(layout.refinable)})"
    cell, left, right = (layout.sums(letter) for letter in "wlr")
    before = [through - own for through, own in zip(left, cell, strict=True)][: layout.classes]
    after, impurity = right[: layout.classes], rules.impurity
    steps["scored"] = offers(steps, f"node, feature, {score(rules)} AS score")
    steps["best"] = f"SELECT {rules.contest}, max(score) AS best FROM scored GROUP BY {rules.contest}"
    steps["bins"] = f"""
        SELECT *, {layout.weight(cell)} AS bin_weight,
            {total(before)} AS left_weight, {impurity.terms(before)} AS left_terms,
            {total(after)} AS right_weight, {impurity.terms(after)} AS right_terms
        FROM binary_splits
        WHERE {refinable} AND {layout.size(left)} >= {candidates.least}
            AND ({layout.size(right) + layout.size(cell)} >= {candidates.least} OR allowed)"""
    steps["ceilings"] = f"SELECT node, feature, cut, {_ceiling(candidates, before, after)} AS ceiling FROM bins"
    result = f"""
        SELECT node, feature, CAST(cut AS BIGINT) AS bin FROM ceilings LEFT JOIN best USING ({rules.contest})
        WHERE best IS NULL OR ceiling >= best
        UNION
        SELECT node, feature, NULL FROM scored JOIN best USING ({rules.contest})
        WHERE NOT {refinable} AND score >= best - {double(_MARGIN)}"""
    return chain(steps, result)


def _ceiling(candidates: Candidates, before: list[Number], after: list[Number]) -> Number:
    impurity, bin_weight = candidates.rules.impurity, Formula("bin_weight")

    def mass_with_bin(side: str, label: int, weight: Number) -> Number:
        terms = Formula(f"{side}_terms") - impurity.class_term(label, weight)
        return impurity.combine(
            Formula(f"{side}_weight") + bin_weight, terms + impurity.class_term(label, weight + bin_weight)
        )

    left_weight, right_weight = Formula("left_weight"), Formula("right_weight")
    left_mass = impurity.combine(left_weight, Formula("left_terms"))
    right_mass = impurity.combine(right_weight, Formula("right_terms"))
    prices = []
    for label, weight in enumerate(names("w", len(before))):
        to_left = mass_with_bin("left", label, before[label]) + right_mass
        to_right = mass_with_bin("right", label, after[label]) + left_mass
        prices.append(weight * Formula(f"least({to_left}, {to_right})"))
    gain = (Formula("base") - total(prices) / bin_weight) / WHOLE + _MARGIN
    if not candidates.rules.ratio:
        return gain
    # The split's own entropy is concave too, so it is least at an end of the bin.
    ends = (left_weight, right_weight + bin_weight), (left_weight + bin_weight, right_weight)
    return gain / Formula(f"greatest(least({commas(candidates.split_info(*end) for end in ends)}), {double(TINY)})")


def refined_query(layout: Layout, features: Sequence[int]) -> str:
    """The contending features' cells, with each contending bin replaced by its raw values. Order by bin first.

    `features` are those that have such a bin.
    """
    sums, amounts = commas(layout.sums("w")), commas(["label", *layout.amounts])
    code, position = layout.code_sql(features), layout.raw_sql(features or layout.refinable[:1])
    steps = {
        "spans": """
            SELECT node, feature, min(bin) AS first_bin, max(bin) AS last_bin
            FROM scratch.contenders GROUP BY node, feature""",
        "nearby": f"""
            SELECT node, feature, {code} AS bin, {position} AS position, {amounts}
            FROM scratch.rows JOIN (
                SELECT * FROM spans JOIN scratch.locations USING (feature) WHERE first_bin IS NOT NULL
            ) AS requests USING (node)
            WHERE {code} BETWEEN first_bin AND last_bin AND {bool(features)}""",
        "lumps": f"""
            SELECT node, feature, CAST(position AS BIGINT) AS bin, position, {sums}
            FROM scratch.cells JOIN spans USING (node, feature)""",
    }
    result = f"""
        SELECT node, feature, bin, position, {add_up(layout)}
        FROM nearby JOIN scratch.contenders USING (node, feature, bin)
        GROUP BY node, feature, bin, position
        UNION ALL
        SELECT * FROM lumps ANTI JOIN scratch.contenders USING (node, feature, bin)"""
    return chain(steps, result)
