"""Steps that count the categories of all features."""

from sqlsplit import limits
from sqlsplit.data.keys import ENOUGH_ROWS, NEARLY_ALL
from sqlsplit.engine.sql import Steps, commas
from sqlsplit.macros.columns import EACH, among, as_text, fail, for_each, is_text, small

_SLOTS = range(1, 33)
"""A GROUP BY for each column is twice as fast as unnesting them all, so the first columns each get one, by position."""


def category_steps() -> Steps:
    """They end in `by_category (segment, feature, part, label, weight)` and `category_features`."""
    crowded = fail(f"name || ' has over {limits.CATEGORIES:,} categories. Merge the rare ones, or leave it out.'")
    type_ = f"typeof({EACH})"
    declared = f"len($categorical) > 0 AND {among('categorical', f'alias({EACH})')}"
    category = f"CASE WHEN {is_text(type_)} OR {type_} = 'BOOLEAN' OR {declared} THEN {as_text(EACH)} END"
    rows = "sqlsplit_rows JOIN kinds USING (sqlsplit_segment, sqlsplit_label)"
    slots = commas(f"c{slot}" for slot in _SLOTS)
    tallies = [f"SELECT kind, {n}, c{n}, count(*) FROM slots WHERE c{n} IS NOT NULL GROUP BY ALL" for n in _SLOTS]
    rest = "SELECT kind, feature, part, count(*) AS weight FROM beyond_slots WHERE part IS NOT NULL GROUP BY ALL"
    return {
        # Grouping by a small number takes half the time of grouping by text.
        "kinds": small("sqlsplit_segment := segment, sqlsplit_label := label, sqlsplit_kind := kind", "labels"),
        "slots": f"""
            SELECT kind, {slots}
            FROM (SELECT sqlsplit_kind, {category}, {commas(["NULL"] * len(_SLOTS))} FROM {rows})
                AS padded (kind, {slots})""",
        "beyond_slots": f"""
            SELECT kind, unnest(range({_SLOTS.stop}, len(parts) + 1)) AS feature, unnest(parts[{_SLOTS.stop}:]) AS part
            FROM (SELECT sqlsplit_kind AS kind, {for_each(category)} AS parts FROM {rows}
                WHERE (SELECT max(feature) FROM features WHERE NOT ordered) >= {_SLOTS.stop})""",
        "tallies": "\nUNION ALL ".join([rest, *tallies]),
        "by_category": "SELECT segment, feature, part, label, tallies.weight FROM tallies JOIN labels USING (kind)",
        "variety": "SELECT segment, feature, count(DISTINCT part) AS different FROM by_category GROUP BY ALL",
        "category_features": f"""
            SELECT segment, feature FROM segments CROSS JOIN features LEFT JOIN variety USING (segment, feature)
            WHERE CASE WHEN ordered IS NOT FALSE THEN false
                WHEN coalesce(different, 0) <= {limits.CATEGORIES}
                THEN NOT (may_be_key AND is_text AND all_rows >= {ENOUGH_ROWS}
                    AND coalesce(different, 0) >= {NEARLY_ALL} * all_rows)
                WHEN $features IS NOT NULL THEN {crowded} END""",
    }
