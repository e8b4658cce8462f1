"""Steps that find the exact best threshold of every ordered feature, without sorting the table.

They build two histograms for the search that grows trees: one of bins, and one in which the bins that could hold a
better cut are opened into their values. To the search, each feature of each segment is a node. The bins
in which one band ends and the next begins are opened too. Each run of bins between these becomes one.

Most left joins here always find a match. As inner joins on several columns, PostgreSQL would expect them to give a
single row, and go on in nested loops.
"""

import math

from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.criteria.numbers import SquaredError
from sqlsplit.criteria.scores import band, has_band_edge
from sqlsplit.data import keys
from sqlsplit.data.target import Scale
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.refine import contenders_query
from sqlsplit.growth.search.rules import Rules
from sqlsplit.growth.search.winners import winner_steps
from sqlsplit.macros.dialect import IS_NUMBER, Dialect
from sqlsplit.macros.long_form import LongClasses, LongSchema
from sqlsplit.macros.target import with_labels
from sqlsplit.sql import Steps, chain, double, union

BOTH_DIVISIONS = "(VALUES (false), (true)) AS both_ways (banded)"
STANDARDISED = SquaredError(Scale(-math.inf, 0, math.inf, 1), square_step=1)
_KEY = "segment, feature"
_NODE = f"dense_rank() OVER (ORDER BY {_KEY})"
# Bins widen with the distance from typical values, which suits any tail. Chance moves a class's running count by
# about the root of the rows, so bins must be smaller than that for most to be ruled out.
BIN = "sign(number - centre) * floor((ln(spread + abs(number - centre)) - ln_spread) * fineness)"
_FINENESS = "(SELECT 4 * sqrt(max(all_rows)) FROM segments)"
_SUMS = "CAST(count(*) AS DOUBLE) AS weight, sum(amount) AS total, sum(amount * amount) AS squares"
SAMPLE = 50_000
_MODEST = "abs(number) < 1e290"
"""Adding such a number to any other cannot overflow, which PostgreSQL would take for an error."""


def threshold_steps(dialect: Dialect) -> Steps:
    """They end in `searched`, and `by_order (segment, feature, banded, part, label, weight, total)`."""
    promising = (contenders_query(search, refinable="true") for search in _searches("bin"))
    best = (chain(winner_steps(search), "SELECT DISTINCT node, cut FROM winners") for search in _searches("value"))
    return {
        "ordered_values": dialect.ordered_values(),
        **_binning(dialect),
        **_histogram("binned", "bin", "bin", "bin"),
        "promising": union(f"({query})" for query in promising),
        **_opening(dialect),
        **_histogram("refined", "value", "number, exact", dialect.in_order("number", "exact")),
        "best_cuts": union(f"({query})" for query in best),
        **_thresholds(dialect),
    }


def _searches(unit: str) -> list[Candidates]:
    """One for classes and one for numbers. The one that does not suit the target gets no rows."""
    classes = "(SELECT node, label AS stratum, class_rows AS total0 FROM known WHERE total IS NULL) AS totals"
    numbers = "(SELECT node, class_rows AS total0, total AS total1, 0e0 AS total2 FROM known WHERE total IS NOT NULL)"
    bins = f"""(
            SELECT node, 0 AS feature, place AS position, size AS sum0, total AS sum1, squares AS sum2
            FROM {unit}_places WHERE total IS NOT NULL
        ) AS histogram"""
    return [
        Candidates(LongSchema(LongClasses(ENTROPY), ordered="true"), Rules("side"), f"{unit}_histogram", classes),
        Candidates(Schema(STANDARDISED, ordered="true"), Rules("side"), bins, f"{numbers} AS totals"),
    ]


