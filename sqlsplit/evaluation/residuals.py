"""Queries that judge predicted numbers. They read a table of `actual`, `predicted`, `weight` and `copies`."""

import sys

from sqlsplit.backends import Table
from sqlsplit.evaluation.curves import MOST_POINTS
from sqlsplit.sql import chain, double

_BINS_EACH_SIDE = 16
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


def ranking(scored: Table, mean: float) -> str:
    """The predictions from the highest down, thinned to those that touch the end of a thousandth of the weight.

    Each gives two points, before and after its rows: the share of the weight that is reached, the prediction, and the
    running sums of the predicted and the actual distances from the `mean`.
    """
    centre = f"({double(mean)})"
    steps = {
        "points": f"""
            SELECT predicted, sum(weight) / sum(sum(weight)) OVER () AS share,
                predicted - {centre} AS expected, sum(weight * (actual - {centre})) / sum(weight) AS observed
            FROM {scored} GROUP BY predicted""",
        "running": """
            SELECT *, sum(share) OVER higher AS reached, sum(share * expected) OVER higher AS all_expected,
                sum(share * observed) OVER higher AS all_observed
            FROM points WINDOW higher AS (ORDER BY predicted DESC ROWS UNBOUNDED PRECEDING)""",
    }
    result = f"""
        SELECT reached - back * share, predicted,
            all_expected - back * share * expected, all_observed - back * share * observed
        FROM running CROSS JOIN (VALUES (1), (0)) AS ends (back)
        WHERE floor(reached * {MOST_POINTS} + 1e-6) > floor((reached - share) * {MOST_POINTS} - 1e-6)
        ORDER BY predicted DESC, back DESC"""
    return chain(steps, result)


def histogram(scored: Table, rmse: float) -> str:
    """The share of the weight in each bin of `actual - predicted`, by its middle. The outermost take all beyond."""
    width = double(rmse / BINS_PER_RMSE or 1)
    place = f"greatest(least(floor((actual - predicted) / {width} + 0.5e0), {_BINS_EACH_SIDE}), -{_BINS_EACH_SIDE})"
    return f"""
        SELECT place * {width}, sum(weight) / sum(sum(weight)) OVER ()
        FROM (SELECT {place} AS place, weight FROM {scored}) AS binned GROUP BY place ORDER BY place"""
