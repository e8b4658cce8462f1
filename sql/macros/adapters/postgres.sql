{#- The pieces that PostgreSQL needs written its own way. -#}

{#- The planner can only guess the sizes of these queries' steps. Guessing low, it picks nested loops; guessing high,
    it compiles for longer than the query would run. Both settings end with the model's transaction. -#}
{% macro _steady_planner() %}
    {% if execute %}{% do run_query('SET LOCAL jit = off; SET LOCAL enable_nestloop = off') %}{% endif %}
{% endmacro %}

{#- Groups are numbered in their order, which makes NULL a group too. A join brings their columns back. -#}
{% macro _postgres_grouping(columns, group_by) %}
    {% if not group_by %}
        {{ return({'segment': 'false'}) }}
    {% endif %}
    {% set names, hidden, shown = [], [], [] %}
    {% for name in group_by %}
        {% do names.append(sqlsplit._column(columns, name)) %}
        {% do hidden.append('sqlsplit_group' ~ loop.index) %}
        {% do shown.append(hidden[-1] ~ ' AS ' ~ names[-1] ~ ', ') %}
    {% endfor %}
    {% set listed = names | join(', ') %}
    {% set segment = 'dense_rank() OVER (ORDER BY ' ~ listed ~ ')' %}
    {% set groups = 'SELECT ' ~ segment ~ ', ' ~ listed ~ ' FROM sqlsplit_source GROUP BY ' ~ listed %}
    {{ return({
        'segment': segment,
        'groups': shown | join,
        'with_groups': '\nJOIN (' ~ groups ~ ') AS sqlsplit_groups (segment, ' ~ hidden | join(', ') ~ ') USING (segment)',
    }) }}
{% endmacro %}

{#- The target and the features to rank, in the table's order. None while the table is still to be built. -#}
{% macro _chosen(relation, columns, target, features, exclude, categorical) %}
    {% if not columns and features is none %}
        {% if relation is string or relation.is_cte %}
            {{ sqlsplit._fail('PostgreSQL cannot list the columns of ' ~ relation ~ '. Name them in features, or rank a table or view.') }}
        {% endif %}
        {{ return(none) }}
    {% endif %}
    {% set found = {} %}
    {% for role, names in {'target': [target], 'features': features or [], 'exclude': exclude, 'categorical': categorical}.items() %}
        {% do found.update({role: []}) %}
        {% for name in names %}{% do found[role].append(sqlsplit._existing(columns, name)) %}{% endfor %}
    {% endfor %}
    {% set chosen = [] %}
    {% for name in columns or (found.target + found.features) | unique(case_sensitive=true)
        if name in found.target or name not in found.exclude and (features is none or name in found.features) %}
        {% do chosen.append({
            'name': name, 'sql': sqlsplit._identifier(name), 'is_target': name in found.target, 'is_declared': name in found.categorical
        }) %}
    {% endfor %}
    {{ return(chosen) }}
{% endmacro %}

{#- dbt's own look-up misses materialized views. -#}
{% macro postgres___column_names(relation) %}
    {% set query %}
        SELECT CAST(json_agg(attname ORDER BY attnum) AS text) FROM pg_attribute
        WHERE attrelid = to_regclass({{ sqlsplit._literal(relation | string) }}) AND attnum > 0 AND NOT attisdropped
    {% endset %}
    {{ return(fromjson(run_query(query).rows[0][0] or '[]')) }}
{% endmacro %}

{#- PostgreSQL cuts a name at 63 bytes. The ending keeps names apart that would then be the same. -#}
{% macro postgres___stored_name(name, ending) %}
    {% set bytes = name.encode() %}
    {{ return(name if bytes | length <= 63 else bytes[:63 - ending | length].decode('utf-8', 'ignore') ~ ending) }}
{% endmacro %}

{% macro postgres___engine() %}{{ return(none) }}{% endmacro %}

{% macro postgres___type(type) %}
    {{ return({
        'TINYINT': 'SMALLINT', 'UTINYINT': 'SMALLINT', 'USMALLINT': 'INTEGER', 'UINTEGER': 'BIGINT',
        'UBIGINT': 'NUMERIC(20)', 'HUGEINT': 'NUMERIC(39)', 'UHUGEINT': 'NUMERIC(39)',
        'FLOAT': 'REAL', 'DOUBLE': 'DOUBLE PRECISION', 'VARCHAR': 'TEXT',
        'TIME_NS': 'TIME', 'TIMESTAMP_S': 'TIMESTAMP(0)', 'TIMESTAMP_MS': 'TIMESTAMP(3)', 'TIMESTAMP_NS': 'TIMESTAMP',
    }.get(type, type)) }}
{% endmacro %}

{#- CASE turns a domain into its base type. Strings, enums, network addresses and UUIDs count as text. -#}
{% macro postgres___type_of(value) -%}
    (SELECT CASE WHEN typcategory IN ('S', 'E', 'I') OR typname = 'uuid' THEN 'text' ELSE format_type(oid, NULL) END
        FROM pg_type WHERE oid = pg_typeof(CASE WHEN true THEN {{ value }} END))
{%- endmacro %}

{#- A column that has this kind of type, in SQL that is valid whatever its type. JSON spells dates in one way. -#}
{% macro postgres___as_kind(value, kind) %}
    {% set types = {
        'integer': 'BIGINT', 'float': 'REAL', 'double': 'DOUBLE PRECISION', 'zoned timestamp': 'TIMESTAMPTZ', 'zoned time': 'TIMETZ'
    } %}
    {% set spelt = value if kind == 'text' else 'to_jsonb(' ~ value ~ ") #>> '{}'" %}
    {{ return('CAST(' ~ spelt ~ ' AS ' ~ types.get(kind, kind | upper) ~ ')') }}
{% endmacro %}

{#- A JSON array of strings as a list. -#}
{% macro postgres___texts(json) %}{{ return('ARRAY(SELECT json_array_elements_text(' ~ json ~ '))') }}{% endmacro %}

{#- There is no EXCLUDE. Columns that cannot be listed travel together, as one record. -#}
{% macro postgres___scoring(columns) %}
    {% set listed = [] %}
    {% for name in columns %}{% do listed.append('sqlsplit_own.' ~ sqlsplit._identifier(name)) %}{% endfor %}
    {{ return({
        'numbered': '*' if columns else '*, sqlsplit_record',
        'own_columns': listed | join(', ') or '(sqlsplit_own.sqlsplit_record).*',
        'collation': '"C"',
        'in_utc': "{} AT TIME ZONE 'UTC'",
        'second_digits': 6,
        'kinds': {
            'text': 'text', 'boolean': 'boolean', 'integer': 'smallint|integer|bigint', 'float': 'real',
            'double': 'double precision', 'decimal': 'numeric', 'date': 'date', 'interval': 'interval',
            'timestamp': 'timestamp without time zone', 'zoned timestamp': 'timestamp with time zone',
            'time': 'time without time zone', 'zoned time': 'time with time zone',
        },
        'casts_anything': false,
        'try_cast': 'CAST',
        'unforeseen_one': '1',
    }) }}
{% endmacro %}
