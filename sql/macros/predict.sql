{% macro predict(model, relation, prefix='', cutoff=none, positive=none) %}
    {% if cutoff is not none and not (cutoff is number and 0 <= cutoff <= 1) %}
        {{ sqlsplit._fail('cutoff must be a number from 0 to 1, not ' ~ cutoff ~ '.') }}
    {% endif %}
    {{ return(adapter.dispatch('predict', 'sqlsplit')(model, relation, prefix, cutoff, positive)) }}
{% endmacro %}

{#- Rows walk down the table of nodes, a level at a time. Where they end, they collect votes for the classes. -#}
{% macro duckdb__predict(model, relation, prefix, cutoff, positive) %}
{%- set stored = sqlsplit._stored_model(model) -%}
{%- if stored is none -%}
{#- Reading the model makes this fail, should it run before the model exists. -#}
SELECT * FROM {{ relation }}
WHERE (SELECT error('sqlsplit: This query was compiled before its model was built. Compile it again.') FROM {{ model }})
{%- else -%}
{%- set labels = range(1, stored.target.classes | length + 1) -%}
{%- set outputs = [prefix ~ 'prediction'] -%}
{%- for name in stored.scoring.columns %}{% do outputs.append(prefix ~ name) %}{% endfor -%}
{%- do sqlsplit._check_inputs(relation, stored, outputs) -%}
WITH RECURSIVE sqlsplit_numbered AS MATERIALIZED (
    SELECT *, row_number() OVER () AS sqlsplit_row FROM {{ relation }}
),
sqlsplit_inputs AS MATERIALIZED (
    SELECT sqlsplit_row AS id
    {%- for feature in stored.features %},
        {{ sqlsplit._input(feature) }} AS x{{ loop.index }}
    {%- endfor %}
    FROM sqlsplit_numbered AS source
),
-- A row whose category no branch takes stops at the test, under the negative of its number.
sqlsplit_tests AS MATERIALIZED (
    SELECT test.node, test.threshold, coalesce(child.node, -1 - test.node) AS unseen,
        list_position(CAST({{ sqlsplit._literal(stored.features | map(attribute='name') | list) }} AS VARCHAR[]), test.feature) AS input
    {%- for feature in stored.features %}{% if feature.ordered and not feature.by_number %},
        CAST(CASE WHEN input = {{ loop.index }} THEN test.threshold_text END AS {{ feature.type }}) AS limit{{ loop.index }}
    {%- endif %}{% endfor %}
    FROM {{ model }} AS test LEFT JOIN {{ model }} AS child ON child.parent = test.node AND child.takes_unseen
    WHERE test.feature IS NOT NULL
),
-- Each branch is found by a key: 'missing', '0' and '1' for the sides of a threshold, or '=' and a category.
sqlsplit_branches AS MATERIALIZED (
    SELECT parent, node AS child, 'missing' AS key, missing_share AS share FROM {{ model }} WHERE missing_share > 0
    UNION ALL SELECT parent, node, CAST(branch AS VARCHAR), 1 FROM {{ model }} WHERE categories IS NULL
    UNION ALL SELECT parent, node, '=' || unnest(categories), 1 FROM {{ model }}
),
sqlsplit_walk AS (
    SELECT id, node, 1e0 AS share FROM sqlsplit_inputs CROSS JOIN {{ model }} WHERE parent IS NULL
    UNION ALL
    SELECT id, coalesce(child, unseen), keyed.share * coalesce(branches.share, 1)
    FROM (
        SELECT id, node, share, unseen, coalesce(CASE
        {%- for feature in stored.features %}
            WHEN input = {{ loop.index }} THEN {{ sqlsplit._key(feature, loop.index) }}
        {%- endfor %}
            WHEN input IS NULL THEN error('sqlsplit: The model has changed since this query was compiled. Build it again.')
        END, 'missing') AS key
        FROM sqlsplit_walk JOIN sqlsplit_tests USING (node) JOIN sqlsplit_inputs USING (id)
    ) AS keyed LEFT JOIN sqlsplit_branches AS branches ON branches.parent = keyed.node AND branches.key = keyed.key
),
sqlsplit_ends AS (
    SELECT CASE WHEN feature IS NULL THEN node ELSE -1 - node END AS node, prediction, probabilities,
        vote / (SELECT sum(vote ORDER BY node) FROM {{ model }} WHERE parent IS NULL) AS say
    FROM {{ model }}
),
-- Whole numbers add up to the same in any order, so the threads cannot change a result.
sqlsplit_votes AS (
    SELECT id, min(prediction) AS leaf_prediction,
    {%- for label in labels %}
        {% if stored.trees == 1 and not stored.spreads -%}
        min(probabilities[{{ label }}])
        {%- else -%}
        CAST(sum(CAST(share * say * probabilities[{{ label }}] * 1e30 AS HUGEINT)) AS DOUBLE)
        {%- endif %} AS v{{ label }},
    {%- endfor %}
        list_sum([v{{ labels | join(', v') }}]) AS total
    FROM sqlsplit_walk JOIN sqlsplit_ends USING (node) GROUP BY id
)
SELECT source.* EXCLUDE (sqlsplit_row),
    CAST({{ sqlsplit._choice(stored, cutoff, positive) }} AS {{ stored.target.type }}) AS {{ sqlsplit._identifier(outputs[0]) }}
{%- for label in labels %},
    {{ sqlsplit._probability(stored, label) }} AS {{ sqlsplit._identifier(outputs[label]) }}
{%- endfor %}
FROM sqlsplit_numbered AS source JOIN sqlsplit_votes AS votes ON votes.id = source.sqlsplit_row
ORDER BY source.sqlsplit_row
{%- endif -%}
{% endmacro %}
