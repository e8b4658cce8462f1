"""Effects that rise and fall, and numeric targets."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeRegressor

import sqlsplit
from sqlsplit.errors import ParameterError


def shapes(rows=3000):
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.normal(size=rows) for name in ("u", "spike", "noise")})
    table = table.assign(hour=random.integers(0, 24, rows), member=random.random(rows) < 0.5)
    effect = 0.3 * ((table.u.abs() > 1) * 1.0 + (table.spike.abs() < 0.15) + (table.hour % 6 == 3))
    table["y"] = random.random(rows) < effect + 0.14 * table.member
    table.loc[::40, "u"] = np.nan
    return table


def explained(y, parts, weight):
    mean = np.average(y, weights=weight)
    means = (y * weight).groupby(parts, dropna=False).transform("sum") / weight.groupby(parts, dropna=False).transform(
        "sum"
    )
    return np.average((means - mean) ** 2, weights=weight) / np.average((y - mean) ** 2, weights=weight)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_effects_that_rise_and_fall_come_first(task):
    ranked = sqlsplit.rank(shapes().astype({"y": int}), "y", task=task).set_index("feature")
    assert list(ranked.index[3:]) == ["member", "noise"]
    assert ranked.gain["member"] > ranked.gain["hour"]
    assert abs(ranked.adjusted_gain["noise"]) < 0.004


@pytest.mark.parametrize("binned", [False, True])
def test_explain_shows_the_bands_behind_ranks_figure(binned, request, con):
    if binned:
        request.getfixturevalue("forced_bins")
    table = shapes()
    con.from_df(table).create("t")
    ranked = sqlsplit.rank(table, "y").set_index("feature").adjusted_gain
    for name in ("u", "hour"):
        known = table[name].count()
        bands = np.floor(int(known**0.5) * (rankdata(table[name], nan_policy="omit") - 0.5) / known)
        gain = mutual_info_score(np.nan_to_num(bands, nan=-1), table.y) / np.log(2)
        explanation = sqlsplit.explain("t", "y", feature=name, con=con)
        assert f"in bands: gain - chance = {gain:.6f} - " in explanation.working
        assert f"adjusted_gain = the greater = {ranked[name]:.6f}" in explanation.working
        assert con.sql(explanation.sql).df().adjusted_gain[0] == pytest.approx(ranked[name], abs=1e-12)


@pytest.mark.parametrize("role", [None, "weight", "exposure"])
def test_gain_is_the_share_of_the_variance(role):
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.integers(0, 500, 900) / 4, "kind": random.choice(["a", "b", None], 900)})
    y = np.round((table.x > 40) + (table.kind == "a") + random.normal(size=900), 3) + 1e9 - 1e9
    weight = pd.Series(2.0 ** random.integers(-1, 2, 900) if role else np.ones(900))
    table = table.assign(y=(y + 1e9) * (weight if role == "exposure" else 1), w=weight)
    options = {role or "exclude": "w"}
    ranked = sqlsplit.rank(table, "y", **options).set_index("feature")
    stump = DecisionTreeRegressor(max_depth=1).fit(table[["x"]], y, weight)
    assert list(ranked) == ["threshold", "gain", "adjusted_gain"]
    assert ranked.threshold["x"] == stump.tree_.threshold[0]
    expected = {"x": stump.score(table[["x"]], y, weight), "kind": explained(y, table.kind, weight)}
    assert ranked.gain.to_dict() == pytest.approx(expected, abs=1e-9)
    for name in expected:
        scores = sqlsplit.explain(table, "y", feature=name, **options).scores
        assert scores == pytest.approx(ranked.loc[name, list(scores)].to_dict(), abs=1e-9)
    means = sqlsplit.contingency(table, "y", feature="kind", **options)["mean"]
    assert means["a"] - 1e9 == pytest.approx(np.average(y, weights=weight * (table.kind == "a")), abs=1e-6)


def test_noise_explains_nothing_beyond_chance():
    random = np.random.default_rng(0)
    columns = {f"c{i}": random.integers(0, 400, 2000).astype(str if i % 2 else float) for i in range(16)}
    ranked = sqlsplit.rank(pd.DataFrame(columns).assign(y=random.normal(size=2000)), "y")
    assert ranked.gain.max() > 0.15
    assert abs(ranked.adjusted_gain.mean()) < 0.006


def test_a_regression_tree_explains_its_split():
    table = shapes().assign(y=lambda t: t.hour / 3 + t.member * 0.7)
    model = sqlsplit.CART(max_depth=2, prune=None).fit(table, "y")
    node = model._ensemble.trees[0].children[0]
    parts = sqlsplit.explain(table, "y", feature=model.features[node.split.feature], model=model, node=1).contingency
    assert parts["mean"].tolist() == pytest.approx([child.value[0] for child in node.children])


def test_measures_of_classes_are_refused_for_numbers():
    with pytest.raises(ParameterError, match="Leave out 'gini', or pass task='classification'"):
        sqlsplit.rank(shapes(), "noise", by="gini")
