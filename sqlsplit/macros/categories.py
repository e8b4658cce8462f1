"""Steps that count the categories of all features in one pass."""

from sqlsplit import limits
from sqlsplit.data.keys import _ENOUGH_ROWS, _NEARLY_ALL
from sqlsplit.engine.sql import Steps
from sqlsplit.macros.columns import EACH, as_text, fail, for_each, small


def category_steps() -> Steps:
    """They end in `by_category (segment, feature, part, label, weight)` and `category_features`."""
    crowded = fail(f"name || ' has over {limits.CATEGORIES:,} categories. Merge the rare ones, or leave it out.'")
    counted = f"CASE WHEN list_contains(sqlsplit_names, alias({EACH})) THEN {as_text(EACH)} END"
    return {
        # Histograms are several times faster than UNPIVOT. Each must fit in memory, so an estimate keeps huge ones out.
        "survey": f"SELECT {for_each(f'approx_count_distinct({EACH})')} AS estimates FROM sqlsplit_rows",
        "countable": f"""
            SELECT feature, name, estimates[feature] <= {2 * limits.CATEGORIES} AS fits
            FROM features, survey WHERE NOT ordered""",
        # Grouping by a small number takes half the time of grouping by text.
        "kinds": small("sqlsplit_segment := segment, sqlsplit_label := label, sqlsplit_kind := kind", "labels"),
        "histograms": f"""
            SELECT sqlsplit_kind AS kind, {for_each(f"histogram({counted})")} AS maps
            FROM sqlsplit_rows JOIN kinds USING (sqlsplit_segment, sqlsplit_label),
                (SELECT list(name) AS sqlsplit_names FROM countable WHERE fits)
            GROUP BY sqlsplit_kind""",
        "by_category": """
            SELECT segment, feature, unnest(map_keys(map)) AS part, label, unnest(map_values(map)) AS weight
            FROM (
                SELECT segment, label, generate_subscripts(maps, 1) AS feature, unnest(maps) AS map
                FROM histograms JOIN labels USING (kind)
            )""",
        "variety": "SELECT segment, feature, count(DISTINCT part) AS different FROM by_category GROUP BY ALL",
        "category_features": f"""
            SELECT segment, feature
            FROM segments CROSS JOIN countable JOIN features USING (feature, name)
            LEFT JOIN variety USING (segment, feature)
            WHERE CASE WHEN fits AND coalesce(different, 0) <= {limits.CATEGORIES}
                THEN NOT (may_be_key AND is_text AND all_rows >= {_ENOUGH_ROWS}
                    AND coalesce(different, 0) >= {_NEARLY_ALL} * all_rows)
                WHEN $features IS NOT NULL THEN {crowded} END""",
    }
