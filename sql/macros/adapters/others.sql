{#- Other adapters get the portable macros. A project can supply the rest through its `dispatch` setting. -#}

{% macro default__rank() %}{{ sqlsplit._unsupported('rank', varargs) }}{% endmacro %}
{% macro default__entropy() %}{{ sqlsplit._unsupported('entropy', varargs) }}{% endmacro %}
{% macro default__gini() %}{{ sqlsplit._unsupported('gini', varargs) }}{% endmacro %}
{% macro default__contingency() %}{{ sqlsplit._unsupported('contingency', varargs) }}{% endmacro %}
{% macro default__errors() %}{{ sqlsplit._unsupported('errors', varargs) }}{% endmacro %}
{% macro default__leaks() %}{{ sqlsplit._unsupported('leaks', varargs) }}{% endmacro %}
{% macro default__tree() %}{{ sqlsplit._unsupported('tree', varargs) }}{% endmacro %}
{% macro default__segments() %}{{ sqlsplit._unsupported('segments', varargs) }}{% endmacro %}

{#- A macro accepts any arguments only if it uses varargs, so each passes them on. -#}
{% macro _unsupported(name, arguments) %}
    {% if execute %}
        {{ sqlsplit._fail(name ~ ' needs DuckDB or PostgreSQL, and this is ' ~ adapter.type() ~ '. Here the package has predict, auc, roc and confusion.') }}
    {% endif %}
{% endmacro %}

{#- The portable macros never call these, but dbt will not parse a package whose dispatches find nothing. -#}
{% macro default___as_kind() %}{{ sqlsplit._unsupported('_as_kind', varargs) }}{% endmacro %}
{% macro default___list() %}{{ sqlsplit._unsupported('_list', varargs) }}{% endmacro %}
{% macro default___readings() %}{{ sqlsplit._unsupported('_readings', varargs) }}{% endmacro %}
{% macro default___scoring() %}{{ sqlsplit._unsupported('_scoring', varargs) }}{% endmacro %}
{% macro default___texts() %}{{ sqlsplit._unsupported('_texts', varargs) }}{% endmacro %}
{% macro default___type() %}{{ sqlsplit._unsupported('_type', varargs) }}{% endmacro %}
{% macro default___type_of() %}{{ sqlsplit._unsupported('_type_of', varargs) }}{% endmacro %}

{% macro default___column_names(relation) %}
    {{ return(adapter.get_columns_in_relation(relation) | map(attribute='name') | list) }}
{% endmacro %}

{% macro default___stored_name(name, ending) %}{{ return(name) }}{% endmacro %}

{#- A new column gets the name that it has in an exported query. -#}
{% macro snowflake___stored_name(name, ending) %}
    {{ return(name | upper if ending and modules.re.fullmatch('[A-Za-z_][A-Za-z0-9_$]*', name) else name) }}
{% endmacro %}

{% macro bigquery___stored_name(name, ending) %}
    {{ return(modules.re.sub(sqlsplit._model_format().not_in_bigquery, '_', name)) }}
{% endmacro %}

{#- Plain SQL cannot raise an error of its own, but a failed cast shows its text. -#}
{% macro default___error(message) %}{{ sqlsplit._cast("'sqlsplit: ' || " ~ message, 'INTEGER') }}{% endmacro %}

{#- Redshift's adapter would otherwise inherit PostgreSQL's macros. -#}
{% macro redshift__rank() %}{{ sqlsplit._unsupported('rank', varargs) }}{% endmacro %}
{% macro redshift__entropy() %}{{ sqlsplit._unsupported('entropy', varargs) }}{% endmacro %}
{% macro redshift__gini() %}{{ sqlsplit._unsupported('gini', varargs) }}{% endmacro %}
{% macro redshift__contingency() %}{{ sqlsplit._unsupported('contingency', varargs) }}{% endmacro %}
{% macro redshift__errors() %}{{ sqlsplit._unsupported('errors', varargs) }}{% endmacro %}
{% macro redshift__leaks() %}{{ sqlsplit._unsupported('leaks', varargs) }}{% endmacro %}
{% macro redshift__tree() %}{{ sqlsplit._unsupported('tree', varargs) }}{% endmacro %}
{% macro redshift__segments() %}{{ sqlsplit._unsupported('segments', varargs) }}{% endmacro %}
{% macro redshift__predict() %}{{ return(sqlsplit.default__predict(*varargs)) }}{% endmacro %}
{% macro redshift__auc() %}{{ return(sqlsplit.default__auc(*varargs)) }}{% endmacro %}
{% macro redshift__roc() %}{{ return(sqlsplit.default__roc(*varargs)) }}{% endmacro %}
{% macro redshift__confusion() %}{{ return(sqlsplit.default__confusion(*varargs)) }}{% endmacro %}
{% macro redshift___column_names() %}{{ return(sqlsplit.default___column_names(*varargs)) }}{% endmacro %}
{% macro redshift___stored_name() %}{{ return(sqlsplit.default___stored_name(*varargs)) }}{% endmacro %}
{% macro redshift___error() %}{{ return(sqlsplit.default___error(*varargs)) }}{% endmacro %}
