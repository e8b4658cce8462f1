"""SQL steps for everything that follows from ranking rows by a score.

They read `points (<key>, score, positives, negatives)`, which has one row for each distinct score, so that tied
rows are pooled. The key names the columns that tell one curve from another.
"""

from sqlsplit.sql import Steps, commas

MOST_POINTS = 1_000
MOST_RANKED = 2 * 10**9
"""With more rows than this, the sum of their ranks could overflow a BIGINT."""
_TENTHS = f"(VALUES {commas(f'({tenth})' for tenth in range(1, 11))}) AS tenths (decile)"


def curve_steps(key: str) -> Steps:
    """Ends in `curve`: `tp` and `fp` are the rows of each kind that score at least as high."""
    return {
        "totals": f"""
            SELECT {key}, sum(positives) AS all_positives, sum(negatives) AS all_negatives, count(*) AS scores
            FROM points GROUP BY {key}""",
        "running": f"""
            SELECT *, sum(positives) OVER higher AS tp, sum(negatives) OVER higher AS fp FROM points
            WINDOW higher AS (PARTITION BY {key} ORDER BY score DESC ROWS UNBOUNDED PRECEDING)""",
        "curve": f"""
            SELECT *, tp / nullif(all_positives, 0) AS tpr, fp / nullif(all_negatives, 0) AS fpr
            FROM running JOIN totals USING ({key})""",
    }


AUC = "sum(negatives * (tp - positives / 2)) / nullif(sum(positives) * sum(negatives), 0)"
"""An aggregate over `running` or `curve`. It is NULL without rows of both kinds."""


def auc_by_ranks(rows: str, size: int) -> str:
    """The same area from one sort of `rows (score, is_positive)`, which are `size` in number and weigh alike.

    Tied rows share the mean of their first and last ranks. The sum is of whole numbers, and so exact in any order.
    """
    return f"""
        SELECT CAST(sum(first_rank + last_rank - 1) - count(*) * count(*) AS DOUBLE)
            / nullif(2 * CAST(count(*) AS DOUBLE) * ({size} - count(*)), 0)
        FROM (
            SELECT is_positive, rank() OVER rising AS first_rank,
                CAST(floor(cume_dist() OVER rising * {size} + 0.5e0) AS BIGINT) AS last_rank
            FROM ({rows}) AS scored WINDOW rising AS (ORDER BY score)
        ) AS ranked WHERE is_positive"""


def areas(key: str) -> str:
    average_precision = "sum(positives * tp / (tp + fp)) / nullif(max(all_positives), 0)"
    return f"""
        SELECT {key}, {AUC} AS auc, {average_precision} AS average_precision, max(abs(tpr - fpr)) AS ks
        FROM curve GROUP BY {key}"""


def thinned(key: str) -> str:
    """At most about `MOST_POINTS` points, evenly spaced along the curve, with both its ends."""

    def steady(rate: str) -> str:
        """Rounding in sums of weights must not let the curve step back or overshoot."""
        return f"max(round({rate} * 1e13) / 1e13) OVER (PARTITION BY {key} ORDER BY score DESC) AS {rate}"

    def mark(tp: str, fp: str) -> str:
        distance = f"coalesce(({tp}) / nullif(all_positives, 0), 0) + coalesce(({fp}) / nullif(all_negatives, 0), 0)"
        return f"floor(({distance}) * {MOST_POINTS // 2 - 1} + 1e-9)"

    return f"""
        SELECT {key}, score AS threshold, {steady("fpr")}, {steady("tpr")}, tp / (tp + fp) AS precision FROM curve
        WHERE scores <= {MOST_POINTS} OR tp + fp = positives + negatives
            OR {mark("tp", "fp")} > {mark("tp - positives", "fp - negatives")}
            OR tp + fp >= (all_positives + all_negatives) * (1 - 1e-12)
        ORDER BY {key}, score DESC"""


WHOLE_ROC = """
    SELECT segment, CAST('Infinity' AS DOUBLE) AS threshold, 0e0 AS fpr, 0e0 AS tpr FROM totals
    UNION ALL SELECT segment, CAST(threshold AS DOUBLE), fpr, tpr FROM thinned"""
"""The points of `thinned`, and the origin. The key is `segment`."""


def calibration(key: str) -> str:
    """Ten bands of equal width, each with its upper end."""
    return f"""
        SELECT {key}, greatest(ceil(score * 10 - 1e-9), 1) / 10 AS upto, sum(positives + negatives) AS weight,
            sum(score * (positives + negatives)) / sum(positives + negatives) AS predicted,
            sum(positives) / sum(positives + negatives) AS observed
        FROM points GROUP BY {key}, upto ORDER BY {key}, upto"""


def lift(key: str) -> str:
    """Tenths of the rows from the highest score down. Tied rows are shared out among the tenths that they span."""
    whole = "(all_positives + all_negatives)"
    start, end = "(tp + fp - positives - negatives)", "(tp + fp)"
    overlap = f"(least({end}, {whole} * decile / 10) - greatest({start}, {whole} * (decile - 1) / 10))"
    return f"""
        SELECT {key}, decile, sum({overlap}) AS weight,
            sum({overlap} * positives / (positives + negatives)) AS positives
        FROM curve JOIN {_TENTHS} ON {overlap} > 0
        GROUP BY {key}, decile ORDER BY {key}, decile"""
