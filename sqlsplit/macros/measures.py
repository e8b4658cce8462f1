"""The macros that measure named columns: one's impurity, or how well predictions match."""

from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.criteria.scores import impurity_sql
from sqlsplit.evaluation import curves
from sqlsplit.macros.dialect import SOURCE, Dialect
from sqlsplit.macros.macro import Macro
from sqlsplit.macros.target import named_positive, some_labels
from sqlsplit.sql import Steps, commas


def _labelled(dialect: Dialect, actual: str, *others: str) -> Steps:
    """`sqlsplit_rows` has the rows with a label, as `actual` and as the text `label`, beside other columns."""
    label = dialect.column(actual)
    return SOURCE | {
        "sqlsplit_rows": f"""
            SELECT * FROM (
                SELECT $segment, {commas([label, dialect.as_text(label), *map(dialect.column, others)])}
                FROM sqlsplit_source
            ) AS chosen (segment, {commas(["actual", "label", *others])}) WHERE label IS NOT NULL"""
    }


def _impurity(dialect: Dialect, name: str, title: str, impurity: Impurity) -> Macro:
    steps = {
        "classes": "SELECT segment, CAST(count(*) AS DOUBLE) AS weight FROM sqlsplit_rows GROUP BY segment, label",
        "impurities": f"SELECT segment, {impurity_sql(impurity, 'weight')} AS {name} FROM classes GROUP BY segment",
    }
    return Macro(
        name,
        f"The {title} of a column's values. Rows where it is missing are skipped.",
        ("column_name",),
        {},
        _labelled(dialect, "column_name") | steps,
        f"SELECT ${{groups}}{name} FROM impurities$with_groups ORDER BY impurities.segment",
    )


def entropy(dialect: Dialect) -> Macro:
    return _impurity(dialect, "entropy", "entropy, in bits,", ENTROPY)


def gini(dialect: Dialect) -> Macro:
    return _impurity(dialect, "gini", "Gini impurity", GINI)


def confusion(dialect: Dialect) -> Macro:
    pairs = f"""
            SELECT segment, actual, CASE WHEN guess IS NOT NULL THEN predicted END AS predicted, count(*) AS "rows"
            FROM (SELECT *, {dialect.as_text("predicted")} AS guess FROM sqlsplit_rows) AS guessed
            GROUP BY 1, 2, 3, label, guess"""
    return Macro(
        "confusion",
        "The rows with each pair of an actual and a predicted class.",
        ("actual", "predicted"),
        {},
        _labelled(dialect, "actual", "predicted") | {"pairs": pairs},
        'SELECT ${groups}actual, predicted, "rows" FROM pairs$with_groups ORDER BY pairs.segment, actual, predicted',
    )


def _curve_steps(dialect: Dialect) -> Steps:
    classes = some_labels("label")
    not_numbers = dialect.fail("'The score column ' || $score || ' must hold numbers.'", "VARCHAR")
    unclear = dialect.fail(f"$actual || ' has the classes ' || {classes} || '. Say which is positive.'", "VARCHAR")
    positive = "(SELECT positive_label FROM chosen)"
    return {
        **_labelled(dialect, "actual", "score"),
        "labels": f"""
            SELECT label, bool_and({dialect.is_number("score")}) AS scored,
                CASE WHEN bool_and({dialect.is_number("actual")}) THEN {dialect.parsed("label")} END AS number
            FROM sqlsplit_rows GROUP BY label""",
        "chosen": f"""
            SELECT CASE WHEN NOT bool_and(scored) THEN {not_numbers}
                WHEN $positive IS NULL AND count(*) > 2 THEN {unclear}
                WHEN $positive IS NULL OR count(*) < 2 THEN (array_agg(label ORDER BY number DESC, label DESC))[1]
                ELSE {named_positive(dialect, "label", "VARCHAR")} END AS positive_label
            FROM labels""",
        # The first condition has the checks run before any score is read as a number.
        "points": f"""
            SELECT segment, score, CAST(count(*) FILTER (WHERE label = {positive}) AS DOUBLE) AS positives,
                CAST(count(*) FILTER (WHERE label <> {positive}) AS DOUBLE) AS negatives
            FROM sqlsplit_rows WHERE {positive} IS NOT NULL AND NOT coalesce({dialect.is_nan("score")}, score IS NULL)
            GROUP BY segment, score""",
        **curves.curve_steps("segment"),
    }


def roc(dialect: Dialect) -> Macro:
    return Macro(
        "roc",
        "The ROC curve from (0, 0) to (1, 1), thinned to about a thousand points.",
        ("actual", "score"),
        {"positive": "NULL"},
        _curve_steps(dialect) | {"thinned": curves.thinned("segment")},
        f"""
        SELECT ${{groups}}threshold, fpr, tpr FROM ({curves.WHOLE_ROC}
        ) AS ended$with_groups ORDER BY ended.segment, threshold DESC, fpr, tpr""",
    )


def auc(dialect: Dialect) -> Macro:
    return Macro(
        "auc",
        "The area under the ROC curve, with ties pooled. NULL if the rows have only one class.",
        ("actual", "score"),
        {"positive": "NULL"},
        _curve_steps(dialect) | {"areas": f"SELECT segment, {curves.AUC} AS auc FROM running GROUP BY segment"},
        "SELECT ${groups}auc FROM areas$with_groups ORDER BY areas.segment",
    )


def errors(dialect: Dialect) -> Macro:
    not_numbers = dialect.fail("'The columns ' || $actual || ' and ' || $predicted || ' must hold numbers.'", "DOUBLE")
    actual, predicted = dialect.as_number("actual"), dialect.as_number("predicted")
    steps = {
        "residuals": f"""
            SELECT segment, {actual} AS actual,
                CASE WHEN {dialect.is_number("actual")} AND {dialect.is_number("predicted")}
                    THEN {actual} - {predicted} ELSE {not_numbers} END AS residual
            FROM sqlsplit_rows""",
        "figures": """
            SELECT segment, sqrt(avg(residual * residual)) AS rmse, avg(abs(residual)) AS mae,
                1 - avg(residual * residual) / nullif(var_pop(actual), 0) AS r2
            FROM residuals WHERE residual IS NOT NULL GROUP BY segment""",
    }
    return Macro(
        "errors",
        "How far predicted numbers are from the actual ones. Rows that lack either are skipped.",
        ("actual", "predicted"),
        {},
        _labelled(dialect, "actual", "predicted") | steps,
        "SELECT ${groups}rmse, mae, r2 FROM figures$with_groups ORDER BY figures.segment",
    )
