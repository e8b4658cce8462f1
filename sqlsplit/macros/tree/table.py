"""Steps that write a pruned tree as the model table of `sqlsplit.api.tables`."""

import json

from sqlsplit.macros.dialect import IS_NUMBER, Dialect
from sqlsplit.macros.thresholds import midpoint
from sqlsplit.macros.tree.coding import RARE
from sqlsplit.macros.tree.growth import IS_REGRESSION
from sqlsplit.macros.tree.options import DEEPEST, PRUNES
from sqlsplit.model.document import FORMAT, VOTING_VERSION
from sqlsplit.sql import Steps

MODEL_TABLE = f"""
    SELECT {VOTING_VERSION} AS format_version, 0 AS tree, 1e0 AS vote, own.place AS node, above.place AS parent,
        CAST(CASE WHEN own.positions IS NOT NULL THEN coalesce(categories, CAST(ARRAY[] AS TEXT[])) END AS TEXT[])
            AS categories,
        CAST(test.name AS VARCHAR) AS feature, test.threshold, CAST(test.threshold_text AS VARCHAR) AS threshold_text,
        test.missing_branch, own.size AS "rows", own.counts,
        CAST(CASE WHEN own.node = 1 THEN (SELECT document FROM header) END AS VARCHAR) AS model, own.branch,
        CAST(CAST(own.branch = coalesce(link.missing_branch, link.default_branch) AS INT) AS DOUBLE) AS missing_share,
        own.branch = link.default_branch AND NOT link.ordered AS takes_unseen,
        CAST(CASE WHEN {IS_REGRESSION} THEN CAST(own.value[1] AS VARCHAR) ELSE label END AS VARCHAR) AS prediction,
        CASE WHEN {IS_REGRESSION} THEN NULL WHEN {PRUNES} THEN own.value ELSE own.smoothed END AS probabilities,
        CASE WHEN {IS_REGRESSION} OR {PRUNES} THEN own.value END AS value,
        CASE WHEN {IS_REGRESSION} THEN own.variance END AS variance, test.unseen_branch,
        CASE WHEN {IS_REGRESSION} THEN own.mean END AS mean
    FROM final_nodes AS own LEFT JOIN final_nodes AS above ON above.node = own.node >> 1
    LEFT JOIN final_tests AS test ON test.parent = own.node LEFT JOIN final_tests AS link ON link.parent = above.node
    LEFT JOIN category_lists ON category_lists.node = own.node LEFT JOIN classes ON stratum = own.likeliest
    WHERE (SELECT passed FROM checks) ORDER BY own.place"""


