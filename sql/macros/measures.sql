{#- The measures. Each checks its arguments, then dispatches to its query in generated/. -#}

{% macro rank(relation, target, features=none, exclude=[], categorical=[], group_by=[], task=none) %}
    {{ return(adapter.dispatch('rank', 'sqlsplit')(
        relation,
        sqlsplit._name('target', target),
        none if features is none else sqlsplit._names('features', features),
        sqlsplit._names('exclude', exclude) + sqlsplit._names('group_by', group_by),
        sqlsplit._names('categorical', categorical),
        task,
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro entropy(relation, column_name, group_by=[]) %}
    {{ return(adapter.dispatch('entropy', 'sqlsplit')(
        relation,
        sqlsplit._name('column_name', column_name),
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro gini(relation, column_name, group_by=[]) %}
    {{ return(adapter.dispatch('gini', 'sqlsplit')(
        relation,
        sqlsplit._name('column_name', column_name),
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro contingency(relation, target, feature, categorical=[], group_by=[], task=none) %}
    {{ return(adapter.dispatch('contingency', 'sqlsplit')(
        relation,
        sqlsplit._name('target', target),
        sqlsplit._name('feature', feature),
        sqlsplit._names('categorical', categorical),
        task,
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro confusion(relation, actual, predicted, group_by=[]) %}
    {{ return(adapter.dispatch('confusion', 'sqlsplit')(
        relation,
        sqlsplit._name('actual', actual),
        sqlsplit._name('predicted', predicted),
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro errors(relation, actual, predicted, group_by=[]) %}
    {{ return(adapter.dispatch('errors', 'sqlsplit')(
        relation,
        sqlsplit._name('actual', actual),
        sqlsplit._name('predicted', predicted),
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro roc(relation, actual, score, positive=none, group_by=[]) %}
    {{ return(adapter.dispatch('roc', 'sqlsplit')(
        relation,
        sqlsplit._name('actual', actual),
        sqlsplit._name('score', score),
        positive,
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}

{% macro auc(relation, actual, score, positive=none, group_by=[]) %}
    {{ return(adapter.dispatch('auc', 'sqlsplit')(
        relation,
        sqlsplit._name('actual', actual),
        sqlsplit._name('score', score),
        positive,
        sqlsplit._names('group_by', group_by)
    )) }}
{% endmacro %}
