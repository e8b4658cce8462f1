"""Points out features that alone give away the target, which often means they were recorded after it."""

from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import listing
from sqlsplit.sql import chain, commas

_FEW = 0.04
"""A leak is wrong about at most this share of the rows, or leaves this share of a number's variance."""
_FEWEST_ROWS = 10
"""Fewer rows than this show nothing, and a value with half as many tells nothing of other rows."""


def warn_of_leaks(dataset: Dataset, counts: str) -> None:
    """`counts` is a local query as `class_leaks` or `number_leaks` reads, with the features and classes as numbers."""
    if dataset.options.get("features") is not None:
        return
    ordered = f"feature IN ({commas([-1, *(i for i, f in enumerate(dataset.features) if f.ordered)])})"
    query = (number_leaks if dataset.target.ordered else class_leaks)(counts, ordered, str(dataset.totals.rows))
    found = sorted(dataset.backend.local.fetch(query))
    if leaks := dict.fromkeys(dataset.features[index].base.name for (index,) in found):
        dataset.notice(
            f"Possible leak: {listing(leaks)} {'each ' * (len(leaks) > 1)}alone gives away "
            f"{'' if dataset.target.ordered else 'a class of '}{dataset.target.name!r}. "
            "Exclude it if it is not known when predictions are made."
        )


def class_leaks(counts: str, ordered: str, rows: str) -> str:
    """A query for each leaking `feature`, from `(feature, position, label, weight)`.

    A feature leaks if it tells every class apart, or if being missing or not tells one class from the rest. Values
    that tell just one class of several are an easy class, and no leak.

    A rule names a class for some of the rows. Its `profit` is the rows of that class among them less the others, so
    its mistakes are the class's size less the profit.
    """
    in_order = "ORDER BY position ROWS UNBOUNDED PRECEDING"
    steps = {
        "cells": f"SELECT * FROM ({counts}) AS listed WHERE weight > 0",
        "sizes": "SELECT feature, position, sum(weight) AS size FROM cells GROUP BY feature, position",
        "wholes": f"""
            SELECT feature, sum(size) AS whole, {_figures(rows)},
                sum(CASE WHEN position IS NULL THEN size ELSE 0 END) AS all_missing
            FROM sizes GROUP BY feature""",
        "classes": """
            SELECT feature, label, sum(weight) AS total,
                sum(CASE WHEN position IS NULL THEN weight ELSE 0 END) AS missing,
                row_number() OVER (PARTITION BY feature ORDER BY sum(weight) DESC, label) = 1 AS is_commonest
            FROM cells GROUP BY feature, label""",
        # The profit of the values up to each one, and up to the one before. A range's is the difference of two.
        "running": f"""
            SELECT feature, label, position, size, 2 * weight - size AS own,
                2 * sum(weight) OVER (PARTITION BY feature, label {in_order}) - upto AS through
            FROM cells JOIN classes USING (feature, label) JOIN (
                SELECT *, sum(size) OVER (PARTITION BY feature {in_order}) AS upto FROM sizes WHERE position IS NOT NULL
            ) AS passed USING (feature, position) WHERE NOT is_commonest""",
        "ranges": f"""
            SELECT *, through - min(through - own) OVER (PARTITION BY feature, label {in_order}) AS of_range
            FROM running""",
        "profits": f"""
            SELECT feature, label, CASE WHEN {ordered} THEN greatest(max(of_range), 0)
                ELSE sum(CASE WHEN own > 0 AND NOT {_IS_SMALL} THEN own ELSE 0 END) END AS profit
            FROM ranges JOIN wholes USING (feature) GROUP BY feature, label""",
        "rules": """
            SELECT *, total - coalesce(profit, 0) - greatest(2 * missing - all_missing, 0) AS mistakes,
                total - greatest(2 * missing - all_missing, 2 * (total - missing) - (whole - all_missing)) AS by_nulls
            FROM classes JOIN wholes USING (feature) LEFT JOIN profits USING (feature, label)""",
        # `guessing` is the mistakes of naming the commonest class for every row. One class of many needs more rows.
        "trials": f"""
            SELECT feature, sum(mistakes / row_weight) AS mistakes, sum(total / row_weight) AS guessing
            FROM rules WHERE NOT is_commonest GROUP BY feature
            UNION ALL
            SELECT feature, by_nulls / row_weight, least(total, whole - total) / row_weight
            FROM rules WHERE total >= {2 * _FEWEST_ROWS} * row_weight""",
    }
    # Two standard errors keep a good feature in a small table from looking perfect by luck.
    result = f"""
        SELECT DISTINCT feature FROM trials
        WHERE guessing >= greatest({_FEWEST_ROWS}, 3 * mistakes)
            AND mistakes + 2 * sqrt(abs(mistakes)) <= {_FEW} * {rows}"""
    return chain(steps, result)


def number_leaks(counts: str, ordered: str, rows: str) -> str:
    """The same from `(feature, position, weight, total, variance)`: the target's weighted sum, and its whole variance.

    A value with few rows would fit them by chance, so its neighbours' means stand in for its own.
    """
    in_order = "OVER (PARTITION BY feature, position IS NULL ORDER BY position)"
    steps = {
        "sizes": f"SELECT *, weight AS size, total / weight AS mean FROM ({counts}) AS listed WHERE weight > 0",
        "wholes": f"SELECT feature, sum(total) / sum(size) AS centre, {_figures(rows)} FROM sizes GROUP BY feature",
        "distances": f"""
            SELECT *, mean - centre AS from_centre, CASE WHEN {ordered}
                THEN least(abs(mean - lag(mean) {in_order}), abs(mean - lead(mean) {in_order})) END AS from_neighbour
            FROM sizes JOIN wholes USING (feature)""",
    }
    missed = f"CASE WHEN {_IS_SMALL} THEN coalesce(power(from_neighbour, 2) / 2, power(from_centre, 2)) ELSE 0 END"
    result = f"""
        SELECT feature FROM distances WHERE variance > 0 AND {rows} >= {2 * _FEWEST_ROWS} GROUP BY feature
        HAVING sum(size * (power(from_centre, 2) - {missed})) >= {1 - _FEW} * sum(size * variance)"""
    return chain(steps, result)


_IS_SMALL = f"least(size / row_weight, rows_each) < {_FEWEST_ROWS / 2}"


def _figures(rows: str) -> str:
    """What an average row weighs, and how many rows an average value has."""
    return f"sum(size) / {rows} AS row_weight, {rows} / count(*) AS rows_each"
