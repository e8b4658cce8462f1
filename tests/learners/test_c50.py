import re
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import C50
from tests import reference
from tests.synthetic import planted

QUICK = ["contact-lenses", "iris", "penguins", "vote"]  # tests.benchmarks.accuracy measures all the sets.
SMALL = [*QUICK, "credit-g", "wdbc"]


def accuracy(learner, name):
    return sqlsplit.cross_validate(learner, reference.frame(name), "class", folds="fold").accuracy


def rare(seed, rows):
    """The label is true in 7.5% of the rows, and nowhere in most of them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((rows, 3)), columns=["a", "b", "c"])
    return table.assign(label=random.random(rows) < 0.3 * table.a**3)


@pytest.mark.parametrize(
    ("learner", "figure", "size"), [(C50(), "cv_accuracy", "leaves"), (C50(rules=True), "rules_cv_accuracy", "rules")]
)
def test_c50_is_near_the_original(learner, figure, size):
    theirs = {name: reference.EXPECTED[name]["c50"] for name in SMALL}
    assert fmean(accuracy(learner, name) - theirs[name][figure] for name in QUICK) >= -0.006
    sizes = [learner.fit(reference.frame(name), "class", exclude="fold").n_leaves for name in SMALL]
    assert geometric_mean(sizes) <= 1.25 * geometric_mean(result[size] for result in theirs.values())


def test_boosting_improves_on_a_weak_tree():
    train, test = (planted(seed, 1000).assign(label=lambda t: t.a + t.b + t.noise1 > 1.5) for seed in (0, 1))
    single, boosted = (C50(max_depth=2, trials=trials).fit(train, "label").evaluate(test) for trials in (1, 10))
    assert boosted.accuracy > single.accuracy + 0.05


def test_costs_move_predictions_away_from_the_dear_mistake():
    table = reference.frame("credit-g")
    train, test = table[table.fold > 0].drop(columns="fold"), table[table.fold == 0]
    forms = (None, {"bad": {"good": 5}}, {("bad", "good"): 5}, [[0, 5], [1, 0]])
    plain, careful, *same = (C50(costs=c, max_depth=4).fit(train, "class").evaluate(test).confusion for c in forms)
    assert all(other.equals(careful) for other in same)
    assert careful.loc["bad", "good"] < plain.loc["bad", "good"] / 2
    assert careful.loc["good", "bad"] > plain.loc["good", "bad"]


def test_winnowing_drops_noise():
    model = C50(winnow=True).fit(planted(5, 2000), "label")
    assert model.features == ["a", "b", "colour"]
    assert "'noise1', 'noise2', 'noise3'" in model.notices[0]


def test_a_rule_reports_the_rows_that_meet_it():
    table = planted(6, 1500, noise=0.05).round(2)
    rules = C50(rules=True).fit(table, "label").rules()
    assert rules.rule.iloc[-1] == "otherwise"
    assert 2 <= len(rules) <= 6
    for rule in rules.iloc[:-1].itertuples():
        covered = table.query(re.sub("(red|green|blue)", r"'\1'", rule.rule).replace(" = ", " == "))
        expected = (len(covered), len(covered) / len(table), (covered.label == rule.prediction).mean())
        assert (rule.rows, rule.support, rule.confidence) == pytest.approx(expected)


def test_rules_of_the_commonest_class_stay_although_the_default_could_answer_for_them():
    rules = C50(rules=True).fit(planted(6, 1500, noise=0.05).round(2), "label").rules()
    assert set(rules.prediction.iloc[:-1]) == {False, True}
    assert rules.support.iloc[-1] < 0.05


def test_a_small_rule_stays_if_it_picks_one_of_many_classes():
    table = pd.DataFrame({"x": np.repeat(range(20), 2)}).assign(label=lambda t: t.x.astype(str))
    assert C50(rules=True, min_cases=1).fit(table, "label").n_leaves == 20


def test_a_rule_sets_probabilities_are_near_the_true_ones():
    model, test = C50(rules=True).fit(planted(7, 1500), "label"), planted(8, 3000, noise=0)
    scored = model.predict(test).df()
    assert np.abs(scored.probability_True - np.where(scored.label, 0.85, 0.15)).mean() < 0.04


@pytest.mark.parametrize("rules", [False, True])
def test_boosted_probabilities_of_a_rare_class_are_calibrated(rules):
    train, test = rare(0, 3000), rare(1, 5000)
    model = C50(trials=10, rules=rules).fit(train, "label")
    assert model.predict(train).df().probability_True.mean() == pytest.approx(train.label.mean(), abs=0.01)
    rate = test.label.mean()
    assert model.evaluate(test).log_loss < 0.9 * -(rate * np.log(rate) + (1 - rate) * np.log(1 - rate))


def test_boosted_probabilities_follow_the_weights():
    train = rare(2, 1500).assign(weight=lambda t: 1 + 2 * t.label)
    scored = C50(trials=4, max_depth=2).fit(train, "label", weight="weight").predict(train).df()
    predicted, actual = (np.average(scored[name], weights=scored.weight) for name in ("probability_True", "label"))
    assert predicted == pytest.approx(actual, abs=0.02)


def test_a_boosted_rule_reports_its_real_rows():
    table = planted(9, 600).drop(columns="colour").round(2)
    rules = C50(trials=3, rules=True, max_depth=2).fit(table, "label").rules()
    for rule in rules.iloc[:-1].itertuples():
        covered = table.query(rule.rule)
        assert (rule.rows, rule.confidence) == pytest.approx((len(covered), (covered.label == rule.prediction).mean()))
