{#- Scoring in SQL that any warehouse runs. Few have recursion to rely on, so each level is a join of its own. -#}

{% macro default__predict(model, relation, prefix, cutoff, positive, leaf) %}
{%- set stored = sqlsplit._scoring_model(model, cutoff, positive, leaf) -%}
{%- if stored is none %}{{ return(sqlsplit._stand_in(relation, model)) }}{% endif -%}
{%- if not sqlsplit._can_describe(relation) -%}
    {{ sqlsplit._fail('On ' ~ adapter.type() ~ ', predict must look up the columns of ' ~ relation ~ '. Make it a table or a view.') }}
{%- endif -%}
{%- set types, engine = sqlsplit._column_types(relation), sqlsplit._engine() -%}
{%- if not types %}{{ return(sqlsplit._stand_in(relation, relation)) }}{% endif -%}
{%- set columns, outputs = types | list, sqlsplit._outputs(stored, prefix, leaf) -%}
{%- do sqlsplit._check_inputs(relation, columns, stored, outputs) -%}
{%- set features, depth = stored.features, sqlsplit._depth(model) -%}
{%- set carried %}id{% for feature in features %}, x{{ loop.index }}{% endfor %}{% endset -%}
{%- set limits %}{% for feature in features %}{{ ', limit' ~ loop.index if feature.ordered and not feature.by_number }}{% endfor %}{% endset -%}
{%- set inputs, own = [], [] -%}
{%- for feature in features %}{% do inputs.append(sqlsplit._portable_input(feature.base, types)) %}{% endfor -%}
{%- for name in columns %}{% do own.append('sqlsplit_own.' ~ sqlsplit._identifier(name)) %}{% endfor -%}
-- An engine may number the rows once for each time that it reads them. Sorted, those that could swap numbers score the same.
WITH sqlsplit_numbered AS (
    SELECT sqlsplit_given.*{% for input in inputs %}, {{ input }} AS sqlsplit_x{{ loop.index }}{% endfor %},
        row_number() OVER ({{ 'ORDER BY ' ~ inputs | join(', ') if inputs }}) AS sqlsplit_row
    FROM {{ relation }} AS sqlsplit_given
),
{{ sqlsplit._portable_features(features) }},
sqlsplit_nodes AS (
    SELECT nodes.*, CASE WHEN feature IS NULL THEN 0
    {%- for feature in features %} WHEN feature = {{ sqlsplit._literal(feature.name) }} THEN {{ loop.index }}{% endfor %} ELSE -1 END AS tested
    FROM {{ model }} AS nodes
),
sqlsplit_tests AS (
    SELECT node, parent, takes_unseen, tested, threshold
    {%- for feature in features %}{% if feature.ordered and not feature.by_number %},
        {{ sqlsplit._cast('CASE WHEN tested = ' ~ loop.index ~ ' THEN threshold_text END', feature.type) }} AS limit{{ loop.index }}
    {%- endif %}{% endfor %}
    FROM sqlsplit_nodes
),
-- A row whose category no branch takes goes to the negative of its node's number, and stops unless a child stands there.
sqlsplit_stops AS (
    SELECT node AS entry, node, tested, threshold{{ limits }} FROM sqlsplit_tests
    UNION ALL SELECT -1 - parent, node, tested, threshold{{ limits }} FROM sqlsplit_tests WHERE takes_unseen
),
-- Each branch is found by a way: 'missing', '0' and '1' for the sides of a threshold, or '=' and a category.
sqlsplit_branches AS (
    SELECT parent, node AS child, 'missing' AS way, missing_share AS part FROM sqlsplit_nodes WHERE missing_share > 0
    UNION ALL SELECT parent, node, {{ sqlsplit._cast('branch', 'VARCHAR') }}, 1 FROM sqlsplit_nodes WHERE branch < 2
    UNION ALL {{ sqlsplit._category_branches(features) }}
),
sqlsplit_level0 AS (
    SELECT {{ carried }}, node, tested, threshold{{ limits }}, {{ sqlsplit._cast('1', 'DOUBLE') }} AS portion
    FROM sqlsplit_inputs CROSS JOIN sqlsplit_tests WHERE parent IS NULL
),
{%- set way %}coalesce(CASE WHEN tested = 0 THEN 'ended'
    {%- for feature in features %}
                WHEN tested = {{ loop.index }} THEN {{ sqlsplit._key(feature, loop.index) }}
    {%- endfor %} END, 'missing'){% endset %}
{%- for level in range(depth) %}
sqlsplit_level{{ level + 1 }} AS (
    SELECT {{ carried }}, coalesce(stops.node, reached) AS node, coalesce(stops.tested, 0) AS tested, threshold{{ limits }}, portion
    FROM (
        SELECT {{ carried }}, CASE WHEN tested = 0 THEN node ELSE coalesce(child, -1 - node) END AS reached,
            keyed.portion * coalesce(part, 1) AS portion
        FROM (SELECT *, {{ way }} AS taken FROM sqlsplit_level{{ level }}) AS keyed
        LEFT JOIN sqlsplit_branches AS branches ON branches.parent = keyed.node AND branches.way = keyed.taken
    ) AS moved LEFT JOIN sqlsplit_stops AS stops ON stops.entry = moved.reached
),
{%- endfor %}
sqlsplit_ends AS (
    SELECT id, portion, nodes.node AS node, tree, {{ 'value' if stored.link else 'prediction, probabilities' }},
        {{ sqlsplit._cast('vote', 'DOUBLE') }} / all_votes AS say
    FROM sqlsplit_level{{ depth }} AS walk
    JOIN {{ model }} AS nodes ON nodes.node = CASE WHEN walk.node < 0 THEN -1 - walk.node ELSE walk.node END
    CROSS JOIN (SELECT sum(CASE WHEN parent IS NULL THEN vote END) AS all_votes, count(*) AS all_nodes FROM {{ model }}) AS whole
    WHERE {{ sqlsplit._unless({
        'walk.tested <> 0 OR all_nodes <> ' ~ stored.nodes | int: "'The model has changed since this query was compiled. Build it again.'"
    }) }}
),
{%- if stored.link %}
sqlsplit_scores AS (
    SELECT id
    {%- for base in stored.base %}{% set label = loop.index0 %},
        {{ sqlsplit._double(base) }} + sum(CASE WHEN tree IN ({% for own in stored.adds_to %}{{ loop.index0 ~ ', ' if own == label }}{% endfor %}-1)
            THEN {{ engine.element.format('ends.value', 1) }} ELSE 0 END) AS score{{ loop.index }}
    {%- endfor %}
    FROM sqlsplit_ends AS ends GROUP BY id
),
{{ sqlsplit._unlinked(stored) }}
{%- else %}
sqlsplit_votes AS (
    SELECT id, {{ 'sum(say * ' ~ sqlsplit._cast('prediction', 'DOUBLE') ~ ')' if stored.is_regression else 'min(prediction)' }} AS leaf_prediction
    {{- ', min(node) AS leaf' if leaf }}
    {%- for label in range(1, stored.target.classes | length + 1) %},
        sum(portion * say * {{ engine.element.format('ends.probabilities', label) }}) AS v{{ label }}
    {%- endfor %}
    FROM sqlsplit_ends AS ends GROUP BY id
)
{%- endif %}
{{- sqlsplit._scored_rows(stored, columns, own | join(', '), outputs, cutoff, positive, leaf) }}
{% endmacro %}

{#- How many tests lie on the longest way to a leaf. Parents come first. -#}
{% macro _depth(model) %}
    {% set depths = {none: 0} %}
    {% for node, parent in run_query('SELECT node, parent FROM ' ~ model ~ ' WHERE feature IS NOT NULL ORDER BY node').rows %}
        {% do depths.update({node: depths.get(parent, 0) + 1}) %}
    {% endfor %}
    {{ return(depths.values() | max) }}
{% endmacro %}

{#- The branches that categories take. Only text, truths and whole numbers are printed alike by every engine. -#}
{% macro _category_branches(features) -%}
    {%- set reprinted = [] -%}
    {%- for feature in features %}{% if not feature.ordered and feature.kind not in ('text', 'boolean', 'integer') -%}
        {%- set own = 'CASE WHEN tested = ' ~ loop.index ~ ' THEN item END' -%}
        {%- do reprinted.append(sqlsplit._stored_key(own, feature)) -%}
    {%- endif %}{% endfor -%}
    SELECT listed.parent, child, {{ 'coalesce(' ~ reprinted | join(', ') ~ ', ' if reprinted }}'=' || item{{ ')' if reprinted }}, 1 FROM (
        SELECT parent, child, {{ sqlsplit._engine().unnested.format('(SELECT parent, node AS child, categories AS items FROM sqlsplit_nodes) AS holder') }}
    ) AS listed{{ ' JOIN sqlsplit_tests AS tests ON tests.node = listed.parent' if reprinted }}
{%- endmacro %}
