"""Steps that find the exact best threshold of every ordered feature, without sorting the table.

They build two histograms for the search that grows trees: one of bins, and one in which the bins that could hold a
better cut are opened into their values. To the search, each feature of each segment is a node.

Most left joins here always find a match. As inner joins on several columns, PostgreSQL would expect them to give a
single row, and go on in nested loops.
"""

import math

from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.data.keys import ENOUGH_ROWS, NEARLY_ALL
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.refine import contenders_query
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.search.winners import winner_steps
from sqlsplit.macros.dialect import NUMBERS, Dialect
from sqlsplit.macros.long_form import LongClasses, LongSchema
from sqlsplit.sql import Steps, chain, commas, double

_KEY = "segment, feature"
_NODE = f"dense_rank() OVER (ORDER BY {_KEY})"
# Bins widen with the distance from typical values, which suits any tail. Chance moves a class's running count by
# about the root of the rows, so bins must be smaller than that for most to be ruled out.
_BIN = "sign(number - centre) * floor((ln(spread + abs(number - centre)) - ln_spread) * fineness)"
_FINENESS = "(SELECT 4 * sqrt(max(all_rows)) FROM segments)"
_SAMPLE = 50_000
_MODEST = "abs(number) < 1e290"
"""Adding such a number to any other cannot overflow, which PostgreSQL would take for an error."""


def threshold_steps(dialect: Dialect) -> Steps:
    """They end in `by_side (segment, feature, part, label, weight)` and `searched`."""
    return {
        **dialect.value_steps(),
        **_binning(dialect),
        **_histogram("binned", "bin", "bin", "bin"),
        "promising": contenders_query(_candidates("bin_histogram"), refinable="true"),
        **_opening(dialect),
        **_histogram("refined", "value", "bin, low, exact", dialect.in_order("low", "exact")),
        "best_cuts": chain(winner_steps(_candidates("value_histogram")), "SELECT * FROM winners"),
        **_thresholds(dialect),
    }


def _candidates(histogram: str) -> Candidates:
    totals = "(SELECT node, label AS stratum, class_rows AS total0 FROM known) AS totals"
    return Candidates(LongSchema(LongClasses(ENTROPY), ordered="true"), Rules("side"), histogram, totals)


def _binning(dialect: Dialect) -> Steps:
    return {
        "sample": f"""
            SELECT feature, percentile_disc(ARRAY[0.1, 0.5, 0.9]) WITHIN GROUP (ORDER BY number) AS usual
            FROM (SELECT feature, number FROM ordered_values LIMIT {_SAMPLE}) AS first_values
            WHERE {_MODEST} GROUP BY feature""",
        "spreads": """
            SELECT feature, coalesce(usual[2], 0) AS centre,
                CASE WHEN usual[3] - usual[1] > 1e-290 THEN (usual[3] - usual[1]) / 4 ELSE 1 END AS spread
            FROM features LEFT JOIN sample USING (feature) WHERE ordered""",
        "centres": dialect.small(
            ["feature", "centre", "spread", "ln_spread", "fineness"],
            f"(SELECT *, ln(spread) AS ln_spread, {_FINENESS} AS fineness FROM spreads) AS scaled",
        ),
        "observations": f"""
            SELECT {_KEY}, label, number, exact, {_BIN} AS bin
            FROM ordered_values JOIN centres USING (feature) WHERE number IS NOT NULL""",
        "binned": f"""
            SELECT {_KEY}, bin, min(exact) AS exact, label, CAST(count(*) AS DOUBLE) AS weight,
                min(number) AS low, max(number) AS high
            FROM observations GROUP BY {_KEY}, bin, label""",
        "known": f"""
            SELECT {_KEY}, label, {_NODE} AS node, sum(weight) AS class_rows
            FROM binned GROUP BY {_KEY}, label""",
    }


def _histogram(counts: str, unit: str, place: str, order: str) -> Steps:
    """`<unit>_places` numbers the bins in order, and `<unit>_histogram` has a row for each bin and class."""
    return {
        f"{unit}_places": f"""
            SELECT *, {_NODE} AS node, row_number() OVER in_order AS place, lead(low) OVER in_order AS next
            FROM (
                SELECT {_KEY}, bin, min(exact) AS exact, min(low) AS low, max(high) AS high,
                    sum(weight) AS size, array_agg(label) AS labels, array_agg(weight) AS weights
                FROM {counts} GROUP BY {_KEY}, {place}
            ) AS pooled WINDOW in_order AS (PARTITION BY {_KEY} ORDER BY {order})""",
        f"{unit}_histogram": f"""
            SELECT node, 0 AS feature, place AS position, label AS stratum,
                coalesce(weights[array_position(labels, label)], 0) AS sum0
            FROM {unit}_places LEFT JOIN known USING (node)""",
    }


