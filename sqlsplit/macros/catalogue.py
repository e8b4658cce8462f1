"""The macros, each as the steps of one query."""

import textwrap
from dataclasses import dataclass
from string import Template

from sqlsplit.engine.sql import Steps, commas
from sqlsplit.evaluation import curves
from sqlsplit.macros.categories import category_steps
from sqlsplit.macros.columns import SOURCE, STREAMED, as_text, fail, feature_steps, named
from sqlsplit.macros.ordered_values import is_number
from sqlsplit.macros.thresholds import threshold_steps
from sqlsplit.measures.impurity import ENTROPY, GINI, Impurity
from sqlsplit.measures.scores import ALWAYS, ON_REQUEST, impurity_sql, score_steps


@dataclass(frozen=True)
class Macro:
    name: str
    purpose: str
    arguments: tuple[str, ...]
    """The required ones, after `source`."""
    options: dict[str, str]
    """The others, with their defaults."""
    steps: Steps
    result: str

    def query(self, values: dict[str, str]) -> str:
        """`values` has the SQL for each argument, for `segment` (a key to group by) and `groups` (its columns)."""
        steps = ",\n".join(
            f"{name} AS {'NOT MATERIALIZED ' * (name in STREAMED)}(\n{textwrap.indent(_tidy(step), '    ')}\n)"
            for name, step in self.steps.items()
        )
        return Template(f"WITH {steps}\n{_tidy(self.result)}").substitute(values)


def _tidy(step: str) -> str:
    return textwrap.dedent(step).strip()


def _count_steps() -> Steps:
    """They end in `counts`, for the measures to read."""
    return {
        **feature_steps(),
        **category_steps(),
        **threshold_steps(),
        "kept": """
            SELECT segment, feature FROM category_features UNION ALL
            SELECT segment, feature FROM segments CROSS JOIN features LEFT JOIN searched USING (segment, feature)
            WHERE ordered AND is_key IS NOT TRUE""",
        "present": """
            SELECT * FROM (SELECT * FROM by_category UNION ALL SELECT * FROM by_side)
            SEMI JOIN kept USING (segment, feature)""",
        "absent": """
            SELECT segment, feature, NULL AS part, label, labels.weight - coalesce(sum(present.weight), 0) AS weight
            FROM kept JOIN labels USING (segment) LEFT JOIN present USING (segment, feature, label)
            GROUP BY segment, feature, label, labels.weight""",
        "counts": """
            SELECT *, weight AS copies FROM (SELECT * FROM present UNION ALL SELECT * FROM absent) WHERE weight > 0""",
    }


def _rank() -> Macro:
    return Macro(
        "rank",
        "How much each feature tells about the target, best first.",
        ("target",),
        {"features": "NULL", "exclude": "[]", "categorical": "[]"},
        _count_steps() | score_steps(["segment"]),
        f"""
        SELECT ${{groups}}name AS feature, threshold, threshold_text, {commas(ALWAYS + ON_REQUEST)}
        FROM scores JOIN features USING (feature) LEFT JOIN searched USING (segment, feature)
        ORDER BY segment, round(adjusted_gain, 12) DESC, scores.feature""",
    )


def _contingency() -> Macro:
    arguments = {"features": "[$feature]", "exclude": "[]"}
    steps = {name: _fill(step, arguments) for name, step in _count_steps().items()}
    steps["originals"] = f"""
            SELECT {as_text("given")} AS label, any_value(given) AS original
            FROM (SELECT {named("target")} AS given FROM sqlsplit_source) GROUP BY 1"""
    return Macro(
        "contingency",
        "The rows of each class in each of the parts that rank divides a feature into.",
        ("target", "feature"),
        {"categorical": "[]"},
        steps,
        """
        SELECT ${groups}part, original AS label, CAST(weight AS BIGINT) AS "rows"
        FROM counts JOIN originals USING (label)
        ORDER BY segment, part NULLS LAST, original""",
    )


def _fill(step: str, arguments: dict[str, str]) -> str:
    for name, value in arguments.items():
        step = step.replace(f"${name}", value)
    return step


