"""Steps that score rows with any model table, in DuckDB without dbt. Rows walk down the nodes, a level at a time."""

from sqlsplit.macros.dialect import NUMBERS, SOURCE
from sqlsplit.macros.duck.columns import is_of, is_text
from sqlsplit.macros.duck.dialect import DuckDB
from sqlsplit.macros.stored import items, member, stored_steps
from sqlsplit.model.ensemble import CLASS_TIE
from sqlsplit.schema.numbers import EXACT
from sqlsplit.schema.readings import READINGS, REFUSAL
from sqlsplit.sql import Steps

_EACH = "COLUMNS(sqlsplit_numbered.*)"
_DUCKDB = DuckDB()


def _read(value: str, when: str = "true") -> str:
    """An expression on `_EACH`, for the one column that `sqlsplit_input` names."""
    return f"coalesce(UNPACK(CASE WHEN alias({_EACH}) = sqlsplit_input.column_name AND {when} THEN {value} END))"


PREDICTIONS = """
    SELECT sqlsplit_numbered.* EXCLUDE (sqlsplit_row), sqlsplit_answers.prediction, sqlsplit_answers.probabilities
    FROM sqlsplit_numbered JOIN (
        SELECT id AS sqlsplit_row, probabilities, coalesce(label, CAST(number
            * CASE WHEN EXISTS (FROM inputs WHERE feature IS NULL) THEN exposure ELSE 1 END AS VARCHAR)) AS prediction
        FROM answers LEFT JOIN exposures USING (id)
    ) AS sqlsplit_answers USING (sqlsplit_row) ORDER BY sqlsplit_row ASC"""


def predict_steps() -> Steps:
    """They define what `PREDICTIONS` reads."""
    taken = "EXISTS (FROM described WHERE lower(column_name) IN ('prediction', 'probabilities'))"
    return {
        "sqlsplit_model": "SELECT * FROM $model",
        **SOURCE,
        "sqlsplit_numbered": "SELECT *, row_number() OVER () AS sqlsplit_row FROM sqlsplit_source",
        "described": """
            SELECT column_name, column_type FROM (DESCRIBE SELECT * FROM sqlsplit_source)""",
        **stored_steps(_DUCKDB, {taken: "'The rows already have a column prediction or probabilities. Rename it.'"}),
        **_input_steps(),
        **_walk_steps(),
        **_vote_steps(),
    }


def _category(text: str) -> str:
    """One spelling for equal values, whichever type or database printed them."""
    return f"""CASE WHEN input.by_number THEN CAST(TRY_CAST({text} AS DOUBLE) AS VARCHAR)
                WHEN input.derivation <> 'rank' THEN {text}
                WHEN input.type = 'INTERVAL' THEN CAST(epoch_us(TRY_CAST({text} AS INTERVAL)) AS VARCHAR)
                WHEN input.type = 'TIMESTAMP WITH TIME ZONE' THEN CAST(TRY_CAST({text} AS TIMESTAMPTZ) AS VARCHAR)
                ELSE {text} END"""


def _input_steps() -> Steps:
    """`inputs` has the column that each feature reads, and that of any exposure without a feature."""
    numbers, integers = (
        f"{is_of('type', *families)} AND {is_of('column_type', *families)}" for families in (NUMBERS, ["integer"])
    )
    absent = {"column_name IS NULL": "'The rows have no column ' || name || ', which the model needs.'"}
    return {
        "inputs": f"""
            SELECT feature, ordered, type, derivation, column_name, column_type,
                CAST({member("derived", "unlisted")} AS DOUBLE) AS unlisted,
                type = column_type OR type = 'VARCHAR' AND {is_text("column_type")} OR {integers} AS is_alike,
                {numbers} AND (NOT is_alike OR {is_of("type", "float")}) AS by_number
            FROM (
                FROM features UNION ALL BY NAME
                SELECT {member("document", "roles", "exposure")} AS name FROM header WHERE name IS NOT NULL
            ) LEFT JOIN described ON lower(column_name) = lower(name) WHERE {_DUCKDB.checked(absent)}""",
        "exposures": f"""
            SELECT sqlsplit_row AS id, {_read(_DUCKDB.as_number(_EACH))} AS exposure
            FROM sqlsplit_numbered, (SELECT inputs AS sqlsplit_input FROM inputs WHERE feature IS NULL)""",
        "ranks": f"""
            SELECT feature, {_category("(listed ->> (place - 1))")} AS category, min(place) AS place
            FROM {items("derived -> 'categories'", "features")} JOIN inputs AS input USING (feature) GROUP BY ALL""",
        # A row whose category no branch takes stops at the test, under the negative of its number.
        "tests": """
            SELECT test.node, test.threshold, test.threshold_text, coalesce(child.node, -1 - test.node) AS unseen, input
            FROM nodes AS test JOIN inputs AS input ON input.feature = test.feature
            LEFT JOIN nodes AS child ON child.parent = test.node AND child.takes_unseen""",
        "branches": f"""
            SELECT parent, node AS child, 'missing' AS key, missing_share AS part FROM nodes WHERE missing_share > 0
            UNION ALL SELECT parent, node, CAST(branch AS VARCHAR), 1 FROM nodes WHERE categories IS NULL
            UNION ALL SELECT DISTINCT parent, child, '=' || {_category("category")}, 1
            FROM (SELECT parent, node AS child, unnest(categories) AS category FROM nodes)
            JOIN tests ON node = parent""",
    }


