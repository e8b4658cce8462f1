"""Steps that find the exact best threshold of every ordered feature, without sorting the table.

A first pass counts the rows in bins. A second reads the values of only those bins that could hold a better cut
than the best between bins. The bins change the speed, and never the result.

Most left joins here always find a match. As inner joins on several columns, PostgreSQL would expect them to give a
single row, and go on in nested loops.
"""

import math

from sqlsplit.criteria.chance import MANY_CUTS
from sqlsplit.criteria.impurity import TINY
from sqlsplit.data.keys import ENOUGH_ROWS, NEARLY_ALL
from sqlsplit.macros.dialect import NUMBERS, Dialect
from sqlsplit.splits.rules import TIE
from sqlsplit.sql import Steps, commas, double

_KEY = "segment, feature"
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
        **_sweep("binned", "bin", "bin", "bin"),
        **_refining(dialect),
        **_sweep("refined", "cut", "bin, low, exact", dialect.in_order("low", "exact")),
        **_choosing(dialect),
    }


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
            SELECT {_KEY}, label, sum(weight) AS class_rows, sum(sum(weight)) OVER (PARTITION BY {_KEY}) AS known_rows
            FROM binned GROUP BY {_KEY}, label""",
    }


def _sweep(cells: str, unit: str, place: str, order: str) -> Steps:
    """Puts the cells in order, and counts each class up to the end of each: `<unit>_places` and `<unit>_sums`."""
    so_far = "ROWS UNBOUNDED PRECEDING"
    own = "coalesce(weights[array_position(labels, label)], 0)"
    return {
        f"{unit}_places": f"""
            SELECT *, row_number() OVER so_far AS place, sum(size) OVER so_far AS rows_left,
                lead(low) OVER so_far AS next
            FROM (
                SELECT {_KEY}, bin, min(exact) AS exact, min(low) AS low, max(high) AS high,
                    sum(weight) AS size, array_agg(label) AS labels, array_agg(weight) AS weights
                FROM {cells} GROUP BY {_KEY}, {place}
            ) AS pooled WINDOW so_far AS (PARTITION BY {_KEY} ORDER BY {order} {so_far})""",
        f"{unit}_sums": f"""
            SELECT *, sum(own) OVER (PARTITION BY {_KEY}, label ORDER BY place {so_far}) AS class_left
            FROM (
                SELECT {_KEY}, place, label, size, rows_left, class_rows, known_rows, {own} AS own
                FROM {unit}_places LEFT JOIN known USING ({_KEY})
            ) AS spread""",
    }


def _purity(own: str = "class_left", rows: str = "rows_left") -> str:
    """One class's part in the entropy mass of a cut's two sides, negated and in nats. It is convex in the counts."""

    def side(part: str, whole: str) -> str:
        return f"({part}) * ln(({part} + {double(TINY)}) / ({whole} + {double(TINY)}))"

    return f"{side(own, rows)} + {side(f'class_rows - ({own})', f'known_rows - ({rows})')}"


def _refining(dialect: Dialect) -> Steps:
    # Being convex, a class's part is greatest where all or none of its own rows, and of the others, go left.
    corners = [
        _purity(),
        _purity("class_left - own", "rows_left - own"),
        _purity("class_left", "rows_left - size + own"),
        _purity("class_left - own", "rows_left - size"),
    ]
    return {
        "bounds": f"""
            SELECT {_KEY}, place, sum({corners[0]}) AS purity, sum(greatest({commas(corners)})) AS bound
            FROM bin_sums GROUP BY {_KEY}, place""",
        "surveyed": f"""
            SELECT {_KEY}, bin, place, low, high, bound, count(*) OVER whole AS bins, max(purity) OVER whole AS best,
                count(exact) OVER whole > 0 AS ranked, min(low) OVER whole AS lowest, max(high) OVER whole AS highest
            FROM bounds LEFT JOIN bin_places USING ({_KEY}, place) WINDOW whole AS (PARTITION BY {_KEY})""",
        # A slice of what may be a running integer is read too, to see whether its values repeat.
        "judged": f"""
            SELECT {_KEY}, bin, ranked, low < high AS mixed,
                bins <= {MANY_CUTS} OR bound >= best - {double(10 * TIE)} * all_rows AS promising,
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
        # A bin that stays closed is one cell, so its classes get the same lower end.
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


def _choosing(dialect: Dialect) -> Steps:
    is_number = f"family IN ({commas(map(repr, NUMBERS))})"
    return {
        "purities": f"SELECT {_KEY}, place, sum({_purity()}) AS purity FROM cut_sums GROUP BY {_KEY}, place",
        "winners": f"""
            SELECT {_KEY}, min(place) FILTER (WHERE purity >= best - {double(TIE * math.log(2))} * all_rows) AS place,
                count(*) - 1 AS cuts
            FROM purities LEFT JOIN segments USING (segment)
            LEFT JOIN (SELECT {_KEY}, max(purity) AS best FROM purities GROUP BY {_KEY}) AS tops USING ({_KEY})
            GROUP BY {_KEY}""",
        "verdicts": f"""
            SELECT {_KEY}, bool_or(ranked) AS ranked,
                count(*) FILTER (WHERE probed) >= {NEARLY_ALL} * sum(size) FILTER (WHERE probed) AS is_key
            FROM cut_places LEFT JOIN judged USING ({_KEY}, bin) GROUP BY {_KEY}""",
        "limits": f"""
            SELECT {_KEY}, cuts, type, family, is_key, CASE WHEN next IS NOT NULL THEN exact END AS exact,
                CASE WHEN next IS NULL THEN NULL WHEN ranked THEN high
                    ELSE {_midpoint(dialect, "high", "next")} END AS number
            FROM winners LEFT JOIN cut_places USING ({_KEY}, place)
            LEFT JOIN verdicts USING ({_KEY}) LEFT JOIN features USING (feature)""",
        "searched": f"""
            SELECT {_KEY}, cuts, is_key, CASE WHEN {is_number} THEN number END AS threshold,
                coalesce(exact, {dialect.value_at("type", "number")}) AS threshold_text
            FROM limits""",
        "by_side": f"""
            SELECT {_KEY}, coalesce(side || threshold_text, 'is not missing') AS part, label,
                CASE side WHEN '<= ' THEN class_left ELSE class_rows - class_left END AS weight
            FROM winners LEFT JOIN cut_sums USING ({_KEY}, place) LEFT JOIN searched USING ({_KEY})
            CROSS JOIN (VALUES ('<= '), ('> ')) AS sides (side)""",
    }
