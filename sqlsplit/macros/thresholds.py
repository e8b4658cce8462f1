"""Steps that find the exact best threshold of every ordered feature, without sorting the table.

A first pass counts the rows in bins. A second reads the values of only those bins that could hold a better cut
than the best between bins. The bins change the speed, and never the result.
"""

import math

from sqlsplit.data.keys import ENOUGH_ROWS, NEARLY_ALL
from sqlsplit.engine.sql import Steps, commas, double
from sqlsplit.macros import ordered_values as values
from sqlsplit.macros.columns import EACH, for_each, is_of, small
from sqlsplit.measures.chance import MANY_CUTS
from sqlsplit.measures.impurity import TINY
from sqlsplit.splits.rules import TIE

_KEY = "segment, feature"
# Bins widen with the distance from typical values, which suits any tail. Chance moves a class's running count by
# about the root of the rows, so bins must be smaller than that for most to be ruled out.
_BIN = "sign(number - centre) * floor(ln(1 + abs(number - centre) / spread) * fineness)"
_FINENESS = "(SELECT 4 * sqrt(max(all_rows)) FROM segments)"


def threshold_steps() -> Steps:
    """They end in `by_side (segment, feature, part, label, weight)` and `searched`."""
    return _binning() | _sweep("binned", "bin") | _refining() | _sweep("refined", "cut") | _choosing()


def _binning() -> Steps:
    numbers = for_each(values.number(EACH))
    centre, spread = "centre := coalesce(usual[2], 0)", "spread := coalesce(nullif((usual[3] - usual[1]) / 4, 0), 1)"
    return {
        "sample": f"""
            SELECT feature,
                quantile_disc(numbers[feature], [0.1, 0.5, 0.9]) FILTER (abs(numbers[feature]) < 1e300) AS usual
            FROM features, (SELECT {numbers} AS numbers FROM sqlsplit_rows LIMIT 2000)
            WHERE ordered GROUP BY feature""",
        "centres": small(f"feature, {centre}, {spread}, fineness := {_FINENESS}", "sample"),
        "observations": f"""
            SELECT segment, feature, label, number, exact, {_BIN} AS bin FROM (
                SELECT segment, label, generate_subscripts(numbers, 1) AS feature,
                    unnest(numbers) AS number, unnest(texts) AS exact
                FROM (SELECT sqlsplit_segment AS segment, sqlsplit_label AS label, {numbers} AS numbers,
                    {for_each(values.exact_text(EACH))} AS texts
                    FROM sqlsplit_rows WHERE (SELECT count(*) FROM centres) > 0)
            ) JOIN centres USING (feature) WHERE number IS NOT NULL""",
        "binned": f"""
            SELECT {_KEY}, bin, min(exact) AS exact, label, count(*) AS weight, min(number) AS low, max(number) AS high
            FROM observations GROUP BY {_KEY}, bin, label""",
        "known": f"""
            SELECT {_KEY}, label, CAST(sum(weight) AS DOUBLE) AS class_rows,
                sum(class_rows) OVER (PARTITION BY {_KEY}) AS known_rows
            FROM binned GROUP BY {_KEY}, label""",
    }


def _sweep(cells: str, unit: str) -> Steps:
    """Puts the cells in order, and counts each class up to the end of each: `<unit>_places` and `<unit>_sums`."""
    value = "" if unit == "bin" else ", low, exact"
    order = "bin" if unit == "bin" else values.in_order("low", "exact")
    so_far = "ROWS UNBOUNDED PRECEDING"
    return {
        f"{unit}_places": f"""
            SELECT *, row_number() OVER so_far AS place, sum(size) OVER so_far AS rows_left,
                lead(low) OVER so_far AS next
            FROM (
                SELECT {_KEY}, bin, min(exact) AS exact, min(low) AS low, max(high) AS high,
                    CAST(sum(weight) AS DOUBLE) AS size, map(list(label), list(weight)) AS weights
                FROM {cells} GROUP BY {_KEY}, bin{value}
            ) WINDOW so_far AS (PARTITION BY {_KEY} ORDER BY {order} {so_far})""",
        f"{unit}_sums": f"""
            SELECT {_KEY}, place, label, size, rows_left, class_rows, known_rows,
                CAST(coalesce(weights[label], 0) AS DOUBLE) AS own,
                sum(own) OVER (PARTITION BY {_KEY}, label ORDER BY place {so_far}) AS class_left
            FROM {unit}_places JOIN known USING ({_KEY})""",
    }