def _walk_steps() -> Steps:
    """A branch is found by a key: 'missing', '0' and '1' for the sides of a threshold, or '=' and a category."""
    moment = f"""CASE WHEN typeof({_EACH}) LIKE '%ZONE' THEN make_timestamp(epoch_us(TRY_CAST({_EACH} AS TIMESTAMPTZ)))
                    ELSE TRY_CAST({_EACH} AS TIMESTAMP) END"""
    to_float, from_float = (
        READINGS["thresholds"][pair].value.replace("$value", "number")
        for pair in [("float", "double"), ("double", "float")]
    )
    refusal = REFUSAL.format(
        name="' || input.column_name || '",
        trained="' || input.type || '",
        scored="' || input.column_type || '",
        value="' || spelling || '",
    )
    return {
        "walk": f"""
            WITH RECURSIVE walking AS (
                SELECT sqlsplit_row AS id, node, 1e0 AS share
                FROM (SELECT sqlsplit_row FROM sqlsplit_numbered), nodes WHERE parent IS NULL
                UNION ALL (
                    WITH waiting AS (
                        SELECT id AS sqlsplit_row, input AS sqlsplit_input, threshold_text AS sqlsplit_limit,
                            input.is_alike OR input.by_number AND threshold_text IS NULL
                                AND (threshold IS NOT NULL OR 'FLOAT' NOT IN (input.type, input.column_type)) AS fits,
                            NOT fits OR threshold IS NULL OR input.derivation = 'rank' AS sqlsplit_needs_text,
                            struct_pack(id, node, share, unseen, threshold, fits := fits) AS sqlsplit_state
                        FROM walking JOIN tests USING (node)
                    ),
                    given AS (
                        SELECT unnest(sqlsplit_state), sqlsplit_input AS input,
                            {_read(_DUCKDB.as_number(_EACH))} AS number,
                            {_read(_DUCKDB.as_text(_EACH), "sqlsplit_needs_text")} AS spelling,
                            {_read(f"{_EACH} > cast_to_type(sqlsplit_limit, {_EACH})", "sqlsplit_input.is_alike")}
                                AS exceeds,
                            {_read(moment, "sqlsplit_input.derivation <> 'rank'")} AS moment
                        FROM waiting JOIN sqlsplit_numbered USING (sqlsplit_row)
                    ),
                    valued AS (
                        SELECT given.*, {_category("spelling")} AS own_category, CASE
                            WHEN input.derivation = 'rank' THEN
                                CASE WHEN spelling IS NOT NULL THEN coalesce(place, input.unlisted) END
                            WHEN input.derivation = 'weekday' THEN isodow(moment)
                            WHEN input.derivation = 'month' THEN month(moment)
                            WHEN input.derivation = 'hour' THEN hour(moment)
                            WHEN input.type = input.column_type THEN number
                            WHEN input.type = 'FLOAT' THEN {to_float}
                            WHEN input.column_type = 'FLOAT' THEN {from_float} ELSE number END AS value
                        FROM given
                        LEFT JOIN ranks ON ranks.feature = input.feature AND category = {_category("spelling")}
                    ),
                    keyed AS (
                        SELECT id, node, share, unseen, coalesce(CASE
                            WHEN spelling IS NOT NULL AND (NOT fits OR NOT input.is_alike AND abs(number) > {EXACT})
                                THEN {_DUCKDB.fail(f"'{refusal}'", "VARCHAR")}
                            WHEN input.derivation IS NOT NULL AND value IS NULL THEN NULL
                            WHEN NOT input.ordered THEN '=' || CASE WHEN input.derivation IS NULL THEN own_category
                                ELSE CAST(CAST(value AS INT) AS VARCHAR) END
                            WHEN coalesce(value > threshold, exceeds) THEN '1'
                            WHEN value IS NOT NULL OR spelling IS NOT NULL THEN '0' END, 'missing') AS key
                        FROM valued
                    )
                    SELECT id, coalesce(child, unseen), share * coalesce(part, 1)
                    FROM keyed LEFT JOIN branches ON parent = node AND branches.key = keyed.key
                )
            )
            SELECT * FROM walking"""
    }


