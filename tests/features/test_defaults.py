"""What the default learners make of ids, many-valued categories and dates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sqlsplit
from sqlsplit import CART, RandomForest
from tests.synthetic import shape

FOREST = RandomForest(n_trees=8, min_samples_leaf=20, out_of_bag=False)
BOTH = pytest.mark.parametrize("learner", [CART(), FOREST], ids=["tree", "forest"])


def shops(seed, rows=5000, count=200):
    """Each shop has its own rate. Tickets come in threes and mean nothing."""
    random = np.random.default_rng(seed)
    shop, rates = random.integers(0, count, rows), np.random.default_rng(0).beta(0.5, 0.5, count)
    table = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "x": random.random(rows), "rate": rates[shop]})
    table["ticket"] = [f"T-{seed}-{n}" for n in random.integers(0, rows // 3, rows)]
    return table.assign(y=random.random(rows) < table.rate)


def days(seed, effect, *, luck=1.0, span=300, rows=15_000):
    """`effect` gives the log odds from the table."""
    random = np.random.default_rng(seed)
    day = random.integers(0, span, rows)
    table = pd.DataFrame(
        {"at": pd.Timestamp("2022-01-03") + pd.to_timedelta(day * 24 + random.integers(0, 24, rows), "h")}
    )
    table = table.assign(x=random.random(rows), month=table["at"].dt.month, heat=random.normal(size=span)[day])
    odds = 2 * table.x - 1 + effect(table) + luck * random.normal(size=span)[day]
    return table.assign(y=random.logistic(size=rows) < odds)


def used(model):
    return set(model.nodes().feature.dropna())


def saved(model, tmp_path):
    model.save(tmp_path / "model.json")
    return (tmp_path / "model.json").read_text()


@BOTH
def test_a_many_valued_category_is_learned_and_not_memorised(learner, tmp_path):
    new = shops(2)
    model = learner.fit(shops(1), "y", exclude="rate")
    model.save(tmp_path / "model.json")
    quality = sqlsplit.load(tmp_path / "model.json").evaluate(new)
    assert quality.auc > roc_auc_score(new.y, new.rate) - 0.02
    assert quality.log_loss < -np.log(np.where(new.y, new.rate, 1 - new.rate)).mean() + 0.05


def test_a_trees_counts_are_those_of_the_rows_that_its_sets_take():
    table = shops(3).assign(shop=lambda rows: rows.shop.mask(rows.x < 0.05))
    model = CART().fit(table, "y", exclude="rate")
    reached = model.predict(table, leaf=True).df().groupby("leaf").size()
    assert reached.to_dict() == model.rules().set_index("leaf")["rows"].to_dict()
    assert "shop in {" in str(model)


@BOTH
def test_an_unseen_category_gets_about_the_overall_rate(learner):
    model = learner.fit(shops(4), "y", features=["shop"])
    [(probability,)] = model.predict(pd.DataFrame({"shop": ["new"]})).select("probability_True").fetchall()
    assert 0.3 < probability < 0.7


@pytest.mark.parametrize("classes", [3, 12])
def test_many_categories_can_tell_many_classes(classes):
    code = np.random.default_rng(5).integers(0, 120, 3000)
    table = pd.DataFrame({"code": code.astype(str), "y": np.random.default_rng(0).integers(0, classes, 120)[code]})
    assert CART().fit(table[:2000], "y").evaluate(table[2000:]).accuracy > 0.97


@BOTH
def test_values_that_single_out_a_person_are_not_saved(learner, tmp_path):
    random = np.random.default_rng(6)
    person = random.integers(0, 150, 3000)
    table = pd.DataFrame({"contact": [f"p{n}@example.com" for n in person], "x": random.random(3000)})
    table["guest"] = [f"Guest {n // 3}" for n in range(3000)]
    table["y"] = (person % 2 == 0) & (np.arange(3000) // 3 % 2 == 0) | (table.x > 0.8)
    text = saved(learner.fit(table, "y"), tmp_path)
    assert "example.com" not in text
    assert "Guest " not in text


def test_a_table_of_nothing_but_addresses_is_refused():
    table = pd.DataFrame({"contact": [f"p{n % 20}@example.com" for n in range(400)], "y": np.arange(400) % 2})
    with pytest.raises(sqlsplit.SqlsplitError, match=r"No column is left.*e-mail"):
        CART().fit(table, "y")


def test_row_order_and_grouping_by_frequency_change_no_set():
    table = shops(7, rows=1500, count=30)[["shop", "y"]]
    expected = shape(CART().fit(table, "y"))
    assert shape(CART().fit(table.sample(frac=1, random_state=0), "y")) == expected
    assert shape(CART().fit(table.value_counts().reset_index(), "y", frequency="count")) == expected


def customers(seed, ids):
    """The first half of the customers leave. Nothing but their ids says so."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame({"who": ids, "income": random.integers(10**4, 10**6, 300), "y": np.arange(300) < 150})
    return people.merge(pd.DataFrame({"month": range(6)}), how="cross")