def centre_steps(dialect: Dialect, sample: str, fineness: str) -> Steps:
    """They end in `centres`, which `BIN` reads. The `sample` has values as `(feature, number)`."""
    return {
        "sample": f"""
            SELECT feature, percentile_disc(ARRAY[0.1, 0.5, 0.9]) WITHIN GROUP (ORDER BY number) AS usual
            FROM ({sample}) AS sampled
            WHERE {_MODEST} GROUP BY feature""",
        "spreads": """
            SELECT feature, coalesce(usual[2], 0) AS centre,
                CASE WHEN usual[3] - usual[1] > 1e-290 THEN (usual[3] - usual[1]) / 4 ELSE 1 END AS spread
            FROM features LEFT JOIN sample USING (feature) WHERE ordered""",
        "centres": dialect.small(
            ["feature", "centre", "spread", "ln_spread", "fineness"],
            f"(SELECT *, ln(spread) AS ln_spread, {fineness} AS fineness FROM spreads) AS scaled",
        ),
    }


def _binning(dialect: Dialect) -> Steps:
    return {
        **centre_steps(dialect, f"SELECT feature, number FROM ordered_values LIMIT {SAMPLE}", _FINENESS),
        "observations": f"""
            SELECT kind, feature, amount, number, exact, {BIN} AS bin
            FROM ordered_values JOIN centres USING (feature) WHERE number IS NOT NULL""",
        "bin_sums": f"""
            SELECT kind, feature, bin, count(exact) AS texts, {_SUMS}, min(number) AS low, max(number) AS high
            FROM observations GROUP BY kind, feature, bin""",
        "binned": with_labels("bin_sums"),
        "known": f"""
            SELECT {_KEY}, label, {_NODE} AS node, sum(weight) AS class_rows, sum(total) AS total,
                sum(texts) AS texts
            FROM binned GROUP BY {_KEY}, label""",
    }


def _histogram(counts: str, unit: str, place: str, order: str) -> Steps:
    """`<unit>_places` numbers the bins in order, and `<unit>_histogram` has a row for each bin and class."""
    return {
        f"{unit}_places": f"""
            SELECT *, {_NODE} AS node, row_number() OVER in_order AS place, lead(low) OVER in_order AS next,
                sum(size) OVER in_order AS upto, sum(size) OVER (PARTITION BY {_KEY}) AS known
            FROM (
                SELECT {_KEY}, {place}, min(low) AS low, max(high) AS high,
                    sum(weight) AS size, sum(total) AS total, sum(squares) AS squares,
                    array_agg(label) AS labels, array_agg(weight) AS weights
                FROM {counts} GROUP BY {_KEY}, {place}
            ) AS pooled WINDOW in_order AS (PARTITION BY {_KEY} ORDER BY {order})""",
        f"{unit}_histogram": f"""
            SELECT node, 0 AS feature, place AS position, label AS stratum,
                coalesce(weights[array_position(labels, label)], 0) AS sum0
            FROM {unit}_places LEFT JOIN known USING (node) WHERE {unit}_places.total IS NULL""",
    }