def _opening(dialect: Dialect) -> Steps:
    """Where the bins are few, all are opened, so that the thresholds can be counted."""
    return {
        "surveyed": f"""
            SELECT {_KEY}, bin, place, low, high, count(*) OVER whole <= {MANY_CUTS} OR may_win IS TRUE AS promising,
                count(exact) OVER whole > 0 AS ranked, min(low) OVER whole AS lowest, max(high) OVER whole AS highest
            FROM bin_places
            LEFT JOIN (SELECT node, bin AS place, true AS may_win FROM promising) AS p USING (node, place)
            WINDOW whole AS (PARTITION BY {_KEY})""",
        # A slice of what may be a running integer is read too, to see whether its values repeat.
        "judged": f"""
            SELECT {_KEY}, bin, ranked, low < high AS mixed, promising,
                CASE WHEN may_be_key AND family = 'integer' AND NOT ranked AND all_rows >= {ENOUGH_ROWS}
                    THEN highest - lowest + 1
                            BETWEEN {NEARLY_ALL} * all_rows AND least(10 * all_rows, all_rows * all_rows / 20)
                        AND place % CAST(greatest(1, floor(all_rows / 100000)) AS BIGINT) = 0
                    ELSE false END AS probed
            FROM surveyed LEFT JOIN features USING (feature) LEFT JOIN segments USING (segment)""",
        "contenders": dialect.small(
            ["segment", "feature", "bin"], "judged WHERE ranked OR mixed AND (probed OR promising)"
        ),
        "opened": f"""
            SELECT {_KEY}, bin, exact, label, CAST(count(*) AS DOUBLE) AS weight, number AS low, number AS high
            FROM observations JOIN contenders USING ({_KEY}, bin) GROUP BY {_KEY}, bin, exact, label, number""",
        # A bin that stays closed is one row of the histogram, so its classes get the same lower end.
        "refined": f"""
            SELECT * FROM opened UNION ALL
            SELECT {_KEY}, bin, exact, label, weight, min(low) OVER (PARTITION BY {_KEY}, bin), high
            FROM binned LEFT JOIN contenders USING ({_KEY}, bin) WHERE contenders.bin IS NULL""",
    }


def _midpoint(dialect: Dialect, low: str, high: str) -> str:
    """As `sqlsplit.schema.numbers.midpoint`."""
    # PostgreSQL takes half of the least double for an error.
    half = " + ".join(f"CASE WHEN abs({end}) > {double(math.ulp(0))} THEN {end} / 2 ELSE 0 END" for end in (low, high))
    tries = (f"WHEN {low} <= {it} AND {it} < {high} THEN {it}" for it in (dialect.shortened(half), half))
    return f"CASE {' '.join(tries)} ELSE {low} END"


def _thresholds(dialect: Dialect) -> Steps:
    is_number = f"family IN ({commas(map(repr, NUMBERS))})"
    return {
        "verdicts": f"""
            SELECT {_KEY}, node, count(*) - 1 AS cuts, bool_or(ranked) AS ranked,
                count(*) FILTER (WHERE probed) >= {NEARLY_ALL} * sum(size) FILTER (WHERE probed) AS is_key
            FROM value_places LEFT JOIN judged USING ({_KEY}, bin) GROUP BY {_KEY}, node""",
        "chosen_places": """
            SELECT node, exact, high, next
            FROM (SELECT DISTINCT node, cut AS place FROM best_cuts) AS cuts
            LEFT JOIN value_places USING (node, place)""",
        "limits": f"""
            SELECT {_KEY}, cuts, type, family, is_key, exact,
                CASE WHEN ranked THEN high ELSE {_midpoint(dialect, "high", "next")} END AS number
            FROM verdicts LEFT JOIN chosen_places USING (node) LEFT JOIN features USING (feature)""",
        "searched": f"""
            SELECT {_KEY}, cuts, is_key, CASE WHEN {is_number} THEN number END AS threshold,
                coalesce(exact, {dialect.value_at("type", "number")}) AS threshold_text
            FROM limits""",
        "by_side": f"""
            SELECT {_KEY}, coalesce(side || threshold_text, 'is not missing') AS part, label,
                CASE side WHEN '<= ' THEN coalesce(left0, class_rows) ELSE coalesce(class_rows - left0, 0) END AS weight
            FROM known LEFT JOIN (SELECT node, stratum AS label, left0 FROM best_cuts) AS lefts USING (node, label)
            LEFT JOIN searched USING ({_KEY})
            CROSS JOIN (VALUES ('<= '), ('> ')) AS sides (side)""",
    }
