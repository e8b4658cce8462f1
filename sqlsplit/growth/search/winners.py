"""The query that picks each node's best split."""

from sqlsplit.criteria.formula import Formula
from sqlsplit.growth.search.candidates import CANDIDATE, Candidates
from sqlsplit.growth.search.rules import BY_VALUE, MASK
from sqlsplit.sql import Steps, chain, commas


def winner_steps(candidates: Candidates) -> Steps:
    """They end in `winners`. Of equal scores, the earlier feature wins, and then the lower cut."""
    schema, rules = candidates.schema, candidates.rules
    columns = commas([schema.key(CANDIDATE), "next, gain, merit", *schema.sums("left")])
    tie = schema.criterion.tolerance(rules.tie, Formula("best"))
    return candidates.steps() | {
        "tied": f"""
            SELECT {columns}, rank() OVER (PARTITION BY {rules.contest} ORDER BY feature, cut, variant) AS standing
            FROM scored JOIN best USING ({rules.contest}) WHERE score >= best - ({tie})""",
        "winners": f"SELECT {columns} FROM tied WHERE standing = 1",
    }


def winners_query(candidates: Candidates) -> str:
    """A row for each winner: its node, feature, variant, cut, next, gain and merit, three lists, and its `left` sums.

    The first two lists have the codes on each side of a subset. The third has `[code, sums...]` for the missing
    values, whose code is 0, and for each category that gets its own branch. An empty list is NULL.
    """
    schema, steps = candidates.schema, winner_steps(candidates)
    subsets, bins, joins = "NULL, NULL", "NULL", ""
    if "arranged" in steps:
        codes = "list(CAST(coalesce(position, 0) AS INT))"
        steps["subsets"] = f"""
            SELECT node, feature,
                {codes} FILTER (goes_left) AS left_codes, {codes} FILTER (NOT goes_left) AS right_codes
            FROM (
                SELECT node, feature, position, {goes_left("winners.variant")} AS goes_left
                FROM arranged JOIN winners USING (node, feature)
                WHERE arranged.variant = greatest(winners.variant, 0) AND cut > 0
            ) GROUP BY node, feature"""
        subsets, joins = "left_codes, right_codes", " LEFT JOIN subsets USING (node, feature)"
    # Saying which features can have such bins at all spares a read of every bin.
    if possible := " OR ".join(filter(None, [schema.with_missing, schema.categorical * candidates.rules.by_value])):
        steps["branch_bins"] = f"""
            SELECT node, feature, list([coalesce(position, 0), {commas(schema.sums("sum"))}]) AS bins
            FROM {candidates.histogram} JOIN winners USING (node, feature)
            WHERE ({possible}) AND (position IS NULL OR variant = {BY_VALUE}) GROUP BY node, feature"""
        bins, joins = "bins", f"{joins} LEFT JOIN branch_bins USING (node, feature)"
    columns = f"{CANDIDATE}, next, gain, merit, {subsets}, {bins}, {commas(schema.sums('left'))}"
    return chain(steps, f"SELECT {columns} FROM winners{joins}")


def goes_left(variant: str) -> str:
    """Whether the category at this `place` in the ordering is left of the winning `cut`."""
    in_mask = "((CAST(cut AS INT) >> CAST(place - 1 AS INT)) & 1) = 1"
    return f"CASE WHEN {variant} = {MASK} THEN {in_mask} ELSE place <= cut END"