def _opening(dialect: Dialect) -> Steps:
    """Where the bins are few, all are opened, so that the thresholds can be counted."""
    roomy = keys.has_room("min(low) OVER whole", "max(high) OVER whole", "known")
    sliced = f"CASE WHEN suspect_rows > 0 THEN {keys.in_slice('number', 'suspect_rows')} END"
    return {
        "surveyed": f"""
            SELECT {_KEY}, bin, low < high AS mixed, node IN (SELECT node FROM known WHERE texts > 0) AS ranked,
                count(*) OVER whole <= {MANY_CUTS} OR may_win IS TRUE
                    OR {has_band_edge("upto", "size", "known")} AS promising, known,
                CASE WHEN bool_and({keys.is_whole("low")} AND {keys.is_whole("high")}) OVER whole
                    THEN {roomy} END AS roomy
            FROM bin_places
            LEFT JOIN (SELECT node, bin AS place, true AS may_win FROM promising) AS p USING (node, place)
            WINDOW whole AS (PARTITION BY {_KEY})""",
        # A promising bin is a `run` of its own, with an odd number. The bins between two of them share an even one.
        "judged": f"""
            SELECT {_KEY}, bin, ranked, ranked OR mixed AND promising AS is_open,
                2 * count(CASE WHEN promising THEN 1 END) OVER so_far - CAST(promising AS INT) AS run,
                CASE WHEN may_be_key AND {IS_NUMBER} AND roomy THEN known END AS suspect_rows
            FROM surveyed LEFT JOIN features USING (feature)
            WINDOW so_far AS (PARTITION BY {_KEY} ORDER BY bin ROWS UNBOUNDED PRECEDING)""",
        # The same read takes a slice of each feature that may be a key.
        "wanted": dialect.small(
            ["kind", "feature", "bin", "is_open", "suspect_rows"],
            "judged JOIN labels USING (segment) WHERE is_open OR suspect_rows > 0",
        ),
        "value_sums": f"""
            SELECT kind, feature, exact, {_SUMS}, number, is_open, {sliced} AS is_sliced
            FROM observations JOIN wanted USING (kind, feature, bin) WHERE is_open OR {sliced}
            GROUP BY kind, feature, exact, number, is_open, suspect_rows""",
        "raw_values": with_labels("value_sums"),
        "numeric_keys": keys.numeric_keys(
            f"""SELECT {_KEY}, is_named, number, sum(weight) AS size FROM raw_values LEFT JOIN features USING (feature)
            WHERE is_sliced GROUP BY {_KEY}, is_named, number, exact""",
            _KEY,
        ),
        # A run of closed bins is one row of the histogram, so its classes get the same lower end.
        "refined": f"""
            SELECT {_KEY}, number, exact, label, weight, total, squares, number AS low, number AS high
            FROM raw_values WHERE is_open
            UNION ALL
            SELECT {_KEY}, min(min(low)) OVER (PARTITION BY {_KEY}, run), NULL, label,
                sum(weight), sum(total), sum(squares), min(low), max(high)
            FROM binned LEFT JOIN judged USING ({_KEY}, bin) WHERE is_open IS NOT TRUE GROUP BY {_KEY}, run, label""",
    }


def midpoint(dialect: Dialect, low: str, high: str) -> str:
    """As `sqlsplit.schema.numbers.midpoint`."""
    # PostgreSQL takes half of the least double for an error.
    half = " + ".join(f"CASE WHEN abs({end}) > {double(math.ulp(0))} THEN {end} / 2 ELSE 0 END" for end in (low, high))
    tries = (f"WHEN {low} <= {it} AND {it} < {high} THEN {it}" for it in (dialect.shortened(half), half))
    return f"CASE {' '.join(tries)} ELSE {low} END"


def _thresholds(dialect: Dialect) -> Steps:
    return {
        "verdicts": f"""
            SELECT {_KEY}, node, greatest(places, bins) - 1 AS cuts, ranked
            FROM (SELECT {_KEY}, node, count(*) AS places FROM value_places GROUP BY {_KEY}, node) AS opened
            LEFT JOIN (SELECT {_KEY}, count(*) AS bins, bool_or(ranked) AS ranked FROM judged GROUP BY {_KEY}) AS closed
                USING ({_KEY})""",
        "chosen_places": """
            SELECT node, place AS cut, exact, high, next
            FROM (SELECT node, cut AS place FROM best_cuts) AS cuts LEFT JOIN value_places USING (node, place)""",
        "limits": f"""
            SELECT {_KEY}, cuts, cut, type, family, exact,
                CASE WHEN ranked THEN high ELSE {midpoint(dialect, "high", "next")} END AS number
            FROM verdicts LEFT JOIN chosen_places USING (node) LEFT JOIN features USING (feature)""",
        "searched": f"""
            SELECT {_KEY}, cuts, cut, CASE WHEN {IS_NUMBER} THEN number END AS threshold,
                coalesce(exact, {dialect.value_at("type", "number")}) AS threshold_text
            FROM limits""",
        "by_value": f"""
            SELECT {_KEY}, place, {band("upto", "size", "known")} AS band, total,
                unnest(labels) AS label, unnest(weights) AS weight
            FROM value_places""",
        "by_order": f"""
            SELECT {_KEY}, banded, CASE WHEN banded THEN CAST(band AS TEXT) WHEN cut IS NULL THEN 'is not missing'
                    WHEN place <= cut THEN '<= ' || threshold_text ELSE '> ' || threshold_text END AS part,
                label, sum(weight) AS weight, sum(total) AS total
            FROM by_value LEFT JOIN searched USING ({_KEY}) CROSS JOIN {BOTH_DIVISIONS} GROUP BY 1, 2, 3, 4, 5""",
    }
