{% macro predict(model, relation, prefix='', cutoff=none, positive=none, leaf=false) %}
    {% if cutoff is not none and not (cutoff is number and 0 <= cutoff <= 1) %}
        {{ sqlsplit._fail('cutoff must be a number from 0 to 1, not ' ~ cutoff ~ '.') }}
    {% endif %}
    {{ return(adapter.dispatch('predict', 'sqlsplit')(model, relation, prefix, cutoff, positive, leaf)) }}
{% endmacro %}

{% macro duckdb__predict() %}{{ return(sqlsplit._walk(*varargs)) }}{% endmacro %}
{% macro postgres__predict() %}{% do sqlsplit._steady_planner() %}{{ return(sqlsplit._walk(*varargs)) }}{% endmacro %}

{#- Rows walk down the table of nodes, a level at a time. Where they end, they collect votes for the classes, or numbers. -#}
{% macro _walk(model, relation, prefix, cutoff, positive, leaf) %}
{%- set stored = sqlsplit._scoring_model(model, cutoff, positive, leaf) -%}
{%- if stored is none %}{{ return(sqlsplit._stand_in(relation, model)) }}{% endif -%}
{%- set columns = sqlsplit._columns(relation) -%}
{%- set dialect = adapter.dispatch('_scoring', 'sqlsplit')(columns) -%}
{%- set outputs = sqlsplit._outputs(stored, prefix, leaf) -%}
{%- do sqlsplit._check_inputs(relation, columns, stored, outputs) -%}
{%- set labels = range(1, stored.target.classes | length + 1) -%}
{%- set changed = "'The model has changed since this query was compiled. Build it again.'" -%}
WITH RECURSIVE sqlsplit_numbered AS MATERIALIZED (
    SELECT {{ dialect.numbered }}, row_number() OVER () AS sqlsplit_row FROM (SELECT * FROM {{ relation }}) AS sqlsplit_record
),
{{ sqlsplit._inputs(model, relation, columns, stored.features | map(attribute='base') | list, dialect) }},
{{ sqlsplit._derived(model, stored.features, dialect) }},
sqlsplit_nodes AS (
    SELECT *, array_position({{ sqlsplit._literal(stored.features | map(attribute='name') | list) }}, CAST(feature AS TEXT)) AS input
    FROM {{ model }}
),
-- A row whose category no branch takes stops at the test, under the negative of its number.
sqlsplit_tests AS MATERIALIZED (
    SELECT test.node, test.input, test.threshold, coalesce(child.node, -1 - test.node) AS unseen
    {%- for feature in stored.features %}{% if feature.ordered and not feature.by_number %},
        {{ sqlsplit._cast('CASE WHEN test.input = ' ~ loop.index ~ ' THEN ' ~ sqlsplit._limit(feature, dialect) ~ ' END', feature.type) }} AS limit{{ loop.index }}
    {%- endif %}{% endfor %}
    FROM sqlsplit_nodes AS test LEFT JOIN sqlsplit_nodes AS child ON child.parent = test.node AND child.takes_unseen
    WHERE test.feature IS NOT NULL
),
-- Each branch is found by a key: 'missing', '0' and '1' for the sides of a threshold, or '=' and a category.
-- A category is printed anew, as the database that stored it may have printed it differently.
-- Nanoseconds are not, since rounding them would merge categories.
sqlsplit_branches AS MATERIALIZED (
    SELECT parent, node AS child, 'missing' AS key, missing_share AS share FROM sqlsplit_nodes WHERE missing_share > 0
    UNION ALL SELECT parent, node, CAST(branch AS TEXT), 1 FROM sqlsplit_nodes WHERE categories IS NULL
    UNION ALL SELECT parent, child, '=' || CASE WHEN input IS NULL THEN NULL
    {%- for feature in stored.features %}{% if not feature.ordered and feature.kind != 'text' and not feature.type.endswith('_NS') %}
        WHEN input = {{ loop.index }} THEN CAST({{ sqlsplit._cast(sqlsplit._spelt('category', feature), feature.type) }} AS TEXT)
    {%- endif %}{% endfor %} ELSE category END, 1
    FROM (SELECT parent, node AS child, unnest(categories) AS category FROM sqlsplit_nodes) AS listed
    JOIN sqlsplit_tests ON node = parent
),
sqlsplit_walk AS (
    SELECT id, node, CAST(1 AS DOUBLE PRECISION) AS share FROM sqlsplit_inputs CROSS JOIN sqlsplit_nodes WHERE parent IS NULL
    UNION ALL
    SELECT id, coalesce(child, unseen), keyed.share * coalesce(branches.share, 1)
    FROM (
        SELECT id, node, share, unseen, coalesce(CASE
        {%- for feature in stored.features %}
            WHEN input = {{ loop.index }} THEN {{ sqlsplit._key(feature, loop.index) }}
        {%- endfor %}
            WHEN input IS NULL THEN {{ adapter.dispatch('_error', 'sqlsplit')(changed) }}
        END, 'missing') AS key
        FROM sqlsplit_walk JOIN sqlsplit_tests USING (node) JOIN sqlsplit_inputs USING (id)
    ) AS keyed LEFT JOIN sqlsplit_branches AS branches ON branches.parent = keyed.node AND branches.key = keyed.key
),
{%- if stored.link %}
{{ sqlsplit._added_up(stored) }}
{%- else %}
sqlsplit_ends AS (
    SELECT CASE WHEN feature IS NULL THEN node ELSE -1 - node END AS node, prediction, probabilities,
        vote / (SELECT sum(vote ORDER BY node) FROM sqlsplit_nodes WHERE parent IS NULL) AS say
    FROM sqlsplit_nodes
),
-- Numbers are added in one order, and votes as whole numbers, so the threads cannot change a result.
sqlsplit_votes AS (
    SELECT id, {{ 'sum(say * CAST(prediction AS DOUBLE PRECISION) ORDER BY node)' if stored.is_regression else 'min(prediction)' }} AS leaf_prediction
    {{- ', min(node) AS leaf' if leaf }}
    {%- for label in labels %},
        {% if stored.blends -%}
        CAST(sum({{ sqlsplit._cast('1e30 * share * say * probabilities[' ~ label ~ ']', 'HUGEINT') }}) AS DOUBLE PRECISION)
        {%- else -%}
        min(probabilities[{{ label }}])
        {%- endif %} AS v{{ label }}
    {%- endfor %}
    FROM sqlsplit_walk JOIN sqlsplit_ends USING (node) GROUP BY id
)
{%- endif %}
{{- sqlsplit._scored_rows(stored, columns, dialect.own_columns, outputs, cutoff, positive, leaf) }}
ORDER BY sqlsplit_own.sqlsplit_row
{% endmacro %}

{#- As `_stored_model`, once the options have been found to suit the model. -#}
{% macro _scoring_model(model, cutoff, positive, leaf) %}
    {% set stored = sqlsplit._stored_model(model) %}
    {% if stored and stored.is_regression and (cutoff is not none or positive is not none) %}
        {{ sqlsplit._fail('cutoff and positive apply to classes, and this model predicts a number. Leave them out.') }}
    {% elif stored and leaf and stored.blends %}
        {{ sqlsplit._fail('leaf=true needs a single tree that sends each row to one leaf, and this model blends several.') }}
    {% endif %}
    {{ return(stored) }}
{% endmacro %}

{#- The query's end, which gives each row of `sqlsplit_numbered` its answers from `sqlsplit_votes`. -#}
{% macro _scored_rows(stored, columns, own_columns, outputs, cutoff, positive, leaf) %}
{%- set labels = range(1, stored.target.classes | length + 1) -%}
{%- set tallies = stored.blends and not stored.is_regression -%}
{%- if tallies %},
sqlsplit_tallies AS {{ 'MATERIALIZED ' if not sqlsplit._engine() }}(
    SELECT *, {{ sqlsplit._total(('v' ~ labels | join(' v')).split()) }} AS total,
        greatest({{ sqlsplit._merits(stored) | join(', ') }}) AS best
    FROM sqlsplit_votes AS votes
)
{%- endif %}
SELECT {{ own_columns }},
    {{ 'votes.leaf_prediction' if stored.is_regression else sqlsplit._cast(sqlsplit._choice(stored, cutoff, positive), stored.target.type) }}
    {%- if stored.exposure %} * {{ sqlsplit._cast('sqlsplit_own.' ~ sqlsplit._column(columns, stored.exposure), 'DOUBLE') }}{% endif %} AS {{ sqlsplit._identifier(outputs[0]) }}
{%- for label in labels %},
    {{ sqlsplit._probability(stored, label) }} AS {{ sqlsplit._identifier(outputs[label]) }}
{%- endfor %}
{%- if leaf %},
    votes.leaf AS {{ sqlsplit._identifier(outputs[-1]) }}
{%- endif %}
FROM sqlsplit_numbered AS sqlsplit_own
JOIN {{ 'sqlsplit_tallies' if tallies else 'sqlsplit_votes' }} AS votes ON votes.id = sqlsplit_own.sqlsplit_row
{%- endmacro %}
