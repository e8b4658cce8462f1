"""Exact thresholds from bins: raw values are read only in the bins where a cut could still win."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.backends import Table
from sqlsplit.criteria.formula import Formula
from sqlsplit.criteria.impurity import TINY
from sqlsplit.growth.histogram.counting import Histogram
from sqlsplit.growth.layout import LOCATION, Rows
from sqlsplit.growth.search.candidates import CANDIDATE, NODE_WEIGHT, Candidates
from sqlsplit.sql import chain, commas, double, union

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


def refined(rows: Rows, histogram: Histogram, contenders: Table, features: Sequence[int]) -> Table:
    """The contending features' histogram, with each contending bin replaced by its raw values. Order by bin first.

    `features` are those that have such a bin. All three tables are local.
    """
    backend, layout = rows.backend, rows.layout
    whole_bins = f"""
        SELECT * FROM (
            SELECT node, feature, CAST(position AS BIGINT) AS bin, position, {commas(layout.schema.sums("sum"))}
            FROM {histogram.table} SEMI JOIN {contenders} USING (node, feature)
        ) ANTI JOIN {contenders} USING (node, feature, bin)"""
    if not features:
        return backend.local.materialize(whole_bins, "refined")
    with (
        backend.share(contenders, {"node": "INT", "feature": "INT", "bin": "BIGINT"}) as wanted,
        backend.upload(LOCATION, layout.locations, "locations") as locations,
        rows.collect_histogram(_values_query(rows, wanted, locations, features), "bin") as values,
    ):
        table = backend.local.materialize(union([f"SELECT * FROM {values}", whole_bins]), "refined")
    rows.check(table, {node.id: node.sums for node in histogram.nodes})
    return table


def _values_query(rows: Rows, contenders: Table, locations: Table, features: Sequence[int]) -> str:
    layout = rows.layout
    code, position = layout.code_sql(features), layout.raw_sql(features)
    steps = {
        "spans": f"""
            SELECT node, feature, min(bin) AS first_bin, max(bin) AS last_bin
            FROM {contenders} WHERE bin IS NOT NULL GROUP BY node, feature""",
        "nearby": f"""
            SELECT node, feature, {code} AS bin, {position} AS position, {commas(["stratum", *layout.amounts])}
            FROM {rows.table} JOIN (SELECT * FROM spans JOIN {locations} USING (feature)) AS requests USING (node)
            WHERE {code} BETWEEN first_bin AND last_bin""",
    }
    result = f"""
        SELECT node, feature, bin, position, {layout.add_up()}
        FROM nearby JOIN {contenders} USING (node, feature, bin)
        GROUP BY node, feature, bin, position"""
    return chain(steps, result)
