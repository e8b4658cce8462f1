"""The two things that C4.5 needs to know about all the values of its ordered features."""

from collections.abc import Sequence

from sqlsplit.backends import Backend
from sqlsplit.counts.layout import Layout
from sqlsplit.splits.quinlan import LEAST_GAP
from sqlsplit.sql import chain, double, union


def list_values(backend: Backend, layout: Layout) -> tuple[int, ...]:
    """Store the distinct values in `scratch.known_values`, and return the features whose values crowd together.

    In those, J48's least gap between neighbours would forbid over nine in ten thresholds.
    """
    if not layout.raws:
        return ()
    distinct = union(
        f"SELECT {i} AS feature, CAST(x{i} AS DOUBLE) AS value FROM scratch.coded WHERE x{i} IS NOT NULL GROUP BY x{i}"
        for i in layout.raws
    )
    backend.create("known_values", distinct)
    gaps = (
        "SELECT feature, value - lag(value) OVER (PARTITION BY feature ORDER BY value) AS gap FROM scratch.known_values"
    )
    crowded = f"count(CASE WHEN gap <= {double(LEAST_GAP * 1.001)} THEN 1 END) > 0.9 * count(gap)"
    query = chain({"gaps": gaps}, f"SELECT feature FROM gaps GROUP BY feature HAVING {crowded} ORDER BY feature")
    return tuple(feature for (feature,) in backend.fetch(query))


def values_up_to(backend: Backend, limits: Sequence[tuple[int, float]]) -> list[float]:
    """For each feature and limit, the feature's greatest value that does not exceed it."""
    rows = [(place, *limit) for place, limit in enumerate(limits)]
    backend.load("limits", {"place": "INT", "feature": "INT", "value": "DOUBLE"}, rows)
    steps = {
        "merged": "SELECT * FROM scratch.limits UNION ALL SELECT -1, feature, value FROM scratch.known_values",
        "running": """
            SELECT place, max(CASE WHEN place < 0 THEN value END)
                OVER (PARTITION BY feature ORDER BY value, place ROWS UNBOUNDED PRECEDING) AS found
            FROM merged""",
    }
    return [
        value for (value,) in backend.fetch(chain(steps, "SELECT found FROM running WHERE place >= 0 ORDER BY place"))
    ]
