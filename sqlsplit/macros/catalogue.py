"""The list of macros, and those that learn from a table's features."""

from sqlsplit.criteria.scores import ALWAYS, FOR_NUMBERS, ON_REQUEST, score_steps, variance_steps
from sqlsplit.data.leaks import class_leaks, number_leaks
from sqlsplit.macros import measures
from sqlsplit.macros.counting import count_steps
from sqlsplit.macros.dialect import Dialect
from sqlsplit.macros.macro import Macro
from sqlsplit.macros.segments import SEGMENTS, segment_steps
from sqlsplit.macros.tree.coding import coding_steps
from sqlsplit.macros.tree.growth import growth_steps
from sqlsplit.macros.tree.pruning import pruning_steps
from sqlsplit.macros.tree.table import MODEL_TABLE, table_steps
from sqlsplit.sql import chain, commas

_CHOICES = {"features": "NULL", "exclude": "[]", "categorical": "[]", "task": "NULL"}


def _rank(dialect: Dialect) -> Macro:
    names = ALWAYS + ON_REQUEST
    for_numbers = commas(name if name in FOR_NUMBERS else "CAST(NULL AS DOUBLE)" for name in names)
    of_numbers = chain(variance_steps(["segment"]), f"SELECT segment, feature, {for_numbers} FROM scores")
    measured = f"""
        SELECT segment, feature, {commas(names)} FROM scores WHERE NOT (SELECT is_regression FROM checks)
        UNION ALL SELECT * FROM of_numbers WHERE (SELECT is_regression FROM checks)"""
    return Macro(
        "rank",
        "How much each feature tells about the target, best first.",
        ("target",),
        _CHOICES,
        count_steps(dialect) | {"of_numbers": of_numbers} | score_steps(["segment"]) | {"measured": measured},
        f"""
        SELECT ${{groups}}name AS feature, threshold, threshold_text, {commas(names)}
        FROM measured JOIN features USING (feature) LEFT JOIN searched USING (segment, feature)$with_groups
        WHERE (SELECT passed FROM checks)
        ORDER BY measured.segment, round(adjusted_gain * 1e12) DESC, measured.feature""",
    )


def _tree(dialect: Dialect) -> Macro:
    return Macro(
        "tree",
        "Grows a CART tree, and returns it as a model table with a row for each node.",
        ("target",),
        {"max_depth": "4", "min_samples_leaf": "20", "prune": "'auto'", "max_bins": "NULL"} | _CHOICES,
        coding_steps(dialect) | growth_steps(dialect) | pruning_steps() | table_steps(dialect),
        MODEL_TABLE,
        {"segment": "CAST(row_number() OVER () AS INT)"},
        streamed=("sqlsplit_source", "raw_cells"),
    )


def _segments(dialect: Dialect) -> Macro:
    purpose = "The leaves of a stored tree in plain words, with their training figures, best first."
    return Macro("segments", purpose, (), {"positive": "NULL"}, segment_steps(dialect), SEGMENTS, tables=("model",))


def _leaks(dialect: Dialect) -> Macro:
    ordered, rows = "feature IN (SELECT feature FROM kept WHERE ordered)", "(SELECT sum(all_rows) FROM segments)"
    steps = {
        "by_position": """
            SELECT feature, place AS position, label, weight, total, variance
            FROM by_value JOIN kept USING (segment, feature) LEFT JOIN segments USING (segment)
            UNION ALL
            SELECT feature, CASE WHEN part IS NOT NULL THEN dense_rank() OVER (ORDER BY part) END,
                label, weight, total, variance
            FROM counts LEFT JOIN kept USING (segment, feature) WHERE NOT banded AND (part IS NULL OR NOT ordered)""",
        "of_classes": class_leaks("SELECT * FROM by_position WHERE total IS NULL", ordered, rows),
        "of_numbers": number_leaks("SELECT * FROM by_position WHERE total IS NOT NULL", ordered, rows),
    }
    return Macro(
        "leaks",
        "The features that alone give away the target.",
        ("target",),
        _CHOICES,
        count_steps(dialect) | steps,
        """
        SELECT name AS feature FROM (SELECT * FROM of_classes UNION ALL SELECT * FROM of_numbers) AS leaking
        JOIN features USING (feature) WHERE (SELECT passed FROM checks)""",
        is_public=False,
    )


def _contingency(dialect: Dialect) -> Macro:
    originals = f"""
            SELECT DISTINCT {dialect.as_text("original")} AS label, original
            FROM (SELECT {dialect.column("target")} AS original FROM sqlsplit_source) AS given
            WHERE NOT (SELECT is_regression FROM checks)"""
    return Macro(
        "contingency",
        "The rows of each class, or a numeric target's mean, in each of the parts that rank divides a feature into.",
        ("target", "feature"),
        {"categorical": "[]", "task": "NULL"},
        count_steps(dialect) | {"originals": originals},
        """
        SELECT ${groups}part, original AS label, CAST(weight AS BIGINT) AS "rows",
            coalesce(mean + spread * total / weight, weight / sum(weight) OVER (PARTITION BY segment, part)) AS mean
        FROM counts LEFT JOIN originals USING (label) LEFT JOIN segments USING (segment)$with_groups
        WHERE NOT banded AND (SELECT passed FROM checks)
        ORDER BY counts.segment, part NULLS LAST, original""",
        {"features": dialect.listed("$feature"), "exclude": dialect.listed("")},
    )


def macros(dialect: Dialect) -> list[Macro]:
    makers = [_rank, _tree, _segments, _contingency, _leaks]
    makers += [measures.entropy, measures.gini, measures.confusion, measures.roc, measures.auc, measures.errors]
    return [make(dialect) for make in makers]
