import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from sqlsplit import CART
from sqlsplit.model.tree import Node, Split
from sqlsplit.pruning.penalised import prune_by_description_length
from tests.synthetic import planted


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_path_is_scikit_learns(criterion):
    table = planted(0, 800).drop(columns="colour").assign(w=np.random.default_rng(0).uniform(0.5, 2, 800))
    limits = {"criterion": criterion, "min_samples_leaf": 15}
    theirs = DecisionTreeClassifier(**limits).cost_complexity_pruning_path(table.iloc[:, :5], table.label, table.w)
    ours = CART(prune=None, **limits).fit(table, "label", weight="w").pruning_path()
    # Rounding can make scikit-learn split a pure node, which shows as a step of almost no price.
    real = (theirs.ccp_alphas == 0) | (theirs.ccp_alphas > 1e-14)
    np.testing.assert_allclose(ours.ccp_alpha, theirs.ccp_alphas[real], atol=1e-10)
    np.testing.assert_allclose(ours.impurity, theirs.impurities[real], atol=1e-10)
    step = ours.iloc[len(ours) // 2]
    assert CART(ccp_alpha=step.ccp_alpha, **limits).fit(table, "label", weight="w").n_leaves == step.n_leaves


@pytest.fixture(scope="module")
def full():
    return CART(prune=None).fit(planted(1, 1500), "label")


@pytest.mark.parametrize(("prune", "most"), [("auto", 6), ("cost_complexity", 6), ("mdl", 8), ("error", 150)])
def test_pruning_gives_a_smaller_tree_that_generalises_better(prune, most, full):
    pruned, test = CART(prune=prune).fit(planted(1, 1500), "label"), planted(2, 3000)
    assert 4 <= pruned.n_leaves <= most < full.n_leaves
    assert pruned.evaluate(test).accuracy > full.evaluate(test).accuracy + 0.03


@pytest.mark.parametrize(("errors", "kept"), [(3, False), (4, True)])
def test_a_threshold_costs_three_bits_of_description(errors, kept):
    root = Node((10, errors), 10 + errors, Split(0, 0.5), [Node((10, 0), 10), Node((0, errors), errors)])
    prune_by_description_length(root)
    assert bool(root.split) == kept


@pytest.mark.parametrize("prune", ["auto", "cost_complexity"])
def test_pruning_by_time_drops_what_did_not_last(prune):
    table = planted(3, 3000).assign(day=np.arange(3000) // 10)
    fashion = (table.day // 50 % 2 == 0) ^ (table.noise1 > 0.7)
    table["season"] = table.day // 50
    table["label"] = np.where(table.a > 0.5, True, fashion & (table.noise2 < 0.4))
    blind, timed = (
        CART(prune=prune, max_depth=6).fit(table, "label", **o) for o in ({"exclude": "day"}, {"time": "day"})
    )
    assert "season" in set(blind.nodes().feature)
    assert timed.nodes().feature[0] == "a"
    assert "season" not in set(timed.nodes().feature)
