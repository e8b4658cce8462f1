{#- A feature with very many values explains much by chance alone, so half its gain must outlast the adjustment. -#}
{% test no_target_leakage(model, target, max_share=0.95, features=none, exclude=[], categorical=[]) %}
{% if max_share is not number or not 0 <= max_share <= 1 %}
    {{ sqlsplit._fail('max_share must be a number from 0 to 1, not ' ~ max_share ~ '.') }}
{% endif %}
SELECT feature, threshold_text, gain / (gain + conditional_entropy) AS share_explained
FROM ({{ sqlsplit.rank(model, target, features, exclude, categorical) }}) AS ranking
WHERE gain > {{ max_share }} * (gain + conditional_entropy) AND adjusted_gain > gain / 2
{% endtest %}