@pytest.mark.parametrize("ids", [np.arange(300) + 5000, [f"C{n:03}" for n in range(300)]], ids=["numbers", "text"])
@pytest.mark.parametrize("group", [None, "income"])
def test_a_repeating_id_is_left_out_and_earns_no_credit(ids, group):
    table = customers(8, ids)
    assert CART(max_depth=2).fit(table, "y", group=group).features == (["month"] if group else ["income", "month"])
    assert sqlsplit.cross_validate(CART(max_depth=3), table, "y", group=group, folds=3).auc < 0.65


def test_a_category_with_a_coarse_trait_is_no_entity():
    table = shops(9).assign(region=lambda rows: rows.shop.str[-1])
    quality = sqlsplit.cross_validate(CART(), table, "y", exclude=["rate", "ticket"], group=None, folds=2)
    assert CART().fit(table, "y", exclude="rate").features[0] == "shop"
    assert sqlsplit.cross_validate(CART(), table.drop(columns="rate"), "y", folds=2).auc > 0.85
    assert "grouped by" in quality.method  # The excluded rate does tell the shops apart.


@BOTH
def test_the_luck_of_single_days_is_not_learned(learner):
    model = learner.fit(days(10, lambda table: 1.5 * table.month.isin([4, 5])), "y")
    assert not used(model) & {"at", "month", "heat"}
    assert any("'at'" in notice and "time=False" in notice for notice in model.notices)


def test_the_days_are_learned_on_request():
    assert "at" in used(CART().fit(days(10, lambda table: 0), "y", time=False))


def test_a_lasting_change_and_a_daily_cause_are_kept_beside_the_luck():
    model = CART().fit(
        days(11, lambda table: 3 * (table["at"] >= "2022-07-01") + 2 * (table.heat > 0), luck=0.6), "y", exclude="month"
    )
    nodes = model.nodes()
    assert {str(limit)[:7] for limit in nodes.threshold[nodes.feature == "at"]} <= {"2022-06", "2022-07"}
    assert {"at", "heat"} <= used(model)


def test_a_date_without_daily_luck_is_an_ordinary_feature():
    model = CART().fit(days(12, lambda table: 3 * table.month.isin([4, 5]), luck=0), "y", features=["at", "x"])
    assert (model.nodes().feature == "at").sum() >= 2


@pytest.mark.parametrize(
    ("part", "span", "effect"),
    [
        ("weekday", 60, lambda at: at.day_of_week.isin([1, 5])),
        ("hour", 60, lambda at: at.hour >= 18),
        ("month", 1100, lambda at: at.month.isin([1, 12])),
    ],
)
def test_a_part_that_recurs_predicts_later_rows(part, span, effect):
    table = days(13, lambda rows: 5 * effect(rows["at"].dt), luck=0, span=span, rows=6000)
    model = CART().fit(table, "y", features=["at"])
    later = pd.DataFrame({"at": pd.date_range("2031-01-01", periods=700, freq="13h")})
    assert model.nodes().feature[0] == f"{part}(at)"
    assert ((model.predict(later).df().probability_True > 0.8) == effect(later["at"].dt)).mean() > 0.97


def test_a_month_is_no_feature_until_it_has_come_round_twice():
    model = CART().fit(days(14, lambda rows: 5 * (rows.month == 3), luck=0, span=400, rows=3000), "y", features=["at"])
    assert "month(at)" not in used(model)


def test_the_figure_for_dated_rows_holds_on_later_ones():
    table = days(15, lambda rows: 0, luck=1.5)
    earlier, later = (table[(table["at"] < "2022-08-01") == side] for side in (True, False))
    figure = sqlsplit.cross_validate(CART(), earlier, "y", folds=3)
    assert "later by at" in figure.method
    assert figure.auc == pytest.approx(CART().fit(earlier, "y").evaluate(later).auc, abs=0.04)


@BOTH
def test_probabilities_are_never_certain_and_keep_the_majority(learner):
    table = pd.DataFrame({"x": np.arange(400) % 50, "y": np.arange(400) % 50 < 6})
    scored = learner.fit(table, "y").predict(table).df()
    assert scored.probability_True.between(0, 1, inclusive="neither").all()
    assert (scored.prediction == scored.y).all()


@pytest.mark.parametrize("kind", [int, float])
def test_whole_numbers_get_whole_thresholds(kind):
    table = pd.DataFrame({"age": (np.arange(300) % 30).astype(kind)})
    assert "age <= 15:" in str(CART().fit(table.assign(y=table.age > 15), "y"))


def test_a_leak_of_a_number_is_noticed():
    random = np.random.default_rng(16)
    table = pd.DataFrame({"x": random.random(1000), "y": random.normal(size=1000)})
    assert ["'tax'" in notice for notice in CART(max_depth=2).fit(table.assign(tax=table.y / 5), "y").notices] == [True]
