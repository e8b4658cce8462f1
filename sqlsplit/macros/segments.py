"""Steps that describe a stored tree's leaves, as `sqlsplit.evaluation.segments` does on the training rows."""

from sqlsplit.evaluation.segments import Z_95
from sqlsplit.macros.dialect import Dialect
from sqlsplit.macros.stored import member, stored_steps
from sqlsplit.macros.target import named_positive
from sqlsplit.schema.columns import CALENDAR_NAMES, FAMILIES
from sqlsplit.sql import Steps, commas, double

SEGMENTS = """
    SELECT coalesce(words, 'all rows') AS segment, label AS class, "rows", share, rate, low, high, lift, capture,
        coalesce(condition, 'true') AS sql, node AS leaf
    FROM figures LEFT JOIN classes USING (place) LEFT JOIN in_words USING (node) LEFT JOIN in_sql USING (node)
    ORDER BY standing"""


def segment_steps(dialect: Dialect) -> Steps:
    """They define what `SEGMENTS` reads."""
    faults = {
        f"{member('document', 'kind')} <> 'tree'": (
            f"'Segments need a single tree, and this model is of the kind ' || {member('document', 'kind')} || '.'"
        ),
        f"CAST($positive AS VARCHAR) IS NOT NULL AND {member('document', 'target', 'ordered')} = 'true'": (
            "'positive names a class, and this model predicts a number. Leave it out.'"
        ),
    }
    return {
        "sqlsplit_model": "SELECT * FROM $model",
        **stored_steps(dialect, faults),
        **_path_steps(dialect),
        **_word_steps(dialect),
        **_condition_steps(),
        **_figure_steps(dialect),
    }


def _path_steps(dialect: Dialect) -> Steps:
    """`links` has the test that leads to each node, and `paths` the links on the way to each leaf."""
    has_ranks = {"derivation = 'rank'": "'Segments cannot describe the ranks of ' || name || '.'"}
    return {
        "branches": """
            SELECT child.node AS link, child.parent, child.branch, child.categories, child."rows", test.feature,
                test.threshold, test.threshold_text, test.missing_branch, test.unseen_branch,
                child.categories IS NOT NULL OR test.threshold IS NOT NULL AND child.branch < 2
                    OR test.threshold_text IS NOT NULL AND child.branch < 2 OR child.branch = 0 AS known
            FROM nodes AS child JOIN nodes AS test ON test.node = child.parent""",
        "links": f"""
            SELECT *, coalesce(unseen_branch, first_value(branch) OVER (
                PARTITION BY parent ORDER BY known DESC, "rows" DESC, branch DESC
            )) AS default_branch
            FROM branches JOIN features USING (feature) WHERE {dialect.checked(has_ranks)}""",
        "paths": """
            WITH RECURSIVE climbing AS (
                SELECT node, node AS link FROM nodes WHERE feature IS NULL
                UNION ALL SELECT node, parent FROM climbing JOIN branches USING (link)
            )
            SELECT * FROM climbing""",
        "members": """
            SELECT link, parent, unnest(categories) AS category, generate_subscripts(categories, 1) AS place
            FROM branches""",
    }


