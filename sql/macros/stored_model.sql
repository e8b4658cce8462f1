{#- What a scoring query's shape depends on: the stored model's classes, and the features that it tests.

    Returns none while dbt parses, and when it only compiles and the model is not built yet. -#}
{% macro _stored_model(model) %}
    {% if model is string or not model.identifier %}
        {{ sqlsplit._fail('The model must be a ref() or source() of a table of nodes.') }}
    {% endif %}
    {% set columns = sqlsplit._columns(model) %}
    {% if not columns %}
        {{ return(none) }}
    {% elif 'format_version' not in columns or 'model' not in columns %}
        {{ sqlsplit._fail(model ~ ' is not a sqlsplit model. The model comes first, then the rows to score.') }}
    {% endif %}

    {% set version, rows, nodes, headers, text = run_query(
        'SELECT max(format_version) AS version, count(*) AS all_rows, count(DISTINCT node) AS nodes,'
        ~ ' count(model) AS headers, min(model) AS header FROM ' ~ model
    ).rows[0] %}
    {% set format = sqlsplit._model_format() %}
    {% if version is not none and version != format.version %}
        {{ sqlsplit._fail(model ~ ' has format version ' ~ version ~ ', and this package reads version '
            ~ format.version ~ '. Use the same release of sqlsplit for both.') }}
    {% endif %}
    {% set header = fromjson(text) if headers == 1 %}
    {% if not header or not rows == nodes == header.nodes %}
        {{ sqlsplit._fail(model ~ ' is damaged: rows are missing or changed. Build it again.') }}
    {% endif %}

    {#- The sign in front keeps dbt from reading a name as a number or as NULL. -#}
    {% set thresholds = {} %}
    {% for name, count in run_query(
        "SELECT '=' || feature AS name, count(threshold) AS numbers FROM " ~ model ~ ' WHERE feature IS NOT NULL GROUP BY feature'
    ).rows %}
        {% do thresholds.update({name[1:]: count}) %}
    {% endfor %}
    {% set tested = [] %}
    {% for feature in header.features if feature.name in thresholds %}
        {% set family = sqlsplit._family(feature.type, model) %}
        {% do tested.append(dict(feature, family=family, by_number=thresholds[feature.name] > 0)) %}
    {% endfor %}
    {% do header.target.update(family=sqlsplit._family(header.target.type, model)) %}
    {{ return(dict(header, features=tested, blends=header.trees > 1 or header.spreads)) }}
{% endmacro %}

{#- A type is the only stored text that goes into SQL unquoted, so it must be a known one. -#}
{% macro _family(type, model) %}
    {% for family, pattern in sqlsplit._model_format().families.items() if modules.re.fullmatch(pattern, type) %}
        {{ return(family) }}
    {% endfor %}
    {{ sqlsplit._fail(model ~ ' is damaged: ' ~ type ~ ' is not a usable type. Build it again.') }}
{% endmacro %}
