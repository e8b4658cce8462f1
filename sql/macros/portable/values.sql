{#- Pieces of the portable macros. `_engine` has what each engine spells its own way. -#}

{% macro _engine() %}{{ return(adapter.dispatch('_engine', 'sqlsplit')()) }}{% endmacro %}

{#- Each column's type and its kind, by name. They are unknown wherever `_columns` gives no names. -#}
{% macro _column_types(relation) %}
    {% set found, kinds = {}, sqlsplit._engine().kinds %}
    {% for column in (adapter.get_columns_in_relation(relation) if sqlsplit._can_describe(relation) else []) %}
        {% do found.update({column.name: {'type': column.dtype, 'kind': sqlsplit._kind(column.dtype | lower, kinds)}}) %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{#- NaN lies above infinity on some engines, and fails every comparison on the others. -#}
{% macro _is_known(value, kind) -%}
    {{ value }} {{ '<= ' ~ sqlsplit._engine().infinity if kind in ('number', 'float') else 'IS NOT NULL' if kind else '= ' ~ value }}
{%- endmacro %}

{#- Redshift casts no boolean to text. -#}
{% macro _as_text(value, kind) -%}
    {%- if kind == 'boolean' -%}
        CASE WHEN {{ value }} THEN 'true' WHEN NOT {{ value }} THEN 'false' END
    {%- else -%}
        {{ sqlsplit._cast(value, 'VARCHAR') }}
    {%- endif -%}
{%- endmacro %}

{#- A condition that holds, unless one of the `faults` does. Then the query fails with that one's message. -#}
{% macro _unless(faults) -%}
    {%- set message -%}
        CASE {%- for fault, text in faults.items() %} WHEN {{ fault }} THEN {{ text }}{% endfor %} END
    {%- endset -%}
    {{ adapter.dispatch('_error', 'sqlsplit')(message) }} IS NULL
{%- endmacro %}