def _word_steps(dialect: Dialect) -> Steps:
    """As `sqlsplit.views.conditions`, with one condition for each feature."""
    is_whole = f"derivation IS NOT NULL OR {dialect.contains('type', '^(' + FAMILIES['integer'] + ')$$')}"
    number = f"CAST(CASE WHEN {is_whole} THEN floor(threshold) ELSE threshold END AS VARCHAR)"
    limit = f"coalesce(threshold_text, regexp_replace({number}, '[.]0$$', ''))"
    calendar = " ".join(
        f"WHEN derivation = '{kind}' THEN (ARRAY[{commas(map(repr, names))}])[CAST(category AS INT)]"
        for kind, names in CALENDAR_NAMES.items()
    )
    return {
        "ranges": f"""
            SELECT node, feature, min(link) AS first_link, bool_and(known) AS known,
                bool_and(coalesce(branch = missing_branch, false)) AS missing,
                count(categories) FILTER (WHERE branch IS DISTINCT FROM unseen_branch) AS lists,
                (array_agg({limit} ORDER BY link DESC) FILTER (WHERE branch = 1))[1] AS above,
                (array_agg({limit} ORDER BY link DESC) FILTER (WHERE branch = 0))[1] AS upto
            FROM paths JOIN links USING (link) GROUP BY node, feature""",
        # The branch for unseen categories is described by those that it does not take.
        "mentions": f"""
            SELECT node, feature, min(links.link * 1e6 + place) AS place,
                CASE {calendar} WHEN category = '' OR category <> trim(category) OR category LIKE '%,%'
                    THEN '"' || category || '"' ELSE category END AS shown,
                CASE WHEN bool_and(members.link = links.link) THEN count(*) ELSE 0 END AS lists
            FROM paths JOIN links USING (link) JOIN members USING (parent)
            WHERE (members.link = links.link) = (branch IS DISTINCT FROM unseen_branch)
            GROUP BY node, feature, derivation, category""",
        "sets": """
            SELECT node, feature, CASE WHEN count(*) > 1
                THEN CASE WHEN lists = 0 THEN 'not ' ELSE '' END
                    || 'in {' || string_agg(shown, ', ' ORDER BY place) || '}'
                ELSE CASE WHEN lists = 0 THEN '!= ' ELSE '= ' END || min(shown) END AS listed
            FROM mentions JOIN ranges USING (node, feature, lists) GROUP BY node, feature, lists""",
        "phrases": """
            SELECT node, first_link, missing AND known AND count(*) OVER (PARTITION BY node) > 1 AS is_bracketed,
                CASE WHEN NOT known OR lists > 0 AND listed IS NULL THEN feature || ' is missing' ELSE coalesce(
                    feature || ' ' || listed, above || ' < ' || feature || ' <= ' || upto, feature || ' <= ' || upto,
                    feature || ' > ' || above, feature || ' is known'
                ) || CASE WHEN missing THEN ' or missing' ELSE '' END END AS phrase
            FROM ranges LEFT JOIN sets USING (node, feature)""",
        "in_words": """
            SELECT node, string_agg(
                CASE WHEN is_bracketed THEN '(' || phrase || ')' ELSE phrase END, ' and ' ORDER BY first_link
            ) AS words FROM phrases GROUP BY node""",
    }


def _quoted(text: str, mark: str) -> str:
    mark = mark.replace("'", "''")
    return f"'{mark}' || replace({text}, '{mark}', '{mark}{mark}') || '{mark}'"


def _condition_steps() -> Steps:
    """Unlike the words, the SQL also places the values that training did not see."""
    column, is_float = _quoted("name", '"'), "type IN ('FLOAT', 'DOUBLE')"
    number, text, category = (
        _quoted(each, "'") for each in ("CAST(threshold AS VARCHAR)", "threshold_text", "category")
    )
    return {
        "literals": f"""
            SELECT links.link, string_agg({category}, ', ' ORDER BY members.link, place) AS listed
            FROM links JOIN members USING (parent) WHERE (members.link = links.link) = (branch <> default_branch)
            GROUP BY links.link""",
        "operands": f"""
            SELECT *, CASE WHEN derivation IS NOT NULL THEN 'extract(' || replace(derivation, 'weekday', 'isodow')
                        || ' FROM ' || {column}
                            || CASE WHEN type LIKE '%ZONE' THEN ' AT TIME ZONE ''UTC'')' ELSE ')' END
                    WHEN {is_float} THEN 'nullif(' || {column} || ', ''NaN'')' ELSE {column} END AS operand,
                coalesce({text}, CASE WHEN {is_float} THEN {number} || '::float8' END, CAST(threshold AS VARCHAR))
                    AS bound
            FROM links LEFT JOIN literals USING (link)""",
        "comparisons": """
            SELECT link, known, operand, branch = coalesce(missing_branch, default_branch) AS takes_missing,
                operand || CASE WHEN NOT known THEN ' IS NULL' ELSE coalesce(
                    CASE WHEN branch = 0 THEN ' <= ' ELSE ' > ' END || bound,
                    CASE WHEN branch = default_branch THEN ' NOT' ELSE '' END || ' IN (' || listed || ')',
                        ' IS NOT NULL'
                ) END AS comparison
            FROM operands""",
        "in_sql": """
            SELECT node, string_agg(CASE WHEN known AND takes_missing
                THEN '(' || comparison || ' OR ' || operand || ' IS NULL)' ELSE comparison END, ' AND ' ORDER BY link
            ) AS condition FROM paths JOIN comparisons USING (link) GROUP BY node""",
    }


