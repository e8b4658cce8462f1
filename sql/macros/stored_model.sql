{#- What a scoring query's shape depends on: the stored model's classes, and the features that it tests.

    Returns none while dbt parses, and when it only compiles and the model is not built yet. -#}
{% macro _stored_model(model) %}
    {% if model is string or not model.identifier %}
        {{ sqlsplit._fail('The model must be a ref() or source() of a table of nodes.') }}
    {% endif %}
    {% set columns = sqlsplit._columns(model) | map('lower') | list %}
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
    {% if version is not none and not 1 <= version <= format.version %}
        {{ sqlsplit._fail(model ~ ' has format version ' ~ version ~ ', and this package reads up to version '
            ~ format.version ~ '. Upgrade the package.') }}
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
    {% for feature in header.features %}{% if feature.name in thresholds %}
        {% set derived = feature.get('derived') %}
        {% if derived and derived.kind not in ('weekday', 'hour', 'month', 'rank') %}
            {{ sqlsplit._fail(model ~ ' is damaged: ' ~ feature.name ~ ' is not a usable feature. Build it again.') }}
        {% endif %}
        {% set own = sqlsplit._stored_feature(feature, model, by_number=thresholds[feature.name] > 0, place=loop.index0) %}
        {#- `base` is the column that the feature reads. -#}
        {% set base = own if not derived else sqlsplit._stored_feature(
            {'name': derived.column, 'type': derived.type, 'ordered': derived.kind != 'rank', 'constants': derived.categories}, model
        ) %}
        {% do tested.append(dict(own, base=base)) %}
    {% endif %}{% endfor %}
    {% do sqlsplit._stored_kind(header.target.type, model) %}
    {{ return(dict(
        header, features=tested, blends=header.trees > 1 or header.spreads or header.kind == 'additive', link=header.get('link'),
        is_regression=header.target.get('ordered'), exposure=header.get('roles', {}).get('exposure'),
    )) }}
{% endmacro %}

{% macro _stored_feature(feature, model) %}
    {#- A cast to seconds or milliseconds would round a scored value. -#}
    {% set type = 'TIMESTAMP' if feature.type in ('TIMESTAMP_S', 'TIMESTAMP_MS') else feature.type %}
    {{ return(dict(feature, type=type, kind=sqlsplit._stored_kind(feature.type, model), **kwargs)) }}
{% endmacro %}

{#- A type is the only stored text that goes into SQL unquoted, so it must be a known one. -#}
{% macro _stored_kind(type, model) %}
    {% set kind = sqlsplit._kind(type, sqlsplit._model_format().kinds) %}
    {% if kind == 'other' %}
        {{ sqlsplit._fail(model ~ ' is damaged: ' ~ type ~ ' is not a usable type. Build it again.') }}
    {% endif %}
    {{ return(kind) }}
{% endmacro %}
