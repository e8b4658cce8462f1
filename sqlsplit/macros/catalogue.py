"""The macros, each as the steps of one query."""

import textwrap
from dataclasses import dataclass, field
from string import Template

from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.criteria.scores import ALWAYS, FOR_NUMBERS, ON_REQUEST, impurity_sql, score_steps, variance_steps
from sqlsplit.data.leaks import class_leaks, number_leaks
from sqlsplit.evaluation import curves
from sqlsplit.macros.counting import count_steps
from sqlsplit.macros.dialect import SOURCE, Dialect
from sqlsplit.macros.segments import SEGMENTS, segment_steps
from sqlsplit.macros.target import named_positive, some_labels
from sqlsplit.macros.tree.coding import coding_steps
from sqlsplit.macros.tree.growth import growth_steps
from sqlsplit.macros.tree.pruning import pruning_steps
from sqlsplit.macros.tree.table import MODEL_TABLE, table_steps
from sqlsplit.sql import Steps, chain, commas

_STREAMED = ("sqlsplit_source", "sqlsplit_rows", "ordered_values", "observations")
"""The steps that are as large as the table, and so are read again rather than kept."""
_CHOICES = {"features": "NULL", "exclude": "[]", "categorical": "[]", "task": "NULL"}


@dataclass(frozen=True)
class Macro:
    name: str
    purpose: str
    arguments: tuple[str, ...]
    """The required ones, after the tables."""
    options: dict[str, str]
    """The others, with their defaults."""
    steps: Steps
    result: str
    fixed: dict[str, str] = field(default_factory=dict)
    """SQL for arguments that the steps read, but that this macro does not take."""
    is_public: bool = True
    """The others serve dbt's tests."""
    streamed: tuple[str, ...] = _STREAMED
    tables: tuple[str, ...] = ("source",)

    def query(self, dialect: Dialect, values: dict[str, str]) -> str:
        """`values` has the SQL for each argument and for grouping: `segment` is a row's key, `groups` the columns
        that a key stands for, and `with_groups` any join that they need.
        """
        keeping = {name: "NOT MATERIALIZED " if name in self.streamed else dialect.keeping for name in self.steps}
        steps = ",\n".join(
            f"{name} AS {keeping[name]}(\n{textwrap.indent(_tidy(step), '    ')}\n)"
            for name, step in self.steps.items()
        )
        fixed = {name: Template(value).substitute(values) for name, value in self.fixed.items()}
        return Template(dialect.spelled(f"WITH {steps}\n{_tidy(self.result)}")).substitute(values | fixed)


def _tidy(step: str) -> str:
    return textwrap.dedent(step).strip()


def _rank(dialect: Dialect) -> Macro:
    measures = ALWAYS + ON_REQUEST
    for_numbers = commas(name if name in FOR_NUMBERS else "CAST(NULL AS DOUBLE)" for name in measures)
    of_numbers = chain(variance_steps(["segment"]), f"SELECT segment, feature, {for_numbers} FROM scores")
    measured = f"""
        SELECT segment, feature, {commas(measures)} FROM scores WHERE NOT (SELECT is_regression FROM checks)
        UNION ALL SELECT * FROM of_numbers WHERE (SELECT is_regression FROM checks)"""
    return Macro(
        "rank",
        "How much each feature tells about the target, best first.",
        ("target",),
        _CHOICES,
        count_steps(dialect) | {"of_numbers": of_numbers} | score_steps(["segment"]) | {"measured": measured},
        f"""
        SELECT ${{groups}}name AS feature, threshold, threshold_text, {commas(measures)}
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


def _confusion(dialect: Dialect) -> Macro:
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


def _roc(dialect: Dialect) -> Macro:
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


def _auc(dialect: Dialect) -> Macro:
    return Macro(
        "auc",
        "The area under the ROC curve, with ties pooled. NULL if the rows have only one class.",
        ("actual", "score"),
        {"positive": "NULL"},
        _curve_steps(dialect) | {"areas": f"SELECT segment, {curves.AUC} AS auc FROM running GROUP BY segment"},
        "SELECT ${groups}auc FROM areas$with_groups ORDER BY areas.segment",
    )


def _errors(dialect: Dialect) -> Macro:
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


def macros(dialect: Dialect) -> list[Macro]:
    return [
        _rank(dialect),
        _impurity(dialect, "entropy", "entropy, in bits,", ENTROPY),
        _impurity(dialect, "gini", "Gini impurity", GINI),
        *(make(dialect) for make in (_tree, _segments, _contingency, _confusion, _roc, _auc, _errors, _leaks)),
    ]