def _figure_steps(dialect: Dialect) -> Steps:
    first, second = (Z_95**3 + Z_95) / 4, (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / 96
    fisher = f"{double(Z_95)} + ({double(first)} + {double(second)} / freedom) / freedom"
    return {
        "chosen": f"""
            SELECT CASE WHEN CAST($positive AS VARCHAR) IS NULL THEN coalesce(
                    (SELECT CAST({member("document", "positive")} AS INT) + 1 FROM header),
                        CASE WHEN count(*) = 2 THEN 2 END)
                ELSE {named_positive(dialect, "place", "INT")}
                END AS positive_place
            FROM classes""",
        "leaf_counts": """
            SELECT node, unnest(counts) AS weight, generate_subscripts(counts, 1) AS place, coalesce(mean, 1) AS unit
            FROM nodes WHERE feature IS NULL""",
        "leaf_totals": """
            SELECT node, place, weight * unit AS total, sum(weight * unit) OVER (PARTITION BY place) AS whole,
                sum(weight) OVER (PARTITION BY node) AS weight, sum(weight) OVER () AS all_weight,
                min(unit) OVER () >= 0 AS has_ratios
            FROM leaf_counts""",
        # Wilson's interval for a rate, and Student's for a mean.
        "rates": f"""
            SELECT node, place, "rows", total, total / nullif(weight, 0) AS rate, all_weight, is_regression, variance,
                CASE WHEN has_ratios THEN nullif(whole, 0) END AS whole, {double(Z_95**2)} / nullif("rows", 0) AS pull,
                CASE WHEN "rows" >= 2 THEN "rows" - 1 END AS freedom,
                CASE WHEN {member("document", "parameters", "criterion")} = 'poisson' THEN 0e0 END AS floor_at
            FROM (SELECT node, "rows", variance, prediction AS label FROM nodes) AS leaves
            JOIN leaf_totals USING (node) CROSS JOIN header CROSS JOIN chosen
            LEFT JOIN (SELECT label, place AS own_place FROM classes) AS own USING (label)
            WHERE place = coalesce(positive_place, own_place, 1)""",
        "intervals": f"""
            SELECT *, CASE WHEN is_regression THEN rate ELSE (rate + pull / 2) / (1 + pull) END AS centre,
                CASE WHEN is_regression THEN sqrt(variance / freedom)
                        * CASE floor(freedom) WHEN 1 THEN 12.706e0 WHEN 2 THEN 4.303e0 ELSE {fisher} END
                    ELSE sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull) END AS reach,
                row_number() OVER (ORDER BY rate DESC NULLS LAST, "rows" DESC, node) AS standing
            FROM rates""",
        "figures": """
            SELECT node, place, standing, "rows", "rows" / sum("rows") OVER () AS share, rate,
                CASE WHEN centre - reach < CASE WHEN is_regression THEN floor_at ELSE 0 END THEN 0
                    ELSE centre - reach END AS low,
                CASE WHEN centre + reach > 1 AND NOT is_regression THEN 1 ELSE centre + reach END AS high,
                rate * all_weight / whole AS lift,
                sum(total) OVER (PARTITION BY place ORDER BY standing) / whole AS capture
            FROM intervals""",
    }
