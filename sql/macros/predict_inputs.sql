{#- Reads the scored columns as the model's features, by the table of type rules that Python uses too. -#}

{#- A query for one row with the type of each feature's column, as `type<place>`. It reads no rows of the relation. -#}
{% macro _types_query(relation, columns, features) -%}
    SELECT 1 AS one
    {%- for feature in features %},
        {{ adapter.dispatch('_type_of', 'sqlsplit')('source.' ~ sqlsplit._column(columns, feature.name)) }} AS type{{ loop.index }}
    {%- endfor %}
    FROM (SELECT 1 AS sqlsplit_one) AS one LEFT JOIN (SELECT * FROM {{ relation }} LIMIT 0) AS source ON true
{%- endmacro %}

{#- The steps that end in `sqlsplit_read`, which has each row's `id` and each of these columns as `x<place>`.

    The types of a file or an ephemeral model cannot be looked up, so there the query picks a reading as it runs. -#}
{% macro _inputs(model, relation, columns, features, dialect) -%}
    {%- set readings = adapter.dispatch('_readings', 'sqlsplit')() -%}
    {%- set types_query = sqlsplit._types_query(relation, columns, features) -%}
    {%- set types = run_query(types_query).rows[0] if columns -%}
    {%- set inputs, refusals = [], [] -%}
    {%- for feature in features -%}
        {%- set place, column = loop.index, 'source.' ~ sqlsplit._column(columns, feature.name) -%}
        {%- set by_kind = readings['thresholds' if feature.ordered else 'categories'][feature.kind] -%}
        {%- set kinds = [sqlsplit._kind(types[place], dialect.kinds)] if columns else by_kind | select('in', dialect.kinds) | list + ['other'] -%}
        {%- set cases, misfits = [], [] -%}
        {%- for kind in kinds -%}
            {%- set value = column if columns or kind == 'other' else adapter.dispatch('_as_kind', 'sqlsplit')(column, kind) -%}
            {%- set read = sqlsplit._reading(model, feature, by_kind.get(kind), value) -%}
            {%- set is_raw = read.value == value and not columns and dialect.casts_anything -%}
            {%- set input = sqlsplit._input(feature, column if is_raw else read.value, dialect, is_alone=columns) -%}
            {%- set chosen = 'true' if columns else 'types.kind' ~ place ~ (" = '" ~ kind ~ "'" if kind != 'other' else ' IS NULL') -%}
            {%- do cases.append(input if columns else 'WHEN ' ~ chosen ~ ' THEN ' ~ input) -%}
            {%- if read.misfit -%}
                {%- set known = sqlsplit._number(value, dialect) if kind in ('float', 'double', 'decimal') else value -%}
                {%- do misfits.append('WHEN ' ~ chosen ~ ' THEN CASE WHEN ' ~ known ~ ' IS NOT NULL THEN ' ~ read.misfit ~ ' END') -%}
            {%- endif -%}
        {%- endfor -%}
        {%- do inputs.append((cases[0] if columns else 'CASE ' ~ cases | join('\n') ~ ' END') ~ ' AS x' ~ place) -%}
        {%- if misfits -%}
            {%- set error = adapter.dispatch('_error', 'sqlsplit')(sqlsplit._refusal(feature, 'types.type' ~ place, column)) -%}
            {%- do refusals.append('WHEN CASE ' ~ misfits | join('\n') ~ ' END THEN ' ~ error) -%}
        {%- endif -%}
    {%- endfor -%}
{%- if refusals or not columns -%}
sqlsplit_types AS MATERIALIZED (
    SELECT *
    {%- for feature in features if not columns %}{% set place = loop.index %},
        CASE {%- for kind in readings['thresholds' if feature.ordered else 'categories'][feature.kind] if kind in dialect.kinds %}
            WHEN type{{ place }} ~ '^({{ dialect.kinds[kind] }})$' THEN '{{ kind }}'
        {%- endfor %} END AS kind{{ place }}
    {%- endfor %}
    FROM ({{ types_query }}) AS found
),
{% endif -%}
sqlsplit_read AS MATERIALIZED (
    SELECT {{ (['sqlsplit_row AS id'] + inputs) | join(',\n        ') }}
    FROM sqlsplit_numbered AS source{{ ' CROSS JOIN sqlsplit_types AS types' if refusals or not columns }}
    {%- if refusals %}
    WHERE CASE {{ refusals | join('\n        ') }} END IS NULL
    {%- endif %}
)
{%- endmacro %}

{#- The step `sqlsplit_inputs`, in which each column that was read has become its feature. -#}
{% macro _derived(model, features, dialect) -%}
{%- for feature in features %}{% if feature.derived and feature.derived.kind == 'rank' -%}
sqlsplit_ranks{{ loop.index }} AS MATERIALIZED (
    SELECT {{ sqlsplit._input(feature.base, sqlsplit._cast(sqlsplit._spelt('category', feature.base), feature.base.type), dialect, true) }} AS key,
        min(place) AS place
    FROM (
        SELECT unnest(ranked) AS category, generate_subscripts(ranked, 1) AS place FROM (
            SELECT {{ adapter.dispatch('_texts', 'sqlsplit')(sqlsplit._derivation(feature) ~ " -> 'categories'") }} AS ranked
            FROM {{ model }} AS stored WHERE stored.model IS NOT NULL
        ) AS header
    ) AS listed GROUP BY 1
),
{% endif %}{% endfor -%}
sqlsplit_inputs AS {{ 'MATERIALIZED' if features | selectattr('derived') | list else 'NOT MATERIALIZED' }} (
    SELECT id
    {%- for feature in features %}{% set value = 'x' ~ loop.index %},
        {% if not feature.derived -%}
            {{ value }}
        {%- elif feature.derived.kind == 'rank' -%}
            CASE WHEN {{ value }} IS NOT NULL THEN coalesce(sqlsplit_ranks{{ loop.index }}.place, (
                SELECT CAST({{ sqlsplit._derivation(feature) }} ->> 'unlisted' AS DOUBLE PRECISION) FROM {{ model }} AS stored WHERE stored.model IS NOT NULL
            )) END
        {%- else -%}
            {%- set moment = dialect.in_utc.format(value) if feature.base.kind == 'zoned timestamp' else value -%}
            {{ "'=' || " if not feature.ordered }}CAST(extract({{ feature.derived.kind | replace('weekday', 'isodow') }} FROM {{ moment }}) AS INTEGER)
        {%- endif %} AS {{ value }}
    {%- endfor %}
    FROM sqlsplit_read
    {%- for feature in features %}{% if feature.derived and feature.derived.kind == 'rank' %}
    LEFT JOIN sqlsplit_ranks{{ loop.index }} ON sqlsplit_ranks{{ loop.index }}.key = x{{ loop.index }}
    {%- endif %}{% endfor %}
)
{%- endmacro %}

{#- Ranks are read as the query runs, as the nodes are, so that they stay in step with a model that is fitted again. -#}
{% macro _derivation(feature) -%}
    (CAST(stored.model AS JSON) -> 'features' -> {{ feature.place }} -> 'derived')
{%- endmacro %}

{#- A stored value's text in a form that no setting gives another meaning. See `Column.spelt` in Python. -#}
{% macro _spelt(text, feature) %}
    {{ return('regexp_replace(' ~ text ~ ", '^(-[0-9]+ [a-z])', '0 weeks \\1')" if feature.kind == 'interval' else text) }}
{% endmacro %}

{% macro _kind(type, kinds) %}
    {% for kind, pattern in kinds.items() if modules.re.fullmatch(pattern, type, modules.re.DOTALL) %}
        {{ return(kind) }}
    {% endfor %}
    {{ return('other') }}
{% endmacro %}

{#- SQL for the value as the model compares it, and for whether it is a misfit. See `Reading` in Python. -#}
{% macro _reading(model, feature, reading, value) %}
    {% set pattern = reading and (reading.needs or reading.spelling) %}
    {% set constants = sqlsplit._constants(model, feature) if pattern else [] %}
    {% set spelt = [] %}
    {% for constant in constants if modules.re.fullmatch(pattern, constant | lower) %}{% do spelt.append(constant) %}{% endfor %}
    {% if not reading or (reading.needs and spelt != constants) or (reading.spelling and not spelt) %}
        {{ return({'value': sqlsplit._cast('NULL', feature.type), 'misfit': 'true'}) }}
    {% endif %}
    {% set read = reading.value.replace('sqlsplit_value', value) %}
    {% if not reading.spelling %}
        {{ return({'value': read, 'misfit': reading.misfit.replace('sqlsplit_value', value)}) }}
    {% endif %}
    {% set cases, type = [], adapter.dispatch('_type', 'sqlsplit')(feature.type) %}
    {% for category in spelt %}
        {#- The pattern has let no quote through. -#}
        {% do cases.append("WHEN CAST('" ~ category ~ "' AS " ~ reading.compared_as ~ ") THEN CAST('" ~ category ~ "' AS " ~ type ~ ')') %}
    {% endfor %}
    {% set first = 'CASE ' ~ value ~ ' ' ~ cases | join(' ') ~ ' END' %}
    {% set last = 'CASE ' ~ value ~ ' ' ~ cases | reverse | join(' ') ~ ' END' %}
    {{ return({
        'value': 'coalesce(' ~ first ~ ', ' ~ read ~ ')',
        'misfit': first ~ ' <> ' ~ last ~ (' OR ' ~ first ~ ' IS NULL' if spelt != constants else ''),
    }) }}
{% endmacro %}

{#- The thresholds or categories that the model compares a feature with, as text. -#}
{% macro _constants(model, feature) %}
    {% if 'constants' not in feature %}
        {% set query %}
            SELECT DISTINCT '=' || constant FROM (
                SELECT {{ 'coalesce(test.threshold_text, CAST(test.threshold AS TEXT))' if feature.ordered else 'unnest(child.categories)' }} AS constant
                FROM {{ model }} AS test JOIN {{ model }} AS child ON child.parent = test.node
                WHERE test.feature = {{ sqlsplit._literal(feature.name) }}
            ) AS listed WHERE constant IS NOT NULL
        {% endset %}
        {% do feature.update(constants=[]) %}
        {% for row in run_query(query).rows %}{% do feature.constants.append(row[0][1:]) %}{% endfor %}
    {% endif %}
    {{ return(feature.constants | sort(case_sensitive=true)) }}
{% endmacro %}

{#- SQL for the message about a misfit. -#}
{% macro _refusal(feature, type, column) %}
    {% set message = sqlsplit._model_format().refusal.format(
        name=feature.name.replace("'", "''"), trained=feature.type,
        scored="' || " ~ type ~ " || '", value="''' || CAST(" ~ column ~ " AS TEXT) || '''"
    ) %}
    {{ return("'" ~ message ~ "'") }}
{% endmacro %}

{#- A number as a double, with NULL for NaN. The factor stops DuckDB from ruling NaN out by Parquet statistics. -#}
{% macro _number(value, dialect) -%}
    nullif(CAST({{ value }} AS DOUBLE PRECISION) * {{ dialect.unforeseen_one }}, CAST('NaN' AS DOUBLE PRECISION))
{%- endmacro %}

{#- An ordered value as its thresholds' type, and a category as its key. A cast may not round a number into a category.

    A number keeps its own type when it `is_alone`, and not one of several readings that need a common type. -#}
{% macro _input(feature, value, dialect, is_alone) -%}
    {%- set typed, number = sqlsplit._cast(value, feature.type), sqlsplit._number(value, dialect) -%}
    {%- set is_number = feature.kind in ('integer', 'float', 'double', 'decimal') -%}
    {%- if feature.by_number -%}
        {{ number }}
    {%- else -%}
        CASE WHEN {{ number if is_number else value }} IS NULL THEN NULL
        {%- if feature.ordered %} ELSE {{ value if is_number and is_alone else typed }}
        {%- elif feature.kind == 'integer' %} WHEN {{ number }} <> floor({{ number }}) OR abs({{ number }}) > 4e38 THEN 'unseen'
            ELSE coalesce('=' || {{ sqlsplit._cast(value, 'UHUGEINT' if feature.type == 'UHUGEINT' else 'HUGEINT', dialect.try_cast) }}, 'unseen')
        {%- else %}
            {%- if feature.kind == 'decimal' %}{% set digits, scale = feature.type[8:-1].split(',') | map('int') %}
            WHEN abs({{ number }}) >= 1e{{ digits - scale }} THEN 'unseen' WHEN CAST({{ typed }} AS DOUBLE PRECISION) <> {{ number }} THEN 'unseen'
            {%- endif %} ELSE ('=' || CAST({{ typed }} AS TEXT)) COLLATE {{ dialect.collation }}
        {%- endif %} END
    {%- endif -%}
{%- endmacro %}