def _vote_steps() -> Steps:
    """Numbers are added in one order, and votes as whole numbers, so the threads cannot change a result."""
    blends = f"(SELECT {member('document', 'trees')} <> '1' OR {member('document', 'spreads')} = 'true' FROM header)"
    link = f"(SELECT {member('document', 'link')} FROM header)"
    return {
        "ends": """
            SELECT id, node, tree, value, prediction, probabilities, share * say AS say FROM walk JOIN (
                SELECT CASE WHEN feature IS NULL THEN node ELSE -1 - node END AS node,
                    tree, value, prediction, probabilities,
                    vote / (SELECT sum(vote ORDER BY node) FROM nodes WHERE parent IS NULL) AS say
                FROM nodes
            ) USING (node)""",
        # Only an additive model has scores, and a link.
        "scores": f"""
            SELECT id, place, base + sum(if(place = adds_to + 1, value[1], 0) ORDER BY node) AS score
            FROM ends JOIN (
                SELECT place - 1 AS tree, CAST(item AS INT) AS adds_to FROM {items("document -> 'adds_to'", "header")}
            ) USING (tree), (SELECT place, CAST(item AS DOUBLE) AS base FROM {items("document -> 'base'", "header")})
            GROUP BY id, place, base""",
        "class_scores": f"""
            SELECT id, place, score FROM scores WHERE {link} = 'softmax'
            UNION ALL SELECT id, unnest([1, 2]), unnest([0, score]) FROM scores WHERE {link} = 'logit'""",
        "shares": f"""
            SELECT id, place, votes * 1e0 / sum(votes) OVER (PARTITION BY id) AS probability FROM (
                SELECT id, place, sum(CAST(1e30 * say * probabilities[place] AS HUGEINT)) AS votes
                FROM ends, classes WHERE {blends} AND {link} IS NULL GROUP BY ALL
                UNION ALL SELECT id, place, CAST(1e30 * exp(score - max(score) OVER (PARTITION BY id)) AS HUGEINT)
                FROM class_scores
            )""",
        "merit_terms": f"""
            SELECT place AS predicted, CAST(term[1] AS INT) + 1 AS place, term[2] AS factor FROM (
                SELECT place, unnest(CAST(item AS DOUBLE[][])) AS term
                FROM {items("document -> 'scoring' -> 'merits'", "header")}
            )""",
        "choices": f"""
            SELECT id, min(predicted) AS place FROM (
                SELECT id, predicted, sum(probability * factor) AS merit FROM shares JOIN merit_terms USING (place)
                GROUP BY id, predicted QUALIFY merit >= max(merit) OVER (PARTITION BY id) - {CLASS_TIE}
            ) GROUP BY id""",
        "answers": f"""
            SELECT id, label, NULL AS number,
                map((SELECT list(label ORDER BY place ASC) FROM classes), listed) AS probabilities
            FROM (
                SELECT id, prediction AS label, probabilities AS listed
                FROM ends WHERE NOT {blends} AND listed IS NOT NULL
                UNION ALL SELECT id, label, listed FROM choices JOIN classes USING (place)
                JOIN (SELECT id, list(probability ORDER BY place ASC) AS listed FROM shares GROUP BY id) USING (id)
            )
            UNION ALL SELECT id, NULL, sum(say * TRY_CAST(prediction AS DOUBLE) ORDER BY node), NULL
            FROM ends WHERE (SELECT is_regression FROM header) AND {link} IS NULL GROUP BY id
            UNION ALL SELECT id, NULL, CASE WHEN {link} = 'log' THEN exp(score) ELSE score END, NULL
            FROM scores WHERE (SELECT is_regression FROM header)""",
    }
