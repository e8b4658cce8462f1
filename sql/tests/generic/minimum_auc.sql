{#- An AUC that is undefined, for lack of rows or of a second class, fails too. -#}
{% test minimum_auc(model, actual, score, at_least, positive=none, group_by=[]) %}
{% if at_least is not number or not 0 <= at_least <= 1 %}
    {{ sqlsplit._fail('at_least must be a number from 0 to 1, not ' ~ at_least ~ '.') }}
{% endif %}
SELECT areas.*
FROM (SELECT 1 AS one) AS always LEFT JOIN ({{ sqlsplit.auc(model, actual, score, positive, group_by) }}) AS areas ON true
WHERE auc IS NULL OR auc < {{ at_least }}
{% endtest %}
