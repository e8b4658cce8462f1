{#- Reads the scored columns for the portable `predict`. It converts no text, so the kinds of type must be the same. -#}

{#- A column as an ordered value, or as the way of its category. A missing value is NULL. -#}
{% macro _portable_input(feature, types) -%}
    {%- set name = sqlsplit._existing(types | list, feature.name) -%}
    {%- set value, kind = 'sqlsplit_given.' ~ sqlsplit._identifier(name), types[name].kind -%}
    {%- set fitting = {
        'integer': ['number', 'float'], 'float': ['number', 'float'], 'timestamp_ns': ['timestamp'], 'time_ns': ['time'],
        'double': ['number', 'float'] if feature.ordered else ['number'], 'decimal': ['number', 'float'] if feature.ordered else ['number'],
    } -%}
    {%- if kind not in fitting.get(feature.kind, [feature.kind]) -%}
        {{ sqlsplit._fail('The model learned ' ~ feature.name ~ ' as ' ~ feature.type ~ ', but here it is ' ~ types[name].type
            ~ '. Convert the column to the type that it had in training, or fit the model again.') }}
    {%- elif not feature.ordered and kind in ('zoned timestamp', 'zoned time') -%}
        {{ sqlsplit._fail(feature.name ~ ' has categories with time zones. To score them here, use `sqlsplit export --format dbt`.') }}
    {%- endif -%}
    CASE WHEN {{ sqlsplit._is_known(value, kind) }} THEN {% if feature.by_number -%}
        {{ sqlsplit._cast(value, 'DOUBLE') }}
    {%- elif feature.ordered -%}
        {{ value }}
    {%- elif feature.kind == 'integer' -%}
        CASE WHEN {{ value }} = floor({{ value }}) AND {{ value }} BETWEEN -9e37 AND 9e37
            THEN '=' || {{ sqlsplit._cast(sqlsplit._cast(value, 'HUGEINT'), 'VARCHAR') }} ELSE 'unseen' END
    {%- elif feature.kind in ('text', 'boolean') -%}
        '=' || {{ sqlsplit._as_text(value, kind) }}
    {%- elif feature.kind == 'interval' -%}
        '=' || {{ sqlsplit._cast(value, 'VARCHAR') }}
    {%- else -%}
        {{ sqlsplit._stored_key(value, feature) }}
    {%- endif %} END
{%- endmacro %}

{#- The way of a category, as this engine prints it. -#}
{% macro _stored_key(value, feature) -%}
    {%- set type = 'DOUBLE' if feature.kind == 'decimal' else feature.type -%}
    '=' || {{ value if feature.kind in ('text', 'boolean', 'integer') else sqlsplit._cast(sqlsplit._cast(value, type), 'VARCHAR') }}
{%- endmacro %}

{#- The step `sqlsplit_inputs`, in which each column that was read has become its feature. -#}
{% macro _portable_features(features) -%}
{%- set engine = sqlsplit._engine() -%}
sqlsplit_inputs AS (
    SELECT sqlsplit_row AS id
    {%- for feature in features %}{% set value = 'sqlsplit_x' ~ loop.index %},
        {% if not feature.derived -%}
            {{ value }}
        {%- elif feature.derived.kind == 'rank' -%}
            CASE WHEN {{ value }} IS NOT NULL THEN coalesce(sqlsplit_rank{{ loop.index }}, {{ feature.derived.unlisted | float }}) END
        {%- else -%}
            {%- set parts = engine.date_parts.get(feature.base.kind, engine.date_parts.timestamp) -%}
            {%- set part = parts[feature.derived.kind].replace('sqlsplit_value', value) -%}
            {{ part if feature.ordered else "'=' || " ~ sqlsplit._cast(part, 'VARCHAR') }}
        {%- endif %} AS x{{ loop.index }}
    {%- endfor %}
    FROM sqlsplit_numbered
    {%- for feature in features %}{% if feature.derived and feature.derived.kind == 'rank' %}
    LEFT JOIN ({{ sqlsplit._ranks(feature, loop.index) }}) AS sqlsplit_ranks{{ loop.index }} ON sqlsplit_way{{ loop.index }} = sqlsplit_x{{ loop.index }}
    {%- endif %}{% endfor %}
)
{%- endmacro %}

{#- Engines agree on no table of constants, so the categories come as one text, each after six digits for its rank. -#}
{% macro _ranks(feature, place) -%}
    {%- set engine, items = sqlsplit._engine(), [] -%}
    {%- for category in feature.derived.categories %}{% do items.append('%06d' % loop.index ~ category) %}{% endfor -%}
    {%- set mark = '~' ~ local_md5(items | join)[:6] if '~' in items | join else '~' -%}
    {%- set listed = engine.split.format(sqlsplit._literal(items | join(mark)), sqlsplit._literal(mark)) -%}
    SELECT {{ sqlsplit._stored_key('substring(item, 7)', feature.base) }} AS sqlsplit_way{{ place }},
        min({{ sqlsplit._cast('substring(item, 1, 6)', 'INTEGER') }}) AS sqlsplit_rank{{ place }}
    FROM (SELECT {{ engine.unnested.format('(SELECT ' ~ listed ~ ' AS items) AS holder') }}) AS ranked GROUP BY 1
{%- endmacro %}