def _impurity(name: str, title: str, impurity: Impurity) -> Macro:
    classes = f"""
            SELECT $segment AS sqlsplit_segment, {as_text(named("column_name"))} AS sqlsplit_label,
                CAST(count(*) AS DOUBLE) AS weight
            FROM sqlsplit_source GROUP BY 1, 2"""
    impurities = f"""
            SELECT sqlsplit_segment AS segment, {impurity_sql(impurity, "weight")} AS {name}
            FROM classes WHERE sqlsplit_label IS NOT NULL GROUP BY 1"""
    return Macro(
        name,
        f"The {title} of a column's values. Rows where it is missing are skipped.",
        ("column_name",),
        {},
        SOURCE | {"classes": classes, "impurities": impurities},
        f"SELECT ${{groups}}{name} FROM impurities ORDER BY segment",
    )


def _pairs(other: str) -> Steps:
    """`sqlsplit_rows` has the rows with a label, as `actual` and as the text `label`, beside another column."""
    return SOURCE | {
        "sqlsplit_rows": f"""
            SELECT * FROM (
                SELECT $segment, {named("actual")}, {as_text(named("actual"))}, {named(other)} FROM sqlsplit_source
            ) AS chosen (segment, actual, label, {other}) WHERE label IS NOT NULL"""
    }


def _confusion() -> Macro:
    pairs = f"""
            SELECT segment, any_value(actual) AS actual, any_value(predicted) AS predicted, count(*) AS "rows"
            FROM sqlsplit_rows GROUP BY segment, label, {as_text("predicted")}"""
    return Macro(
        "confusion",
        "The rows with each pair of an actual and a predicted class.",
        ("actual", "predicted"),
        {},
        _pairs("predicted") | {"pairs": pairs},
        'SELECT ${groups}actual, predicted, "rows" FROM pairs ORDER BY segment, actual, predicted',
    )


def _curve_steps() -> Steps:
    wanted = "CAST($positive AS VARCHAR)"
    classes = "array_to_string(list(label ORDER BY label)[:8], ', ')"
    not_numbers = fail("'The score column ' || $score || ' must hold numbers.'")
    unclear = fail(f"$actual || ' has the classes ' || {classes} || '. Say which is positive.'")
    unknown = fail(f"'There is no class ' || {wanted} || '. Choose from ' || {classes} || '.'")
    return {
        **_pairs("score"),
        "labels": f"""
            SELECT label, any_value({is_number("typeof(score)")}) AS scored,
                CASE WHEN any_value({is_number("typeof(actual)")}) THEN TRY_CAST(label AS DOUBLE) END AS number
            FROM sqlsplit_rows GROUP BY label""",
        "chosen": f"""
            SELECT CASE WHEN NOT bool_and(scored) THEN {not_numbers}
                WHEN $positive IS NULL AND count(*) > 2 THEN {unclear}
                WHEN $positive IS NULL OR count(*) < 2 THEN last(label ORDER BY number, label)
                ELSE coalesce(min(label) FILTER (label = {wanted}), min(label) FILTER (lower(label) = lower({wanted})),
                    min(label) FILTER (number = TRY_CAST({wanted} AS DOUBLE)), {unknown}) END AS positive_label
            FROM labels""",
        "points": """
            SELECT segment, score, CAST(count(*) FILTER (label = positive_label) AS DOUBLE) AS positives,
                count(*) - positives AS negatives
            FROM sqlsplit_rows, chosen WHERE NOT coalesce(isnan(TRY_CAST(score AS DOUBLE)), score IS NULL)
            GROUP BY segment, score""",
        **curves.curve_steps("segment"),
    }


def _roc() -> Macro:
    return Macro(
        "roc",
        "The ROC curve from (0, 0) to (1, 1), thinned to about a thousand points.",
        ("actual", "score"),
        {"positive": "NULL"},
        _curve_steps() | {"thinned": curves.thinned("segment")},
        """
        SELECT ${groups}threshold, fpr, tpr FROM (
            SELECT segment, CAST('Infinity' AS DOUBLE) AS threshold, 0e0 AS fpr, 0e0 AS tpr FROM totals
            UNION ALL SELECT segment, threshold, fpr, tpr FROM thinned
        ) ORDER BY segment, threshold DESC, fpr, tpr""",
    )


def _auc() -> Macro:
    return Macro(
        "auc",
        "The area under the ROC curve, with ties pooled. NULL if the rows have only one class.",
        ("actual", "score"),
        {"positive": "NULL"},
        _curve_steps(),
        f"SELECT ${{groups}}{curves.AUC} AS auc FROM curve GROUP BY segment ORDER BY segment",
    )


def macros() -> list[Macro]:
    impurities = [_impurity("entropy", "entropy, in bits,", ENTROPY), _impurity("gini", "Gini impurity", GINI)]
    return [_rank(), *impurities, _contingency(), _confusion(), _roc(), _auc()]
