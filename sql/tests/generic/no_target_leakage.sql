{#- Fails for the features that Python points out as leaks or, with `max_share`, for those that explain more than that. -#}
{% test no_target_leakage(model, target, max_share=none, features=none, exclude=[], categorical=[], task=none) %}
{% if max_share is none %}
{{ adapter.dispatch('leaks', 'sqlsplit')(
    model,
    sqlsplit._name('target', target),
    none if features is none else sqlsplit._names('features', features),
    sqlsplit._names('exclude', exclude),
    sqlsplit._names('categorical', categorical),
    task,
    []
) }}
{% elif max_share is not number or not 0 <= max_share <= 1 %}
    {{ sqlsplit._fail('max_share must be a number from 0 to 1, not ' ~ max_share ~ '.') }}
{% else %}
{#- A feature with very many values explains much by chance alone, so half its gain must outlast the adjustment. #}
SELECT * FROM (
    SELECT feature, threshold_text,
        greatest(gain, adjusted_gain) / nullif(coalesce(gain + conditional_entropy, 1), 0) AS share_explained
    FROM ({{ sqlsplit.rank(model, target, features, exclude, categorical, task=task) }}) AS ranking
    WHERE adjusted_gain > gain / 2
) AS shares WHERE share_explained > {{ max_share }}
{% endif %}
{% endtest %}
