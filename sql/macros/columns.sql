{#- Looks up a relation's columns. -#}

{#- Their names. A file, a common table or an unbuilt model gives none, and the database then names what is missing. -#}
{% macro _columns(relation) %}
    {{ return(adapter.dispatch('_column_names', 'sqlsplit')(relation) if sqlsplit._can_describe(relation) else []) }}
{% endmacro %}

{% macro _can_describe(relation) %}{{ return(execute and relation is not string and not relation.is_cte) }}{% endmacro %}

{#- The name as the relation spells it, or none. An exact match wins, then one in another letter case. -#}
{% macro _find(columns, name) %}
    {% set stored = adapter.dispatch('_stored_name', 'sqlsplit')(name, '') %}
    {% if not columns or stored in columns %}
        {{ return(stored) }}
    {% endif %}
    {% for column in columns if column | lower == stored | lower %}
        {{ return(column) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}

{% macro _existing(columns, name) %}
    {{ return(sqlsplit._find(columns, name) or sqlsplit._fail('There is no column ' ~ name ~ '. Choose from ' ~ columns[:20] | join(', ') ~ '.')) }}
{% endmacro %}

{% macro _column(columns, name) %}
    {{ return(sqlsplit._identifier(sqlsplit._existing(columns, name))) }}
{% endmacro %}

{#- The query to give while `awaited` is not built. It fails, should it ever run. -#}
{% macro _stand_in(relation, awaited) -%}
    {%- set message = sqlsplit._literal('This query was compiled before ' ~ awaited ~ ' was built. Compile it again.') -%}
    SELECT * FROM {{ relation }} WHERE (SELECT {{ adapter.dispatch('_error', 'sqlsplit')(message) }} FROM {{ awaited }} LIMIT 1) IS NULL
{%- endmacro %}
