{#- The expressions of the scoring query that depend on the model. -#}

{% macro _outputs(stored, prefix, leaf) %}
    {% set outputs = [] %}
    {% for name in ['prediction'] + stored.scoring.columns + (['leaf'] if leaf else []) %}
        {% do outputs.append(adapter.dispatch('_stored_name', 'sqlsplit')(prefix ~ name, '_' ~ loop.index0)) %}
    {% endfor %}
    {{ return(outputs) }}
{% endmacro %}

{% macro _check_inputs(relation, columns, stored, outputs) %}
    {% for feature in stored.features if not sqlsplit._find(columns, feature.base.name) %}
        {{ sqlsplit._fail(relation ~ ' has no column ' ~ feature.base.name ~ ', which is a feature of the model.') }}
    {% endfor %}
    {% if stored.exposure and not sqlsplit._find(columns, stored.exposure) %}
        {{ sqlsplit._fail(relation ~ ' has no column ' ~ stored.exposure ~ ', the exposure that multiplies the rates. For the rates alone, add it with the value 1.') }}
    {% endif %}
    {% set taken = columns | map('lower') | list %}
    {% for name in outputs if name | lower in taken %}
        {{ sqlsplit._fail(relation ~ ' already has a column ' ~ name ~ '. Choose a prefix for the new columns.') }}
    {% endfor %}
{% endmacro %}

{#- A model names its types as DuckDB does. -#}
{% macro _cast(value, type, function='CAST') %}
    {% set engine = sqlsplit._engine() %}
    {% if not engine %}
        {{ return(function ~ '(' ~ value ~ ' AS ' ~ adapter.dispatch('_type', 'sqlsplit')(type) ~ ')') }}
    {% endif %}
    {% set template = engine.casts['DECIMAL(38, 37)'].replace('38, 37', type[8:-1]) if type.startswith('DECIMAL') else engine.casts.get(type) %}
    {{ return(template.replace('sqlsplit_value', value) if template else sqlsplit._fail(adapter.type() ~ ' has no type like ' ~ type ~ '.')) }}
{% endmacro %}

{% macro _double(number) %}{{ return(sqlsplit._cast("'" ~ number | float ~ "'", 'DOUBLE')) }}{% endmacro %}

{#- A threshold's text, without digits that the database would round up. -#}
{% macro _limit(feature, dialect) -%}
    {%- if feature.type.endswith('_NS') -%}
        regexp_replace(test.threshold_text, '([.][0-9]{ {{- dialect.second_digits -}} })[0-9]+', '\1')
    {%- else -%}
        {{ sqlsplit._spelt('test.threshold_text', feature) }}
    {%- endif -%}
{%- endmacro %}

{% macro _key(feature, place) -%}
    {%- if feature.ordered -%}
        CASE WHEN x{{ place }} > {{ 'threshold' if feature.by_number else 'limit' ~ place }} THEN '1' WHEN x{{ place }} IS NOT NULL THEN '0' END
    {%- else -%}
        x{{ place }}
    {%- endif -%}
{%- endmacro %}

{% macro _probability(stored, label) -%}
    votes.v{{ label }}{{ ' / votes.total' if stored.blends }}
{%- endmacro %}

{#- What speaks for each class: its votes, weighed by any class weights or costs. -#}
{% macro _merits(stored) %}
    {% set merits = [] %}
    {% for terms in stored.scoring.merits %}
        {% set products = [] %}
        {% for label, factor in terms %}
            {% do products.append('votes.v' ~ (label | int + 1) ~ ('' if factor == 1 else ' * ' ~ sqlsplit._double(factor))) %}
        {% endfor %}
        {% do merits.append(sqlsplit._total(products or ['0'])) %}
    {% endfor %}
    {{ return(merits) }}
{% endmacro %}

{#- Added in halves, as databases limit the depth of an expression. -#}
{% macro _total(terms) %}
    {% set half = terms | length // 2 %}
    {{ return('(' ~ sqlsplit._total(terms[:half]) ~ ' + ' ~ sqlsplit._total(terms[half:]) ~ ')' if half else terms[0]) }}
{% endmacro %}

{#- The predicted class, as text. -#}
{% macro _choice(stored, cutoff, positive) -%}
    {%- set classes = stored.target.classes -%}
    {%- set place = stored.positive | int if positive is none and stored.get('positive') is not none else sqlsplit._positive(classes, positive) -%}
    {%- if cutoff is not none -%}
        {%- if classes | length != 2 -%}
            {{ sqlsplit._fail('A cutoff needs two classes, and there are ' ~ classes | length ~ '.') }}
        {%- endif -%}
        CASE WHEN {{ sqlsplit._probability(stored, place + 1) }} >= {{ sqlsplit._double(cutoff) }}
        THEN {{ sqlsplit._literal(classes[place]) }} ELSE {{ sqlsplit._literal(classes[1 - place]) }} END
    {%- elif not stored.blends -%}
        votes.leaf_prediction
    {%- else -%}
        {#- The first class whose merit ties with the best. -#}
        CASE {%- for merit in sqlsplit._merits(stored) %}
            WHEN {{ merit }} >= votes.best - votes.total * {{ sqlsplit._model_format().class_tie }} THEN {{ sqlsplit._literal(classes[loop.index0]) }}
        {%- endfor %} END
    {%- endif -%}
{%- endmacro %}

{#- The place of the positive class. By default it is the last. -#}
{% macro _positive(classes, positive) %}
    {% set folded = classes | map('lower') | list %}
    {% if positive is none %}
        {{ return(classes | length - 1) }}
    {% elif positive | string in classes %}
        {{ return(classes.index(positive | string)) }}
    {% elif positive | lower in folded %}
        {{ return(folded.index(positive | lower)) }}
    {% endif %}
    {{ sqlsplit._fail('There is no class ' ~ positive ~ '. Choose from ' ~ classes[:8] | join(', ') ~ '.') }}
{% endmacro %}

{#- The votes of an additive model: its trees' values are added to the base in one order, and the link is undone. -#}
{% macro _added_up(stored) -%}
sqlsplit_ends AS (
    SELECT node, value, (ARRAY[{{ stored.adds_to | map('int') | join(', ') }}])[tree + 1] AS adds_to
    FROM sqlsplit_nodes WHERE feature IS NULL
),
sqlsplit_scores AS MATERIALIZED (
    SELECT id
    {%- for base in stored.base %},
        {{ sqlsplit._double(base) }}
            + sum(CASE WHEN adds_to = {{ loop.index0 }} THEN value[1] ELSE 0 END ORDER BY node) AS score{{ loop.index }}
    {%- endfor %}
    FROM sqlsplit_walk JOIN sqlsplit_ends USING (node) GROUP BY id
),
{{ sqlsplit._unlinked(stored) }}
{%- endmacro %}

{% macro _unlinked(stored) -%}
{%- set scores = ['0'] if stored.link == 'logit' else [] -%}
{%- for base in stored.base %}{% do scores.append('score' ~ loop.index) %}{% endfor -%}
sqlsplit_votes AS (
{%- if stored.is_regression %}
    SELECT id, {{ 'exp(score1)' if stored.link == 'log' else 'score1' }} AS leaf_prediction FROM sqlsplit_scores
{%- else %}
    -- PostgreSQL refuses a result that is too small for a double.
    SELECT id{% for score in scores %}, exp(greatest({{ score }} - highest, -600)) AS v{{ loop.index }}{% endfor %}
    FROM (SELECT *, greatest({{ scores | join(', ') }}) AS highest FROM sqlsplit_scores) AS scores
{%- endif %}
)
{%- endmacro %}
