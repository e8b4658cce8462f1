{#- The queries are DuckDB's and PostgreSQL's. A project can supply another adapter's through its `dispatch` setting. -#}

{% macro default__rank() %}{{ sqlsplit._unsupported('rank', varargs) }}{% endmacro %}
{% macro default__entropy() %}{{ sqlsplit._unsupported('entropy', varargs) }}{% endmacro %}
{% macro default__gini() %}{{ sqlsplit._unsupported('gini', varargs) }}{% endmacro %}
{% macro default__contingency() %}{{ sqlsplit._unsupported('contingency', varargs) }}{% endmacro %}
{% macro default__confusion() %}{{ sqlsplit._unsupported('confusion', varargs) }}{% endmacro %}
{% macro default__roc() %}{{ sqlsplit._unsupported('roc', varargs) }}{% endmacro %}
{% macro default__auc() %}{{ sqlsplit._unsupported('auc', varargs) }}{% endmacro %}
{% macro default__errors() %}{{ sqlsplit._unsupported('errors', varargs) }}{% endmacro %}
{% macro default__leaks() %}{{ sqlsplit._unsupported('leaks', varargs) }}{% endmacro %}
{% macro default__tree() %}{{ sqlsplit._unsupported('tree', varargs) }}{% endmacro %}
{% macro default__segments() %}{{ sqlsplit._unsupported('segments', varargs) }}{% endmacro %}
{% macro default__predict() %}{{ sqlsplit._unsupported('predict', varargs) }}{% endmacro %}

{#- A macro accepts any arguments only if it uses varargs, so each passes them on. -#}
{% macro _unsupported(name, arguments) %}
    {{ sqlsplit._fail(name ~ ' needs DuckDB or PostgreSQL, and this is ' ~ adapter.type() ~ '. To score here, use `sqlsplit export --format dbt`.') }}
{% endmacro %}
