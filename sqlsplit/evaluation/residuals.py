"""Queries that judge predicted numbers. They read a table of `actual`, `predicted`, `weight` and `copies`."""

import sys

from sqlsplit.backends import Table
from sqlsplit.evaluation.curves import TENTHS
from sqlsplit.sql import chain, double

BINS_EACH_SIDE = 16
BINS_PER_RMSE = 4
_SQUARED = "(actual - predicted) * (actual - predicted)"


def means(scored: Table, part: str, *, poisson: bool) -> str:
    """For each `part`: its rows; the least, mean and variance of `actual`; and the mean of each kind of error.

    The variance is summed around the mean, in a second pass, so that a large target loses no digits.
    """
    expected = f"greatest(predicted, {double(sys.float_info.epsilon)})"  # A confident mistake has a finite cost.
    log_ratio = f"CASE WHEN actual > 0 THEN ln(actual / {expected}) ELSE 0e0 END"
    deviance = f"2 * (actual * {log_ratio} - actual + predicted)" if poisson else _SQUARED
    terms = ["(actual - mean) * (actual - mean)", _SQUARED, "abs(actual - predicted)", deviance]
    steps = {
        "judged": f"SELECT {part} AS part, actual, predicted, weight, copies FROM {scored}",
        "centres": """
            SELECT part, min(actual) AS lowest,
                greatest(least(sum(weight * actual) / sum(weight), max(actual)), min(actual)) AS mean
            FROM judged GROUP BY part""",
    }
    averages = ", ".join(f"sum(weight * {term}) / sum(weight)" for term in terms)
    result = f"SELECT part, sum(copies), min(lowest), min(mean), {averages} FROM judged JOIN centres USING (part)"
    return chain(steps, f"{result} GROUP BY part")


def tenths(scored: Table) -> str:
    """For each tenth of the weight, from the top: the highest and the mean prediction, and the actual mean.

    Tied rows are shared out among the tenths that they span.
    """
    steps = {
        "points": f"""
            SELECT predicted, sum(weight) AS weight, sum(weight * actual) / sum(weight) AS observed
            FROM {scored} GROUP BY predicted""",
        "running": """
            SELECT predicted, observed, weight / sum(weight) OVER () AS share,
                sum(weight) OVER (ORDER BY predicted DESC ROWS UNBOUNDED PRECEDING) / sum(weight) OVER () AS reached
            FROM points""",
        "pieces": f"""
            SELECT *, least(reached, decile / 10e0) - greatest(reached - share, (decile - 1) / 10e0) AS piece
            FROM running CROSS JOIN {TENTHS}""",
    }
    result = """
        SELECT decile, max(predicted), sum(piece * predicted) / sum(piece), sum(piece * observed) / sum(piece)
        FROM pieces WHERE piece > 1e-14 GROUP BY decile ORDER BY decile"""
    return chain(steps, result)


def histogram(scored: Table, rmse: float) -> str:
    """The share of the weight in each bin of `actual - predicted`, by its middle. The outermost take all beyond."""
    width = double(rmse / BINS_PER_RMSE or 1)
    place = f"greatest(least(floor((actual - predicted) / {width} + 0.5e0), {BINS_EACH_SIDE}), -{BINS_EACH_SIDE})"
    return f"""
        SELECT place * {width}, sum(weight) / sum(sum(weight)) OVER ()
        FROM (SELECT {place} AS place, weight FROM {scored}) AS binned GROUP BY place ORDER BY place"""
