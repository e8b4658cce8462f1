{#- What a scoring query's shape depends on: the stored model's classes, and the features that it tests.

    Returns none while dbt parses, and when it only compiles and the model is not built yet. -#}
{% macro _stored_model(model) %}
    {% if model is string or not model.identifier %}
        {{ sqlsplit._fail('The model must be a ref() or source() of a table of nodes.') }}
    {% endif %}
    {% if not execute %}
        {{ return(none) }}
    {% endif %}
    {% set columns = adapter.get_columns_in_relation(model) | map(attribute='name') | list %}
    {% if not columns %}
        {{ return(none) }}
    {% elif 'format_version' not in columns or 'model' not in columns %}
        {{ sqlsplit._fail(model ~ ' is not a sqlsplit model. The model comes first, then the rows to score.') }}
    {% endif %}

    {#- As JSON, which dbt passes on unchanged. -#}
    {% set query %}
        SELECT CAST(json_object(
            'version', max(format_version), 'headers', list(model) FILTER (model IS NOT NULL),
            'numbers', list(DISTINCT feature) FILTER (threshold IS NOT NULL), 'tested', list(DISTINCT feature),
            'rows', count(*), 'nodes', count(DISTINCT node)
        ) AS VARCHAR) FROM {{ model }}
    {% endset %}
    {% set found = fromjson(run_query(query).rows[0][0]) %}
    {% set format = sqlsplit._model_format() %}
    {% if found.version is not none and found.version != format.version %}
        {{ sqlsplit._fail(model ~ ' has format version ' ~ found.version ~ ', and this package reads version '
            ~ format.version ~ '. Use the same release of sqlsplit for both.') }}
    {% endif %}
    {% set header = fromjson(found.headers[0]) if (found.headers or []) | length == 1 %}
    {% if not header or not found.rows == found.nodes == header.nodes %}
        {{ sqlsplit._fail(model ~ ' is damaged: rows are missing or changed. Build it again.') }}
    {% endif %}

    {% set tested = [] %}
    {% for feature in header.features if feature.name in found.tested %}
        {% set family = sqlsplit._family(feature.type, model) %}
        {% do tested.append(dict(feature, family=family, by_number=feature.name in (found.numbers or []))) %}
    {% endfor %}
    {% do header.target.update(family=sqlsplit._family(header.target.type, model)) %}
    {{ return(dict(header, features=tested)) }}
{% endmacro %}

{#- A type is the only stored text that goes into SQL unquoted, so it must be a known one. -#}
{% macro _family(type, model) %}
    {% for family, pattern in sqlsplit._model_format().families.items() if modules.re.fullmatch(pattern, type) %}
        {{ return(family) }}
    {% endfor %}
    {{ sqlsplit._fail(model ~ ' is damaged: ' ~ type ~ ' is not a usable type. Build it again.') }}
{% endmacro %}
