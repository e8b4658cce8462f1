{#- Growing a tree, and describing its leaves. Each checks its arguments, then dispatches to its query in generated/. -#}

{% macro tree(relation, target, max_depth=4, min_samples_leaf=20, prune='auto', max_bins=none, features=none, exclude=[], categorical=[], task=none) %}
    {{ return(adapter.dispatch('tree', 'sqlsplit')(
        relation,
        sqlsplit._name('target', target),
        max_depth,
        min_samples_leaf,
        prune,
        max_bins,
        none if features is none else sqlsplit._names('features', features),
        sqlsplit._names('exclude', exclude),
        sqlsplit._names('categorical', categorical),
        task,
        []
    )) }}
{% endmacro %}

{% macro segments(model, positive=none) %}
    {% if adapter.type() == 'postgres' %}{% do sqlsplit._steady_planner() %}{% endif %}
    {{ return(adapter.dispatch('segments', 'sqlsplit')(model, positive, [])) }}
{% endmacro %}
