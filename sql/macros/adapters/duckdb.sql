{#- The pieces that DuckDB needs written its own way. -#}

{#- The columns to group by travel as one key. -#}
{% macro _duckdb_grouping(group_by) %}
    {% set names = [] %}
    {% for name in group_by %}{% do names.append(sqlsplit._identifier(name)) %}{% endfor %}
    {{ return({'segment': 'struct_pack(' ~ names | join(', ') ~ ')', 'groups': 'unnest(segment), '} if names else {'segment': 'false'}) }}
{% endmacro %}

{% macro duckdb___engine() %}{{ return(none) }}{% endmacro %}

{% macro duckdb___type(type) %}{{ return(type) }}{% endmacro %}

{% macro duckdb___type_of(value) %}{{ return('typeof(' ~ value ~ ')') }}{% endmacro %}

{#- A column that has this kind of type, in SQL that is valid whatever its type. -#}
{% macro duckdb___as_kind(value, kind) %}
    {% set types = {'integer': 'HUGEINT', 'decimal': 'DOUBLE', 'zoned timestamp': 'TIMESTAMPTZ', 'zoned time': 'TIMETZ'} %}
    {{ return('CAST(' ~ value ~ ' AS ' ~ types.get(kind, kind | upper) ~ ')') }}
{% endmacro %}

{#- A JSON array of strings as a list. -#}
{% macro duckdb___texts(json) %}{{ return('CAST(' ~ json ~ ' AS VARCHAR[])') }}{% endmacro %}

{% macro duckdb___scoring(columns) %}
    {{ return({
        'numbered': '*',
        'own_columns': 'sqlsplit_own.* EXCLUDE (sqlsplit_row)',
        'collation': '"binary"',
        'in_utc': 'make_timestamp(epoch_us({}))',
        'second_digits': 9,
        'kinds': sqlsplit._model_format().scored_kinds,
        'casts_anything': true,
        'try_cast': 'TRY_CAST',
        'unforeseen_one': 'sign(1 + random())',
    }) }}
{% endmacro %}
