"""Points out features that alone give away a label, which often means they were recorded after it."""

from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import listing
from sqlsplit.sql import chain, commas

_NEARLY_ALL = 0.97
_FEWEST_ROWS = 10


def warn_of_leaks(dataset: Dataset, counts: str) -> None:
    """`counts` is a query for `(feature, position, label, weight)`, with classes and features as numbers."""
    if dataset.options.get("features") is not None or dataset.classes < 2:
        return
    ordered = f"feature IN ({commas([-1, *(i for i, f in enumerate(dataset.features) if f.ordered)])})"
    steps = {
        "counts": f"SELECT * FROM ({counts}) AS listed WHERE weight > 0",
        "classes": """
            SELECT feature, label, sum(weight) AS total, min(position) AS low, max(position) AS high,
                sum(CASE WHEN position IS NULL THEN weight ELSE 0 END) AS missing
            FROM counts GROUP BY feature, label""",
        "parts": "SELECT feature, position, sum(weight) AS size FROM counts GROUP BY feature, position",
        "features": f"""
            SELECT feature, sum(size) / {dataset.totals.rows} AS row_weight, sum(size) AS whole,
                sum(CASE WHEN position IS NULL THEN size ELSE 0 END) AS all_missing
            FROM parts GROUP BY feature""",
        # Each step below proposes some rows as giving a class away: `caught` of `size` are in the class.
        "by_range": f"""
            SELECT feature, label, total - missing AS caught, sum(size) AS size
            FROM classes JOIN parts USING (feature) WHERE {ordered} AND position BETWEEN low AND high
            GROUP BY feature, label, total, missing""",
        "by_category": f"""
            SELECT feature, label, sum(weight), sum(size)
            FROM counts JOIN parts USING (feature, position) JOIN features USING (feature)
            WHERE NOT {ordered} AND weight >= {_NEARLY_ALL} * size AND size >= {_FEWEST_ROWS / 2} * row_weight
            GROUP BY feature, label""",
        "proposals": """
            SELECT * FROM by_range UNION ALL SELECT * FROM by_category
            UNION ALL SELECT feature, label, missing, all_missing FROM classes JOIN features USING (feature)
            UNION ALL SELECT feature, label, total - missing, whole - all_missing
                FROM classes JOIN features USING (feature)""",
    }
    result = f"""
        SELECT DISTINCT feature FROM proposals JOIN classes USING (feature, label) JOIN features USING (feature)
        WHERE caught >= {_NEARLY_ALL} * greatest(total, size)
            AND size - caught <= {1 - _NEARLY_ALL:.2f} * (whole - total)
            AND least(total, whole - total) >= {_FEWEST_ROWS} * row_weight
        ORDER BY feature"""
    if leaks := [dataset.features[feature].name for (feature,) in dataset.backend.fetch(chain(steps, result))]:
        dataset.notice(
            f"Possible leak: {listing(leaks)} {'each ' * (len(leaks) > 1)}alone gives away a class of "
            f"{dataset.target.name!r}. Exclude it if it is not known when predictions are made."
        )
