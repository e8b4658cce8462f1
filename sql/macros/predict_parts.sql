{#- The expressions of the scoring query that depend on the model. -#}

{% macro _check_inputs(relation, stored, outputs) %}
    {#- A file, a common table or an unbuilt model has no columns to look up. DuckDB then names what is missing. -#}
    {% set columns = [] if relation is string or relation.is_cte else adapter.get_columns_in_relation(relation) %}
    {% set names = columns | map(attribute='name') | map('lower') | list %}
    {% for feature in stored.features if names and feature.name | lower not in names %}
        {{ sqlsplit._fail(relation ~ ' has no column ' ~ feature.name ~ ', which is a feature of the model.') }}
    {% endfor %}
    {% for name in outputs if name | lower in names %}
        {{ sqlsplit._fail(relation ~ ' already has a column ' ~ name ~ '. Choose a prefix for the new columns.') }}
    {% endfor %}
{% endmacro %}

{#- An ordered value as its thresholds' type, and a category as its key. NaN becomes NULL. -#}
{% macro _input(feature) -%}
    {%- set value = 'source.' ~ sqlsplit._identifier(feature.name) -%}
    {%- set typed = 'CAST(' ~ value ~ ' AS ' ~ feature.type ~ ')' -%}
    {#- The factor is always 1. It stops DuckDB from ruling NaN out by Parquet statistics, which omit it. -#}
    {%- set number = 'nullif(CAST(' ~ value ~ " AS DOUBLE) * sign(1 + random()), CAST('NaN' AS DOUBLE))" -%}
    {%- if feature.by_number -%}
        {{ number }}
    {%- else -%}
        CASE WHEN {{ number if feature.family in ('integer', 'float', 'decimal') else value }} IS NULL THEN NULL
        {%- if feature.ordered %} ELSE {{ typed }}
        {%- elif feature.family == 'integer' %} WHEN {{ number }} <> floor({{ number }}) THEN 'unseen'
            ELSE coalesce('=' || TRY_{{ typed }}, 'unseen')
        {%- else %} ELSE ('=' || {{ typed }}) COLLATE "binary"
        {%- endif %} END
    {%- endif -%}
{%- endmacro %}

{% macro _key(feature, place) -%}
    {%- if feature.ordered -%}
        CASE WHEN x{{ place }} > {{ 'threshold' if feature.by_number else 'limit' ~ place }} THEN '1' WHEN x{{ place }} IS NOT NULL THEN '0' END
    {%- else -%}
        x{{ place }}
    {%- endif -%}
{%- endmacro %}

{% macro _probability(stored, label) -%}
    votes.v{{ label }}{{ ' / votes.total' if stored.trees > 1 or stored.spreads }}
{%- endmacro %}

{#- The predicted class, as text. -#}
{% macro _choice(stored, cutoff, positive) -%}
    {%- set classes = stored.target.classes -%}
    {%- set place = sqlsplit._positive(classes, positive) -%}
    {%- if cutoff is not none -%}
        {%- if classes | length != 2 -%}
            {{ sqlsplit._fail('A cutoff needs two classes, and there are ' ~ classes | length ~ '.') }}
        {%- endif -%}
        CASE WHEN {{ sqlsplit._probability(stored, place + 1) }} >= CAST('{{ cutoff | float }}' AS DOUBLE)
        THEN {{ sqlsplit._literal(classes[place]) }} ELSE {{ sqlsplit._literal(classes[1 - place]) }} END
    {%- elif stored.trees == 1 and not stored.spreads -%}
        votes.leaf_prediction
    {%- else -%}
        {#- The first class whose merit ties with the best. -#}
        [{{ sqlsplit._literal(classes) }}[list_position(
            [sqlsplit_merit >= list_max(sqlsplit_merits) - votes.total * {{ sqlsplit._model_format().class_tie }}
                FOR sqlsplit_merit IN sqlsplit_merits], true
        )] FOR sqlsplit_merits IN [[
        {%- for terms in stored.scoring.merits %}
            list_sum([{% for label, factor in terms %}votes.v{{ label | int + 1 }} * CAST('{{ factor | float }}' AS DOUBLE), {% endfor %}]),
        {%- endfor %}
        ]]][1]
    {%- endif -%}
{%- endmacro %}

{#- The place of the positive class. By default it is the last. -#}
{% macro _positive(classes, positive) %}
    {% set folded = classes | map('lower') | list %}
    {% if positive is none %}
        {{ return(classes | length - 1) }}
    {% elif positive | string in classes %}
        {{ return(classes.index(positive | string)) }}
    {% elif positive | lower in folded %}
        {{ return(folded.index(positive | lower)) }}
    {% endif %}
    {{ sqlsplit._fail('There is no class ' ~ positive ~ '. Choose from ' ~ classes[:8] | join(', ') ~ '.') }}
{% endmacro %}
