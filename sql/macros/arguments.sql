{#- Checks arguments, and writes names and values so that they stay text. -#}

{% macro _fail(message) %}
    {{ exceptions.raise_compiler_error('sqlsplit: ' ~ message) }}
{% endmacro %}

{% macro _name(role, name) %}
    {% if name is not string or not name %}
        {{ sqlsplit._fail(role ~ ' must be the name of a column, not ' ~ (name if name else 'nothing') ~ '.') }}
    {% endif %}
    {{ return(name) }}
{% endmacro %}

{#- One name or several, as a list. -#}
{% macro _names(role, names) %}
    {% set listed = [] if names is none else names | list if names is iterable and names is not string else [names] %}
    {% for name in listed %}
        {% do sqlsplit._name(role, name) %}
    {% endfor %}
    {{ return(listed) }}
{% endmacro %}

{% macro _literal(value) -%}
    {%- if value is none -%}
        NULL
    {%- elif value is iterable and value is not string -%}
        {%- set items %}{% for item in value %}{{ sqlsplit._literal(item) }}{{ ', ' if not loop.last }}{% endfor %}{% endset -%}
        CAST({{ adapter.dispatch('_list', 'sqlsplit')(items) }} AS TEXT[])
    {%- elif adapter.type() in ('bigquery', 'clickhouse', 'databricks', 'redshift', 'snowflake', 'spark') -%}
        '{{ (value | string).replace('\\', '\\\\').replace("'", "\\'").replace('\n', '\\n').replace('\r', '\\r') }}'
    {%- else -%}
        '{{ (value | string).replace("'", "''") }}'
    {%- endif -%}
{%- endmacro %}

{% macro _identifier(name) -%}
    {%- if adapter.type() in ('bigquery', 'clickhouse') -%}
        `{{ name.replace('\\', '\\\\').replace('`', '\\`') }}`
    {%- elif adapter.type() in ('databricks', 'spark') -%}
        `{{ name.replace('`', '``') }}`
    {%- else -%}
        "{{ name.replace('"', '""') }}"
    {%- endif -%}
{%- endmacro %}