def table_steps(dialect: Dialect) -> Steps:
    """They define what `MODEL_TABLE` reads."""
    as_number = f"{IS_NUMBER} AND (NOT is_coded OR {dialect.stored_type()} = 'DOUBLE')"
    return {
        "final_nodes": f"""
            SELECT node, feature, low, high, positions, has_missing, size, mean, variance,
                counts, smoothed, value, likeliest, CASE WHEN node > 1 THEN node & 1 END AS branch,
                CAST(row_number() OVER (ORDER BY node << ({DEEPEST} - depth), depth) - 1 AS INT) AS place
            FROM grown JOIN (
                SELECT node, array_agg(weight ORDER BY stratum) AS counts, array_agg(value ORDER BY stratum) AS value,
                    array_agg((weight + 1e0 / strata) / (whole + 1) ORDER BY stratum) AS smoothed,
                    (array_agg(stratum ORDER BY value DESC, stratum))[1] AS likeliest
                FROM (
                    SELECT *, count(*) OVER whole AS strata, sum(weight) OVER whole AS whole
                    FROM estimates WINDOW whole AS (PARTITION BY node)
                ) AS summed GROUP BY node
            ) AS gathered USING (node)""",
        "category_lists": f"""
            SELECT node, array_agg(exact ORDER BY position) AS categories
            FROM (SELECT node, feature, unnest(positions) AS position FROM final_nodes) AS held
            JOIN codes USING (feature, position) WHERE position <> {RARE} GROUP BY node""",
        # As `Node.default_branch`, a value that training did not see takes the last of the largest branches.
        "final_splits": f"""
            SELECT node >> 1 AS parent, feature,
                min(high) FILTER (WHERE branch = 0) AS position, min(low) FILTER (WHERE branch = 1) AS next,
                min(branch) FILTER (WHERE has_missing) AS missing_branch,
                min(branch) FILTER (WHERE {RARE} = ANY(positions)) AS unseen_branch,
                (array_agg(branch ORDER BY size DESC, branch DESC) FILTER (WHERE low IS NOT NULL))[1] AS largest
            FROM final_nodes WHERE node > 1 GROUP BY 1, 2""",
        "cut_points": f"""
            SELECT parent, name, type, family, ordered, is_coded, is_whole, exact, missing_branch, unseen_branch,
                coalesce(unseen_branch, largest) AS default_branch, CASE WHEN next IS NULL OR NOT ordered THEN NULL
                    WHEN is_coded THEN number ELSE {midpoint(dialect, "position", "next")} END AS number
            FROM final_splits JOIN kept USING (feature)
            LEFT JOIN (SELECT * FROM codes WHERE position <> {RARE}) AS places USING (feature, position)""",
        "final_tests": f"""
            SELECT *, CASE WHEN {as_number} THEN
                    CASE WHEN {PRUNES} AND is_whole THEN floor(number) ELSE number END END AS threshold,
                CASE WHEN number IS NOT NULL AND NOT ({as_number})
                    THEN coalesce(exact, {dialect.value_at("type", "number")}) END AS threshold_text
            FROM cut_points""",
        # As `output_names`, labels that differ only in letter case also get their place.
        "outputs": """
            SELECT stratum, 'probability_' || label
                || CASE WHEN count(*) OVER (PARTITION BY lower(label)) > 1 THEN '_' || stratum ELSE '' END AS name
            FROM classes""",
        "header": _header(dialect),
    }


def _header(dialect: Dialect) -> str:
    type_ = dialect.stored_type()
    criterion = f"CASE WHEN {IS_REGRESSION} THEN 'squared_error' WHEN {PRUNES} THEN 'entropy' ELSE 'gini' END"
    sizes = ("max_depth", "min_samples_leaf", "max_bins")
    parameters = {name: _json(f"CAST(CAST(${name} AS DOUBLE) AS INT)") for name in sizes}
    fixed = {"format": FORMAT, "algorithm": "CART", "kind": "tree", "spreads": False, "smoothing": 1.0, "trees": 1}
    document = _object(
        **{name: f"'{json.dumps(value)}'" for name, value in fixed.items()},
        **dict.fromkeys(("class_weights", "costs", "notices"), "'[]'"),
        parameters=_object(**parameters, criterion=_json(criterion), prune=_json("CAST($prune AS VARCHAR)")),
        target=_object(
            name=_json("name"),
            type=_json(f"CASE WHEN {IS_REGRESSION} THEN 'DOUBLE' ELSE {type_} END"),
            classes=_array(_json("label"), "classes", "stratum"),
            ordered=_json(IS_REGRESSION),
        ),
        features=_array(_object(name=_json("name"), type=_json(type_), ordered=_json("ordered")), "kept", "feature"),
        nodes=_json("(SELECT count(*) FROM final_nodes)"),
        scoring=_object(
            columns=_array(_json("name"), "outputs", "stratum"),
            merits=_array("'[[' || stratum || ', 1.0]]'", "classes", "stratum"),
        ),
    )
    return f"SELECT {document} AS document FROM described WHERE is_target"


def _json(value: str) -> str:
    return f"coalesce(CAST(to_json({value}) AS VARCHAR), 'null')"


def _object(**members: str) -> str:
    """JSON text, from that of the members. No two braces meet, as Jinja would read them."""
    listed = "\n    || ', ".join(f'"{name}": \' || {value}' for name, value in members.items())
    return f"'{{{listed} || '}}'"


def _array(item: str, rows: str, order: str) -> str:
    return f"(SELECT '[' || coalesce(string_agg({item}, ', ' ORDER BY {order}), '') || ']' FROM {rows})"
