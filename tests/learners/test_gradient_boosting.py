import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import sqlsplit
from sqlsplit import GradientBoosting, SqlsplitError, feedback
from sqlsplit.boosting import rounds
from sqlsplit.learners import gradient_boosting
from tests.backends.databases import Database
from tests.synthetic import messy, planted, shape

QUICK = {"n_trees": 6, "learning_rate": 0.25, "max_depth": 2}


@pytest.fixture
def impatient(monkeypatch):
    """One set of held-out rows, as a large table has, and few rounds beyond the best."""
    monkeypatch.setattr(gradient_boosting, "_SMALL", 0)
    monkeypatch.setattr(rounds, "_PATIENCE", 3)
    monkeypatch.setattr(rounds, "_LEAST_GAIN", 0.005)


def predicted(model, rows, column="prediction"):
    return model.predict(rows).df()[column].to_numpy()


def tiny(seed):
    """So few rows and values that every tree sees them all, as scikit-learn's do."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.integers(0, 20, (100, 3)).astype(float), columns=["a", "b", "c"])
    signal = (rows.a - rows.b * (rows.c > 9)) / 10
    rows.loc[random.random(100) < 0.15, "a"] = np.nan
    return rows, signal.to_numpy(), random


EXACT = {"n_trees": 4, "learning_rate": 0.5, "max_depth": 2}
THEIRS = {"max_iter": 4, "learning_rate": 0.5, "max_depth": 2, "min_samples_leaf": 5}


@pytest.mark.parametrize("seed", range(2))
def test_two_classes_equal_scikit_learns(seed):
    rows, signal, random = tiny(seed)
    label = signal + random.logistic(size=100) > 0.3
    model = GradientBoosting(**EXACT).fit(rows.assign(y=label), "y")
    oracle = HistGradientBoostingClassifier(l2_regularization=3, **THEIRS).fit(rows, label)
    np.testing.assert_allclose(predicted(model, rows, "probability_True"), oracle.predict_proba(rows)[:, 1], rtol=1e-5)


def test_weighted_squared_error_equals_scikit_learns():
    rows, signal, random = tiny(2)
    amount, weight = 1e4 + 300 * (signal + random.normal(size=100)), random.uniform(0.5, 2, 100)
    model = GradientBoosting(**EXACT, min_samples_leaf=1).fit(rows.assign(y=amount, w=7 * weight), "y", weight="w")
    oracle = HistGradientBoostingRegressor(l2_regularization=12, **THEIRS | {"min_samples_leaf": 1})
    oracle.fit(rows, amount, weight / weight.mean())
    np.testing.assert_allclose(predicted(model, rows), oracle.predict(rows), rtol=1e-6)


def test_poisson_finds_the_rates_behind_unequal_exposures():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.integers(18, 80, 6000), "zone": random.choice(list("abc"), 6000)})
    rows["years"] = random.uniform(0.1, 1, 6000) * np.where(rows.zone == "a", 4, 1)
    rate = 0.5 * np.where(rows.age < 30, 3, 1) * np.where(rows.zone == "b", 2, 1)
    rows["claims"] = random.poisson(rate * rows.years)
    model = GradientBoosting(n_trees=20, learning_rate=0.25, max_depth=2).fit(rows, "claims", exposure="years")
    assert np.abs(predicted(model, rows) / (rate * rows.years) - 1).mean() < 0.08


def test_many_classes_come_near_the_true_probabilities():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=5000), "colour": random.choice(list("rgbyk"), 5000)})
    scores = np.c_[1.5 * (rows.x > 0), 2 * rows.colour.isin(["r", "k"]), np.zeros(5000)]
    rows["y"] = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    model = GradientBoosting(n_trees=16, learning_rate=0.25, max_depth=2).fit(rows, "y")
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert np.abs(model.predict(rows).df().filter(like="probability").to_numpy() - truth).mean() < 0.025


@pytest.mark.parametrize("pool", [rounds._POOL, 200])
def test_a_seed_gives_one_model_in_any_row_order_and_thread_count(monkeypatch, pool):
    monkeypatch.setattr(rounds, "_POOL", pool)
    rows, learner = messy(0, 600), GradientBoosting(**QUICK)
    with duckdb.connect(config={"threads": 1}) as one, duckdb.connect(config={"threads": 4}) as four:
        model = learner.fit(rows, "label", weight="weight", con=one)
        shuffled = learner.fit(rows.sample(frac=1, random_state=0), "label", weight="weight", con=four)
    assert shuffled._ensemble.base == model._ensemble.base
    assert shuffled.nodes().equals(model.nodes())
    assert shape(GradientBoosting(**QUICK, seed=1).fit(rows, "label", weight="weight")) != shape(model)


def test_a_frequency_is_so_many_rows():
    rows = planted(0, 300)[["a", "colour", "label"]].assign(n=np.arange(300) % 3 + 1)
    counted = GradientBoosting(**QUICK).fit(rows, "label", frequency="n")
    repeated = GradientBoosting(**QUICK).fit(rows.loc[rows.index.repeat(rows.n)].drop(columns="n"), "label")
    assert counted.nodes().equals(repeated.nodes())


@pytest.mark.parametrize("values", [4, 100_000])
def test_a_pool_smaller_than_the_table_keeps_a_rare_class_and_its_rate(monkeypatch, values):
    monkeypatch.setattr(rounds, "_POOL", 8000)
    monkeypatch.setattr(rounds, "_POOL_PER_TREE", 500)
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.integers(0, values, 60_000) for name in "xuv"})
    rows["y"] = random.random(60_000) < np.where(rows.x < values / 4, 0.04, 0.005)
    model = GradientBoosting(n_trees=20, learning_rate=0.25, max_depth=1).fit(rows, "y")
    rates = rows.assign(p=predicted(model, rows, "probability_True")).groupby(rows.x < values / 4)[["p", "y"]].mean()
    np.testing.assert_allclose(rates.p, rates.y, rtol=0.12)


def test_class_weights_move_the_prediction_and_not_the_probabilities():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=3000)})
    rows["y"] = random.random(3000) < np.where(rows.x > 0, 0.3, 0.05)
    model = GradientBoosting(n_trees=12, learning_rate=0.25, max_depth=1, class_weight="balanced").fit(rows, "y")
    assert predicted(model, rows, "probability_True").mean() == pytest.approx(rows.y.mean(), abs=0.01)
    assert (predicted(model, rows) == (rows.x > 0)).mean() > 0.95


@pytest.mark.parametrize(("seed", "positive"), [(0, None), (1, "no"), (2, "yes")])
def test_monotone_predictions(seed, positive):
    random = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60), unit="D")
    grids = {"up": np.linspace(-3, 3, 60), "down": np.arange(60) * 11, "day": days, "flag": [False, True]}
    rows = pd.DataFrame({name: random.choice(grid, 800) for name, grid in grids.items()} | {"free": random.random(800)})
    waves = np.sin(2 * rows.up) * (1 + rows.free) + np.cos(rows.down / 60) + (rows.day.dt.day_of_week > 4)
    amount = waves + rows.up / 3 + rows.flag * np.sign(rows.free - 0.5) + random.normal(size=800)
    rows["y"] = np.where(amount > 0, "yes", "no") if positive else amount
    rows.loc[::9, "up"] = np.nan
    wanted, column = (
        {"up": 1, "down": -1, "day": 1, "flag": -1},
        f"probability_{positive}" if positive else "prediction",
    )

    def steps(monotone):
        model = GradientBoosting(n_trees=10, max_depth=4, monotone=monotone).fit(rows, "y", positive=positive)
        for name, direction in wanted.items():
            varied = rows[:30].drop(columns=name).merge(pd.DataFrame({name: grids[name]}), how="cross")
            yield direction * np.diff(predicted(model, varied, column).reshape(30, -1))

    held = list(steps(wanted))
    assert min(each.min() for each in held) >= -1e-12
    assert held[0].max() > 0
    assert all(each.min() < 0 for each in steps(None))


@pytest.mark.parametrize(
    ("monotone", "classes", "message"),
    [
        ({"smoth": 1}, 2, "no column 'smoth'"),
        ({"smooth": 2}, 2, "direction of 'smooth'"),
        (["smooth"], 2, "must be a dict"),
        ({"smooth": 1}, 3, "two classes or a number"),
        ({"count": 1}, 2, "read as categories"),
    ],
)
def test_monotone_is_checked(monotone, classes, message):
    with pytest.raises(SqlsplitError, match=message):
        GradientBoosting(monotone=monotone).fit(messy(0, 60, classes=classes), "label", categorical="count")


@pytest.mark.parametrize(("signal", "widths"), [(0, [2, 4, 1]), (100, [2, 2, 2, 1])])
def test_rounds_widen_only_once_the_loss_falls_slowly(signal, widths):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    begun = []
    with feedback.on_progress(lambda stage, share: begun.append(round(7 * share)) if stage == "Boosting" else None):
        learner = GradientBoosting(n_trees=7, learning_rate=0.25, max_depth=1)
        model = learner.fit(pd.DataFrame({"x": x, "y": signal * x + noise}), "y")
    assert np.diff([*begun, len(model._ensemble.trees)]).tolist() == widths


def test_noise_stops_it_early():
    model = GradientBoosting(max_depth=2).fit(planted(0, 400, noise=0.5), "label")
    assert len(model._ensemble.trees) <= 50
    assert model.evaluate(planted(1, 2000, noise=0.5)).log_loss < 0.705


def test_it_does_not_stop_by_rows_of_the_groups_that_it_learned(impatient):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"who": range(25), "height": random.normal(size=25), "y": random.normal(size=25)})
    rows, learner = people.loc[people.index.repeat(20)], GradientBoosting(max_depth=3, learning_rate=0.5)
    rows = rows.assign(y=rows.y + random.normal(size=500))
    by_rows, by_people = (learner.fit(rows, "y", features="height", group=group) for group in (False, "who"))
    assert len(by_people._ensemble.trees) < len(by_rows._ensemble.trees) / 2


def test_it_stops_by_later_rows_and_then_learns_from_them(impatient):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"at": range(1000), "x": random.normal(size=1000)})
    rows["y"] = np.where(rows["at"] < 800, 1, -1) * rows.x + random.normal(size=1000)
    model = GradientBoosting(max_depth=2, learning_rate=0.5).fit(rows, "y", features="x", time="at")
    [tree] = model._ensemble.trees
    assert model._ensemble.base == pytest.approx([rows.y.mean()])
    assert tree.split


def test_it_tunes_validates_and_reports_progress():
    rows, done = planted(0, 400), []
    learner = GradientBoosting(n_trees=4, learning_rate=0.5)
    with sqlsplit.feedback.on_progress(lambda task, share: done.append(share)):
        learner.fit(rows, "label")
    assert done == sorted(done)
    assert done[-1] > 0.5
    tuned = sqlsplit.tune(learner, rows, "label", grid={"learning_rate": [0.001, 0.5], "max_depth": [3]}, holdout=0.3)
    assert tuned.model._ensemble.parameters["learning_rate"] == 0.5


@pytest.mark.parametrize("rise", [0, 8])
def test_a_days_luck_counts_on_that_day_and_not_later(rise, tmp_path, impatient):
    random = np.random.default_rng(0)
    luck, days = 2 * random.normal(size=80), random.integers(0, 80, 2400)
    luck[59] = 6
    rows = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"), "x": random.random(2400)})
    lasting = 4 * rows.x + rise * (days >= 30)
    rows["y"] = lasting + luck[days] + random.normal(size=2400)
    learner = GradientBoosting(max_depth=4, learning_rate=0.5)
    learner.fit(rows[days < 60], "y").save(tmp_path / "model.json")
    errors = predicted(sqlsplit.load(tmp_path / "model.json"), rows) - lasting
    assert (errors - luck[days])[days < 60].std() < luck.std() / 2
    assert abs(errors[days >= 60].mean()) < 1


def test_postgres_stops_at_the_same_model_from_the_same_pool(pg, tmp_path, monkeypatch, impatient):
    monkeypatch.setattr(rounds, "_POOL", 200)
    monkeypatch.setattr(rounds, "_POOL_PER_TREE", 0)
    rows, learner = messy(1, 400), GradientBoosting(max_depth=2, learning_rate=0.5, monotone={"smooth": 1})
    model = learner.fit(Database("postgres", pg, tmp_path).put(rows), "label", exposure="weight", con=pg)
    assert len(model._ensemble.trees) > 1
    np.testing.assert_allclose(predicted(model, rows), predicted(learner.fit(rows, "label", exposure="weight"), rows))


def test_scikit_learn_scores_it():
    rows = planted(0, 300)
    wrapped = sqlsplit.sklearn.Classifier(GradientBoosting(n_trees=10, max_depth=6))
    assert wrapped.fit(rows.drop(columns="label"), rows.label).score(rows.drop(columns="label"), rows.label) > 0.8


def test_a_held_out_outlier_does_no_harm(impatient):
    rows = pd.DataFrame({"at": range(200), "x": np.arange(200) % 7, "y": [*np.arange(199) % 7 + 0.5, 1e90]})
    assert np.isfinite(
        predicted(GradientBoosting(max_depth=1, learning_rate=0.5).fit(rows, "y", time="at"), rows)
    ).all()
