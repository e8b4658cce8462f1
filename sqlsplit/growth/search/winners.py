"""The query that picks each node's best split."""

from sqlsplit.criteria.formula import Formula
from sqlsplit.growth.search.candidates import CANDIDATE, Candidates
from sqlsplit.growth.search.rules import BY_VALUE
from sqlsplit.sql import Steps, chain, commas, union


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
    """A row for each winner and each of its *members*: its bin of missing values, and its categories' bins.

    The columns are node, feature, variant, cut, next, gain and merit; the member's place in the winning ordering
    and its position; the `left` sums; and the member's sums.
    """
    schema, steps, sums = candidates.schema, winner_steps(candidates), commas(candidates.schema.sums("sum"))
    # Saying which features can have members at all spares a read of every bin.
    possible = " OR ".join(filter(None, [schema.with_missing, schema.categorical * candidates.rules.by_value]))
    members = [
        f"""SELECT node, feature, 0 AS place, position, {sums}
        FROM {candidates.histogram} JOIN winners USING (node, feature)
        WHERE ({possible}) AND (position IS NULL OR variant = {BY_VALUE})"""
    ] * bool(possible)
    if "arranged" in steps:
        members.append(
            f"""SELECT node, feature, place, position, {sums} FROM arranged JOIN winners USING (node, feature)
            WHERE arranged.variant = greatest(winners.variant, 0) AND cut > 0"""
        )
    left = commas(schema.sums("left"))
    if not members:
        return chain(steps, f"SELECT {CANDIDATE}, next, gain, merit, NULL, NULL, {left} FROM winners")
    result = f"""
        SELECT {CANDIDATE}, next, gain, merit, place, position, {left}, {sums}
        FROM winners LEFT JOIN members USING (node, feature)"""
    return chain(steps | {"members": union(members)}, result)