def _purity(own: str = "class_left", rows: str = "rows_left") -> str:
    """One class's part in the entropy mass of a cut's two sides, negated and in nats. It is convex in the counts."""

    def side(part: str, whole: str) -> str:
        return f"({part}) * ln(({part} + {double(TINY)}) / ({whole} + {double(TINY)}))"

    return f"{side(own, rows)} + {side(f'class_rows - ({own})', f'known_rows - ({rows})')}"


def _refining() -> Steps:
    # Being convex, a class's part is greatest where all or none of its own rows, and of the others, go left.
    corners = [
        _purity(),
        _purity("class_left - own", "rows_left - own"),
        _purity("class_left", "rows_left - size + own"),
        _purity("class_left - own", "rows_left - size"),
    ]
    width = "(max(high) OVER whole - min(low) OVER whole + 1)"
    return {
        "bounds": f"""
            SELECT {_KEY}, place, sum({corners[0]}) AS purity, sum(greatest({commas(corners)})) AS bound
            FROM bin_sums GROUP BY {_KEY}, place""",
        # A slice of what may be a running integer is read too, to see whether its values repeat.
        "judged": f"""
            SELECT {_KEY}, bin, count(exact) OVER whole > 0 AS ranked,
                may_be_key AND {is_of("type", "integer")} AND NOT ranked AND all_rows >= {ENOUGH_ROWS}
                    AND {width} BETWEEN {NEARLY_ALL} * all_rows AND least(10 * all_rows, all_rows * all_rows / 20)
                    AND place % greatest(1, all_rows // 100000) = 0 AS probed,
                ranked OR low < high AND (probed OR count(*) OVER whole <= {MANY_CUTS}
                    OR bound >= max(purity) OVER whole - {double(10 * TIE)} * all_rows) AS contends
            FROM bounds JOIN bin_places USING ({_KEY}, place)
            JOIN features USING (feature) JOIN segments USING (segment)
            WINDOW whole AS (PARTITION BY {_KEY})""",
        "contenders": small(f"{_KEY}, bin", "judged WHERE contends"),
        "opened": f"""
            SELECT {_KEY}, bin, exact, label, count(*) AS weight, number AS low, number AS high
            FROM observations JOIN contenders USING ({_KEY}, bin) GROUP BY ALL""",
        # A bin that stays closed is one cell, so its classes get the same lower end.
        "refined": f"""
            SELECT * FROM opened UNION ALL
            SELECT {_KEY}, bin, exact, label, weight, min(low) OVER (PARTITION BY {_KEY}, bin), high
            FROM binned ANTI JOIN contenders USING ({_KEY}, bin)""",
    }


def _choosing() -> Steps:
    return {
        "purities": f"SELECT {_KEY}, place, sum({_purity()}) AS purity FROM cut_sums GROUP BY {_KEY}, place",
        "winners": f"""
            SELECT {_KEY}, min(place) FILTER (purity >= best - {double(TIE * math.log(2))} * all_rows) AS place,
                count(*) - 1 AS cuts
            FROM purities JOIN segments USING (segment)
            JOIN (SELECT {_KEY}, max(purity) AS best FROM purities GROUP BY ALL) USING ({_KEY}) GROUP BY {_KEY}""",
        "verdicts": f"""
            SELECT {_KEY}, bool_or(ranked) AS ranked,
                count(*) FILTER (probed) >= {NEARLY_ALL} * sum(size) FILTER (probed) AS is_key
            FROM cut_places JOIN judged USING ({_KEY}, bin) GROUP BY {_KEY}""",
        "limits": f"""
            SELECT {_KEY}, cuts, type, is_key, CASE WHEN next IS NOT NULL THEN exact END AS exact,
                CASE WHEN next IS NULL THEN NULL WHEN ranked THEN high
                    ELSE {values.midpoint("high", "next")} END AS number
            FROM winners JOIN cut_places USING ({_KEY}, place)
            JOIN verdicts USING ({_KEY}) JOIN features USING (feature)""",
        "searched": f"""
            SELECT {_KEY}, cuts, is_key, CASE WHEN {values.is_number("type")} THEN number END AS threshold,
                coalesce(exact, {values.value_at("type", "number")}) AS threshold_text
            FROM limits""",
        "by_side": f"""
            SELECT {_KEY}, coalesce(unnest(['<= ', '> ']) || threshold_text, 'is not missing') AS part, label,
                unnest([class_left, class_rows - class_left]) AS weight
            FROM winners JOIN cut_sums USING ({_KEY}, place) JOIN searched USING ({_KEY})""",
    }
