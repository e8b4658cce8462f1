"""Steps that find the exact best threshold of every ordered feature, without sorting the table.

They build two histograms for the search that grows trees: one of bins, and one in which the bins that could hold a
better cut are opened into their values. To the search, each feature of each segment is a node.

Most left joins here always find a match. As inner joins on several columns, PostgreSQL would expect them to give a
single row, and go on in nested loops.
"""

import math

from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.data import keys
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
_IS_NUMBER = f"family IN ({commas(map(repr, NUMBERS))})"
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
    roomy = keys.has_room("min(low) OVER whole", "max(high) OVER whole", "sum(size) OVER whole")
    sliced = f"CASE WHEN suspect_rows > 0 THEN {keys.in_slice('number', 'suspect_rows')} END"
    return {
        "surveyed": f"""
            SELECT {_KEY}, bin, low < high AS mixed, count(exact) OVER whole > 0 AS ranked,
                count(*) OVER whole <= {MANY_CUTS} OR may_win IS TRUE AS promising, sum(size) OVER whole AS known,
                CASE WHEN bool_and({keys.is_whole("low")} AND {keys.is_whole("high")}) OVER whole
                    THEN {roomy} END AS roomy
            FROM bin_places
            LEFT JOIN (SELECT node, bin AS place, true AS may_win FROM promising) AS p USING (node, place)
            WINDOW whole AS (PARTITION BY {_KEY})""",
        # The same read takes a slice of each feature that may be a key.
        "judged": f"""
            SELECT {_KEY}, bin, ranked, ranked OR mixed AND promising AS is_open,
                CASE WHEN may_be_key AND {_IS_NUMBER} AND roomy THEN known END AS suspect_rows
            FROM surveyed LEFT JOIN features USING (feature)""",
        "wanted": dialect.small(
            ["segment", "feature", "bin", "is_open", "suspect_rows"], "judged WHERE is_open OR suspect_rows > 0"
        ),
        "raw_values": f"""
            SELECT {_KEY}, bin, exact, label, CAST(count(*) AS DOUBLE) AS weight, number, is_open, {sliced} AS is_sliced
            FROM observations JOIN wanted USING ({_KEY}, bin) WHERE is_open OR {sliced}
            GROUP BY {_KEY}, bin, exact, label, number, is_open, suspect_rows""",
        "numeric_keys": keys.numeric_keys(
            f"""SELECT {_KEY}, is_named, number, sum(weight) AS size FROM raw_values LEFT JOIN features USING (feature)
            WHERE is_sliced GROUP BY {_KEY}, is_named, number, exact""",
            _KEY,
        ),
        # A bin that stays closed is one row of the histogram, so its classes get the same lower end.
        "refined": f"""
            SELECT {_KEY}, bin, exact, label, weight, number AS low, number AS high FROM raw_values WHERE is_open
            UNION ALL
            SELECT {_KEY}, bin, exact, label, weight, min(low) OVER (PARTITION BY {_KEY}, bin), high
            FROM binned LEFT JOIN wanted USING ({_KEY}, bin) WHERE is_open IS NOT TRUE""",
    }


def _midpoint(dialect: Dialect, low: str, high: str) -> str:
    """As `sqlsplit.schema.numbers.midpoint`."""
    # PostgreSQL takes half of the least double for an error.
    half = " + ".join(f"CASE WHEN abs({end}) > {double(math.ulp(0))} THEN {end} / 2 ELSE 0 END" for end in (low, high))
    tries = (f"WHEN {low} <= {it} AND {it} < {high} THEN {it}" for it in (dialect.shortened(half), half))
    return f"CASE {' '.join(tries)} ELSE {low} END"


def _thresholds(dialect: Dialect) -> Steps:
    return {
        "verdicts": f"""
            SELECT {_KEY}, node, count(*) - 1 AS cuts, bool_or(ranked) AS ranked
            FROM value_places LEFT JOIN judged USING ({_KEY}, bin) GROUP BY {_KEY}, node""",
        "chosen_places": """
            SELECT node, exact, high, next
            FROM (SELECT DISTINCT node, cut AS place FROM best_cuts) AS cuts
            LEFT JOIN value_places USING (node, place)""",
        "limits": f"""
            SELECT {_KEY}, cuts, type, family, exact,
                CASE WHEN ranked THEN high ELSE {_midpoint(dialect, "high", "next")} END AS number
            FROM verdicts LEFT JOIN chosen_places USING (node) LEFT JOIN features USING (feature)""",
        "searched": f"""
            SELECT {_KEY}, cuts, CASE WHEN {_IS_NUMBER} THEN number END AS threshold,
                coalesce(exact, {dialect.value_at("type", "number")}) AS threshold_text
            FROM limits""",
        "by_side": f"""
            SELECT {_KEY}, coalesce(side || threshold_text, 'is not missing') AS part, label,
                CASE side WHEN '<= ' THEN coalesce(left0, class_rows) ELSE coalesce(class_rows - left0, 0) END AS weight
            FROM known LEFT JOIN (SELECT node, stratum AS label, left0 FROM best_cuts) AS lefts USING (node, label)
            LEFT JOIN searched USING ({_KEY})
            CROSS JOIN (VALUES ('<= '), ('> ')) AS sides (side)""",
    }
