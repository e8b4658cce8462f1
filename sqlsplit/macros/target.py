"""Steps that settle whether the target holds classes or numbers, as `sqlsplit.data.target` does, and check it."""

from sqlsplit import limits
from sqlsplit.data.target import MOST_CLASSES_UNASKED, TASKS
from sqlsplit.macros.dialect import HAS_ORDER, IS_NUMBER, Dialect
from sqlsplit.sql import Steps, commas, double

_TASK = "CAST($task AS VARCHAR)"


def target_steps(dialect: Dialect, segment: str = "sqlsplit_segment") -> Steps:
    """They define `checks (passed, is_regression)`, `segments`, the classes' `labels`, and what `WITH_KINDS` joins."""
    return {
        "target_values": f"""
            SELECT {segment} AS segment, sqlsplit_label AS label, min(sqlsplit_number) AS number,
                CAST(count(*) AS DOUBLE) AS weight
            FROM sqlsplit_rows GROUP BY 1, 2""",
        "target": f"""
            SELECT *, coalesce({_TASK} = 'regression', is_number AND NOT is_declared
                AND classes > CASE WHEN whole THEN {limits.CLASSES} ELSE {MOST_CLASSES_UNASKED} END) AS is_regression
            FROM (
                SELECT count(DISTINCT label) AS classes, bool_and(number = floor(number)) AS whole,
                    min(number) AS lowest, max(number) AS highest
                FROM target_values
            ) AS counted CROSS JOIN (
                SELECT type, is_declared, {HAS_ORDER} AS has_order, coalesce({IS_NUMBER}, false) AS is_number
                FROM described WHERE is_target
            ) AS given""",
        "checks": f"SELECT {_checks(dialect)} AS passed, is_regression FROM target",
        "amounts": """
            SELECT segment, label, weight, CASE WHEN passed AND is_regression THEN number END AS number
            FROM target_values CROSS JOIN checks""",
        # Summed from the least value, a target far from zero keeps its digits.
        "target_means": """
            SELECT segment, min(lowest) + sum(weight * (number - lowest)) / sum(weight) AS mean
            FROM amounts LEFT JOIN (SELECT segment, min(number) AS lowest FROM amounts GROUP BY segment) AS ends
                USING (segment)
            GROUP BY segment""",
        "moments": """
            SELECT segment, mean, sum(weight) AS all_rows, sum(weight * (number - mean)) AS excess,
                sqrt(sum(weight * (number - mean) * (number - mean)) / sum(weight)) AS deviation
            FROM amounts LEFT JOIN target_means USING (segment) GROUP BY segment, mean""",
        "segments": """
            SELECT *, sign(deviation) AS variance, CASE WHEN deviation = 0 THEN 1 ELSE deviation END AS spread
            FROM moments""",
        "labels": """
            SELECT *, CAST(row_number() OVER (ORDER BY segment, label) AS INT) AS kind FROM (
                SELECT segment, label, weight, CAST(NULL AS DOUBLE) AS total FROM amounts WHERE number IS NULL
                UNION ALL SELECT segment, '', all_rows, excess / spread FROM segments WHERE spread IS NOT NULL
            ) AS unnumbered""",
        "sqlsplit_classes": _to_join(dialect, "labels WHERE total IS NULL", label="label", kind="class"),
        "sqlsplit_scales": _to_join(
            dialect,
            "labels JOIN segments USING (segment) WHERE total IS NOT NULL",
            kind="whole",
            mean="mean",
            spread="spread",
        ),
    }


def with_labels(sums: str) -> str:
    """A query that names the segment and the class of each `kind`."""
    return f"SELECT * FROM {sums} LEFT JOIN (SELECT kind, segment, label FROM labels) AS named USING (kind)"


def _to_join(dialect: Dialect, rows: str, **names: str) -> str:
    """The segment and these columns, under names that no column of the user's has."""
    renamed = [f"sqlsplit_{name}" for name in ("segment", *names.values())]
    return dialect.small(renamed, f"(SELECT segment, {commas(names)} FROM {rows}) AS renamed ({commas(renamed)})")


def named_positive(dialect: Dialect, answer: str, type_: str) -> str:
    """An aggregate over the classes: the column `answer` of the one whose `label` the argument `positive` names."""
    wanted = "CAST($positive AS VARCHAR)"
    unknown = dialect.fail(
        f"'There is no class ' || {wanted} || '. Choose from ' || {some_labels(answer)} || '.'", type_
    )
    return f"""coalesce(min({answer}) FILTER (WHERE label = {wanted}),
                    min({answer}) FILTER (WHERE lower(label) = lower({wanted})),
                    min({answer}) FILTER (WHERE {dialect.parsed("label")} = {dialect.parsed(wanted)}), {unknown})"""


def some_labels(order: str) -> str:
    return f"array_to_string((array_agg(label ORDER BY {order}))[1:8], ', ')"


def _checks(dialect: Dialect) -> str:
    target = "'The target ' || $target || "
    unasked = f"{_TASK} IS NULL AND has_order AND NOT is_declared"
    faults = {
        f"{_TASK} NOT IN {TASKS}": f"'task must be {' or '.join(TASKS)}, not ' || {_TASK} || '.'",
        "classes = 0": "'No row has a value in the target ' || $target || '.'",
        "is_regression AND NOT is_number": "'Regression needs numbers, but ' || $target || ' is ' || type || '.'",
        "is_regression AND is_declared": "'The task is regression, but the target is named in categorical.'",
        f"is_regression AND greatest(-lowest, highest) > {double(limits.TARGET)}": (
            f"{target}' must be finite and within {limits.TARGET:.0E} of zero. Mend those rows or filter them out.'"
        ),
        f"NOT is_regression AND {unasked} AND classes > {MOST_CLASSES_UNASKED}": (
            f"{target}' has ' || classes || ' different values, which may be a quantity or classes. "
            f"Say which with task: {' or '.join(TASKS)}.'"
        ),
        f"NOT is_regression AND classes > {limits.CLASSES}": (
            f"{target}' has over {limits.CLASSES:,} classes. Merge the rare ones.'"
        ),
    }
    return dialect.checked(faults)
