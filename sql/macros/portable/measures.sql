{#- auc, roc and confusion in SQL that any warehouse runs. -#}

{% macro default__auc(relation, actual, score, positive, group_by) -%}
    {{ sqlsplit._curve('auc', ['auc'], relation, actual, score, positive, group_by) }}
{%- endmacro %}

{% macro default__roc(relation, actual, score, positive, group_by) -%}
    {{ sqlsplit._curve('roc', ['threshold', 'fpr', 'tpr'], relation, actual, score, positive, group_by) }}, threshold DESC, fpr, tpr
{%- endmacro %}

{% macro default__confusion(relation, actual, predicted, group_by) -%}
{%- set rows = sqlsplit._labelled(relation, actual, predicted, group_by) -%}
WITH sqlsplit_rows AS ({{ rows.query }})
SELECT {{ rows.shown }}actual, other AS predicted, count(*) AS {{ sqlsplit._identifier(adapter.dispatch('_stored_name', 'sqlsplit')('rows', '_')) }}
FROM sqlsplit_rows GROUP BY {{ rows.groups }}actual, other ORDER BY {{ rows.order }}actual, other NULLS LAST
{%- endmacro %}

{#- A `query` for the rows that have an `actual` class, with its `label`, one `other` column, and their groups. -#}
{% macro _labelled(relation, actual, other, group_by) %}
    {% set types = sqlsplit._column_types(relation) %}
    {% set columns, read, kinds = types | list, [], [] %}
    {% for name in [actual, other] + group_by %}
        {#- Without quotes, a name that cannot be looked up is folded as the engine likes. -#}
        {% set is_plain = not columns and modules.re.fullmatch('[A-Za-z_][A-Za-z0-9_]*', name) %}
        {% do read.append(name if is_plain and adapter.type() == 'snowflake' else sqlsplit._column(columns, name)) %}
        {% do kinds.append(types[sqlsplit._existing(columns, name)].kind if columns else none) %}
    {% endfor %}
    {% set actual, other = 'sqlsplit_given.' ~ read[0], 'sqlsplit_given.' ~ read[1] %}
    {% set query -%}
    SELECT {% for name in read[2:] %}sqlsplit_given.{{ name }} AS group{{ loop.index }}, {% endfor %}{{ actual }} AS actual,
        {{ sqlsplit._as_text(actual, kinds[0]) }} AS label, CASE WHEN {{ sqlsplit._is_known(other, kinds[1]) }} THEN {{ other }} END AS other
    FROM (SELECT * FROM {{ relation }}) AS sqlsplit_given WHERE {{ sqlsplit._is_known(actual, kinds[0]) }}
    {%- endset %}
    {% set groups %}{% for name in read[2:] %}group{{ loop.index }}, {% endfor %}{% endset %}
    {% set shown %}{% for name in read[2:] %}group{{ loop.index }} AS {{ name }}, {% endfor %}{% endset %}
    {{ return({'query': query, 'groups': groups, 'shown': shown, 'order': groups.replace(',', ' NULLS LAST,'), 'kind': kinds[1]}) }}
{% endmacro %}

{% macro _curve(name, results, relation, actual, score, positive, group_by) -%}
{%- set rows, engine = sqlsplit._labelled(relation, actual, score, group_by), sqlsplit._engine() -%}
{%- if rows.kind not in (none, 'number', 'float') -%}
    {{ sqlsplit._fail('The score column ' ~ score ~ ' must hold numbers.') }}
{%- endif -%}
{%- set wanted = sqlsplit._literal(positive) -%}
{%- set segment = 'dense_rank() OVER (ORDER BY ' ~ rows.order[:-2] ~ ')' if group_by else '0' -%}
{%- if positive is none -%}
    {%- set faults = {'count(*) > 2': sqlsplit._literal(actual ~ ' has more than two classes. Say which is positive.')} -%}
{%- else -%}
    {%- set faults = {'count(*) > 1 AND min(fit) = 4': sqlsplit._literal('There is no class ' ~ positive ~ '.')} -%}
{%- endif -%}
WITH sqlsplit_rows AS ({{ rows.query }}),
-- The positive class is the one that fits the given name best, or else the greatest.
sqlsplit_classes AS (
    SELECT label, fit, row_number() OVER (ORDER BY fit, actual DESC) AS standing FROM (
        SELECT DISTINCT actual, label, {% if positive is none %}4{% else -%}
            CASE WHEN label = {{ wanted }} THEN 1 WHEN lower(label) = lower({{ wanted }}) THEN 2
            {%- if modules.re.fullmatch('-?[0-9]+([.][0-9]+)?', positive | string) %}
                WHEN {{ engine.try_double.replace('sqlsplit_value', 'label') }} = {{ sqlsplit._cast(wanted, 'DOUBLE') }} THEN 3
            {%- endif %} ELSE 4 END{% endif %} AS fit
        FROM sqlsplit_rows
    ) AS classes
),
sqlsplit_chosen AS (
    SELECT min(CASE WHEN standing = 1 THEN label END) AS positive_label FROM sqlsplit_classes HAVING {{ sqlsplit._unless(faults) }}
),
points AS (
    SELECT {{ segment }} AS segment, {{ rows.groups }}other AS score,
        {{ sqlsplit._cast('sum(CASE WHEN label = positive_label THEN 1 ELSE 0 END)', 'DOUBLE') }} AS positives,
        {{ sqlsplit._cast('sum(CASE WHEN label = positive_label THEN 0 ELSE 1 END)', 'DOUBLE') }} AS negatives
    FROM sqlsplit_rows CROSS JOIN sqlsplit_chosen WHERE other IS NOT NULL GROUP BY {{ rows.groups }}other
),
{{ engine[name] }}
SELECT {{ rows.shown }}{{ results | join(', ') }} FROM measured
{%- if group_by %}
JOIN (SELECT DISTINCT {{ rows.groups }}segment FROM points) AS sqlsplit_groups ON sqlsplit_groups.segment = measured.segment
{%- endif %}
ORDER BY measured.segment
{%- endmacro %}
