"""Exact thresholds from bins: raw values are read only in the bins where a cut could still win."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.backends import Table
from sqlsplit.criteria.formula import Formula
from sqlsplit.criteria.impurity import TINY
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.candidates import CANDIDATE, NODE_WEIGHT, Candidates
from sqlsplit.sql import chain, commas, double

_MARGIN = 1e-10  # Well above both a tie and any rounding, so that no bin is ruled out by either.


def contenders_query(candidates: Candidates, refinable: str) -> str:
    """`(node, feature, bin)` for each bin that may hold the winner, and with no bin for features that need none.

    A bin contends if the criterion's bound lets a cut inside it reach the best score between bins. `refinable` is a
    condition on the features whose bins hold several values.
    """
    schema, rules = candidates.schema, candidates.rules
    inside, through, right = (schema.sums(prefix) for prefix in ("sum", "left", "right"))
    left = [total - own for total, own in zip(through, inside, strict=True)]
    helpers, least_loss = schema.criterion.bound(*(sums[: schema.width] for sums in (left, inside, right)))
    most_score = (Formula("loss_before") - least_loss) / NODE_WEIGHT
    margin = schema.criterion.tolerance(_MARGIN, Formula("best"))
    if rules.ratio:
        # The split's own entropy is concave, so it is least at an end of the bin.
        before, own, after = map(schema.weight, (left, inside, right))
        ends = commas([candidates.split_info(before, after + own), candidates.split_info(before + own, after)])
        most_score /= Formula(f"greatest(least({ends}), {double(TINY)})")
    least = rules.least_size(schema)
    steps = replace(candidates, keeps_bin=True).steps() | {
        "bins": f"""
            SELECT {commas(["*", *(f"{value} AS {name}" for name, value in helpers.items())])},
                {schema.size(through)} >= {least}
                    AND ({schema.size(right) + schema.size(inside)} >= {least} OR is_allowed) AS has_room
            FROM two_way WHERE {refinable} {schema.window(CANDIDATE)}""",
        "bounds": f"""
            SELECT node, feature, cut, {most_score} AS most_score
            FROM bins WHERE has_room {schema.window(CANDIDATE)}""",
    }
    result = f"""
        SELECT node, feature, CAST(cut AS BIGINT) AS bin FROM bounds LEFT JOIN best USING ({rules.contest})
        WHERE best IS NULL OR most_score >= best - ({margin})
        UNION
        SELECT node, feature, NULL FROM scored JOIN best USING ({rules.contest})
        WHERE NOT {refinable} AND score >= best - ({margin})"""
    return chain(steps, result)


def refined_query(rows: Rows, histogram: Table, contenders: Table, locations: Table, features: Sequence[int]) -> str:
    """The contending features' histogram, with each contending bin replaced by its raw values. Order by bin first.

    `features` are those that have such a bin.
    """
    layout = rows.layout
    code, position = layout.code_sql(features), layout.raw_sql(features or layout.refinable[:1])
    steps = {
        "spans": f"""
            SELECT node, feature, min(bin) AS first_bin, max(bin) AS last_bin
            FROM {contenders} GROUP BY node, feature""",
        "nearby": f"""
            SELECT node, feature, {code} AS bin, {position} AS position, {commas(["stratum", *layout.amounts])}
            FROM {rows.table} JOIN (
                SELECT * FROM spans JOIN {locations} USING (feature) WHERE first_bin IS NOT NULL
            ) AS requests USING (node)
            WHERE {code} BETWEEN first_bin AND last_bin AND {bool(features)}""",
        "whole_bins": f"""
            SELECT node, feature, CAST(position AS BIGINT) AS bin, position, {commas(layout.schema.sums("sum"))}
            FROM {histogram} JOIN spans USING (node, feature)""",
    }
    result = f"""
        SELECT node, feature, bin, position, {layout.add_up()}
        FROM nearby JOIN {contenders} USING (node, feature, bin)
        GROUP BY node, feature, bin, position
        UNION ALL
        SELECT * FROM whole_bins ANTI JOIN {contenders} AS contenders USING (node, feature, bin)"""
    return chain(steps, result)
