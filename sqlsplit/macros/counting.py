"""Steps that choose the features, and count each class in each part of each feature."""

from sqlsplit import limits
from sqlsplit.data.keys import KEY_NAME, nearly_all_differ
from sqlsplit.macros.dialect import HAS_ORDER, SOURCE, Dialect
from sqlsplit.macros.target import target_steps, with_labels
from sqlsplit.macros.thresholds import BOTH_DIVISIONS, threshold_steps
from sqlsplit.sql import Steps


def count_steps(dialect: Dialect) -> Steps:
    """They end in `counts`, for the measures to read."""
    return {
        **SOURCE,
        **dialect.reading_steps(),
        **target_steps(dialect),
        "features": features_step(dialect),
        **dialect.category_steps(),
        "by_category": with_labels("tallies"),
        **threshold_steps(dialect),
        **_keeping_steps(dialect),
        "present": """
            SELECT segment, feature, banded, part, label, CAST(weight AS DOUBLE) AS weight, total FROM (
                SELECT * FROM by_order
                UNION ALL SELECT segment, feature, false, part, label, weight, total FROM by_category
            ) AS parted JOIN kept USING (segment, feature)""",
        "absent": f"""
            SELECT segment, feature, banded, NULL AS part, label,
                labels.weight - coalesce(sum(present.weight), 0) AS weight,
                labels.total - coalesce(sum(present.total), 0) AS total
            FROM kept JOIN labels USING (segment) JOIN {BOTH_DIVISIONS} ON ordered OR NOT banded
            LEFT JOIN present USING (segment, feature, banded, label)
            GROUP BY segment, feature, banded, label, labels.weight, labels.total""",
        "counts": """
            SELECT all_parts.*, weight AS copies, variance
            FROM (SELECT * FROM present UNION ALL SELECT * FROM absent) AS all_parts LEFT JOIN segments USING (segment)
            WHERE weight > 0""",
    }


def features_step(dialect: Dialect, verb: str = "rank") -> str:
    """A row for each column. `ordered` is NULL for those left out."""
    unusable = dialect.fail(f"'Cannot {verb} ' || name || ', which is ' || type || '. Unnest or cast it.'", "BOOLEAN")
    return f"""
            SELECT feature, name, type, family, $features IS NULL AND NOT is_declared AS may_be_key,
                {dialect.contains("name", KEY_NAME.replace("$", "$$"))} AS is_named,
                CASE WHEN is_target THEN NULL
                    WHEN family IS NOT NULL THEN {HAS_ORDER} AND NOT is_declared
                    WHEN $features IS NOT NULL THEN {unusable} END AS ordered
            FROM described WHERE (SELECT passed FROM checks)"""


def _keeping_steps(dialect: Dialect) -> Steps:
    """`kept` has the features that are neither keys nor too varied."""
    return {
        "variety": """
            SELECT segment, feature, count(DISTINCT part) AS different, sum(weight) AS known
            FROM by_category GROUP BY segment, feature""",
        "kept": f"""
            SELECT segment, feature, ordered FROM segments CROSS JOIN features
            LEFT JOIN variety USING (segment, feature)
            LEFT JOIN (SELECT *, true AS is_key FROM numeric_keys) AS found USING (segment, feature)
            WHERE CASE WHEN ordered IS NOT FALSE THEN ordered AND is_key IS NULL
                ELSE {keeps_categories(dialect)} END""",
    }


def keeps_categories(dialect: Dialect) -> str:
    """Whether a column with so many `different` categories in its `known` rows is a feature."""
    crowded = f"name || ' has over {limits.CATEGORIES:,} categories. Merge the rare ones, or leave it out.'"
    return f"""CASE WHEN coalesce(different, 0) <= {limits.CATEGORIES}
                THEN (may_be_key AND family = 'text' AND {nearly_all_differ("different", "known")}) IS NOT TRUE
                WHEN $features IS NOT NULL THEN {dialect.fail(crowded, "BOOLEAN")} END"""
