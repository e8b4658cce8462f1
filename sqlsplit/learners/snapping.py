"""The two things that C4.5 needs to know about all the values of its ordered features."""

import math
from collections.abc import Collection, Iterable

from msgspec import structs

from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.quinlan import LEAST_GAP, QUINLAN_TIE
from sqlsplit.model.tree import Node, Split
from sqlsplit.sql import chain, double, union


def crowded_features(rows: Rows) -> tuple[int, ...]:
    """Those in which J48's least gap between neighbouring values would forbid over nine in ten thresholds."""
    if not rows.layout.raws:
        return ()
    steps = {
        "known": _distinct_values(rows, rows.layout.raws),
        "gaps": "SELECT feature, value - lag(value) OVER (PARTITION BY feature ORDER BY value) AS gap FROM known",
    }
    crowded = f"count(CASE WHEN gap <= {double(LEAST_GAP * 1.001)} THEN 1 END) > 0.9 * count(gap)"
    query = chain(steps, f"SELECT feature FROM gaps GROUP BY feature HAVING {crowded} ORDER BY feature")
    return tuple(feature for (feature,) in rows.backend.fetch(query))


def snap_thresholds(root: Node, rows: Rows, crowded: Collection[int]) -> None:
    """Move each threshold down to a value that occurs in the training rows, with J48's tolerance."""
    tests: list[tuple[Node, Split]] = []
    limits = []
    for node in root.nodes():
        if (split := node.split) and isinstance(split.threshold, float) and rows.layout.codings[split.feature].raw:
            tolerant = max(math.nextafter(split.threshold + QUINLAN_TIE, -math.inf), split.threshold)
            limits.append((len(tests), split.feature, split.threshold if split.feature in crowded else tolerant))
            tests.append((node, split))
    if not tests:
        return
    with rows.backend.upload({"place": "INT", "feature": "INT", "value": "DOUBLE"}, limits, "limits") as listed:
        steps = {
            "known": _distinct_values(rows, sorted({split.feature for _, split in tests})),
            "merged": f"SELECT * FROM {listed} UNION ALL SELECT -1, feature, value FROM known",
            "running": """
                SELECT place, max(CASE WHEN place < 0 THEN value END)
                    OVER (PARTITION BY feature ORDER BY value, place ROWS UNBOUNDED PRECEDING) AS found
                FROM merged""",
        }
        values = rows.backend.fetch(chain(steps, "SELECT found FROM running WHERE place >= 0 ORDER BY place"))
    for (node, split), (value,) in zip(tests, values, strict=True):
        node.split = structs.replace(split, threshold=value)


def _distinct_values(rows: Rows, features: Iterable[int]) -> str:
    return union(
        f"SELECT {i} AS feature, CAST(x{i} AS DOUBLE) AS value FROM {rows.table} WHERE x{i} IS NOT NULL GROUP BY x{i}"
        for i in features
    )
