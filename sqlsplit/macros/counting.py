"""Steps that choose the features, check the target, and count each class in each part of each feature."""

from sqlsplit import limits
from sqlsplit.data.keys import KEY_NAME, nearly_all_differ
from sqlsplit.data.profile import MANY_OTHER_LABELS, MANY_WHOLE_LABELS
from sqlsplit.macros.dialect import SOURCE, Dialect
from sqlsplit.macros.thresholds import threshold_steps
from sqlsplit.sql import Steps

_HAS_ORDER = "family NOT IN ('boolean', 'text')"


def count_steps(dialect: Dialect) -> Steps:
    """They end in `counts`, for the measures to read."""
    return {
        **SOURCE,
        **dialect.reading_steps(),
        **_feature_steps(dialect),
        **dialect.category_steps(),
        **threshold_steps(dialect),
        **_keeping_steps(dialect),
        "present": """
            SELECT segment, feature, part, label, CAST(weight AS DOUBLE) AS weight
            FROM (SELECT * FROM by_category UNION ALL SELECT * FROM by_side) AS parted
            JOIN kept USING (segment, feature)""",
        "absent": """
            SELECT segment, feature, NULL AS part, label, labels.weight - coalesce(sum(present.weight), 0) AS weight
            FROM kept JOIN labels USING (segment) LEFT JOIN present USING (segment, feature, label)
            GROUP BY segment, feature, label, labels.weight""",
        "counts": """
            SELECT *, weight AS copies FROM (SELECT * FROM present UNION ALL SELECT * FROM absent) AS all_parts
            WHERE weight > 0""",
    }


def _feature_steps(dialect: Dialect) -> Steps:
    """`labels` has the size of each class, and `features` a row a column: `ordered` is NULL for those left out."""

    def fail(message: str) -> str:
        return dialect.fail(message, "BOOLEAN")

    no_rows = fail("'No row has a value in the target ' || $target || '.'")
    too_many = fail(
        f"'The target ' || $target || ' has over {limits.CLASSES:,} values. Cut it into bands, or merge some.'"
    )
    continuous = fail("'The target ' || $target || ' looks continuous. Cut it into bands, or name it in categorical.'")
    unusable = fail("'Cannot rank ' || name || ', which is ' || type || '. Unnest or cast it.'")
    return {
        "labels": """
            SELECT sqlsplit_segment AS segment, sqlsplit_label AS label, CAST(count(*) AS DOUBLE) AS weight
            FROM sqlsplit_rows GROUP BY 1, 2""",
        "target": f"""
            SELECT count(DISTINCT label) AS classes, sum(weight) AS all_rows,
                bool_and(coalesce(number = floor(number), false)) AS whole,
                (SELECT bool_or({_HAS_ORDER} AND NOT is_declared) FROM described WHERE is_target) AS may_be_quantity
            FROM (SELECT *, {dialect.parsed("label")} AS number FROM labels) AS parsed""",
        "checks": f"""
            SELECT CASE WHEN classes = 0 THEN {no_rows}
                WHEN may_be_quantity AND classes > CASE WHEN whole THEN {_too_many(*MANY_WHOLE_LABELS)}
                    ELSE {_too_many(*MANY_OTHER_LABELS)} END THEN {continuous}
                WHEN classes > {limits.CLASSES} THEN {too_many} ELSE true END AS passed
            FROM target""",
        "features": f"""
            SELECT feature, name, type, family, $features IS NULL AND NOT is_declared AS may_be_key,
                {dialect.contains("name", KEY_NAME.replace("$", "$$"))} AS is_named,
                CASE WHEN is_target THEN NULL
                    WHEN family IS NOT NULL THEN {_HAS_ORDER} AND NOT is_declared
                    WHEN $features IS NOT NULL THEN {unusable} END AS ordered
            FROM described WHERE (SELECT passed FROM checks)""",
        "segments": "SELECT segment, sum(weight) AS all_rows FROM labels GROUP BY segment",
    }


def _keeping_steps(dialect: Dialect) -> Steps:
    """`kept` has the features that are neither keys nor too varied."""
    crowded = f"name || ' has over {limits.CATEGORIES:,} categories. Merge the rare ones, or leave it out.'"
    return {
        "variety": """
            SELECT segment, feature, count(DISTINCT part) AS different, sum(weight) AS known
            FROM by_category GROUP BY segment, feature""",
        "kept": f"""
            SELECT segment, feature FROM segments CROSS JOIN features
            LEFT JOIN variety USING (segment, feature)
            LEFT JOIN (SELECT *, true AS is_key FROM numeric_keys) AS found USING (segment, feature)
            WHERE CASE WHEN ordered IS NOT FALSE THEN ordered AND is_key IS NULL
                WHEN coalesce(different, 0) <= {limits.CATEGORIES}
                THEN (may_be_key AND family = 'text' AND {nearly_all_differ("different", "known")}) IS NOT TRUE
                WHEN $features IS NOT NULL THEN {dialect.fail(crowded, "BOOLEAN")} END""",
    }


def _too_many(in_a_tiny_table: int, in_any: int) -> str:
    return f"least({in_any}, greatest({in_a_tiny_table}, all_rows / 2))"
