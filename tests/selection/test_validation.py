import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import CART, cross_validate
from sqlsplit.data.folds import k_folds
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.roots import in_batches
from sqlsplit.growth.binning import sizes
from sqlsplit.selection import validation
from sqlsplit.selection.validation import Plan, fit_and_validate
from sqlsplit.sql import sql
from tests import reference
from tests.synthetic import customer_months, messy, planted, shape

MEMORISER = CART(prune=None)


def dealt(table, column, seed=0, **options):
    """For each fold, the values of the column in its training rows and in its test rows."""
    with open_dataset(table, "label", options) as dataset:
        alias = next(alias for found, alias in dataset.aliases.items() if found.name == column)
        alias = "label" if column == "label" else alias

        def values(part):
            rows = dataset.backend.fetch(sql(f"SELECT {alias}, copies FROM ({part.rows})"))
            return sorted(value for value, copies in rows for _ in range(int(copies)))

        with k_folds(dataset, 5, seed) as folds:
            return [(values(fold.train), values(fold.test)) for fold in folds]


def test_folds_partition_the_rows_in_any_order_and_follow_the_seed():
    table = planted(0, 203)
    folds = dealt(table, "a")
    assert all(sorted(train + test) == sorted(table.a) for train, test in folds)
    assert sorted(value for _, test in folds for value in test) == sorted(table.a)
    assert dealt(table[::-1], "a") == folds != dealt(table, "a", seed=1)


def test_folds_tell_rows_apart_by_the_last_of_very_many_columns():
    same = pd.DataFrame(0, range(60), [f"same{place}" for place in range(200)])
    table = same.assign(last=[f"v{row % 20}" for row in range(60)], label=[0, 1, 1] * 20)
    assert dealt(table[::-1], "last") == dealt(table, "last")


def test_folds_that_grow_together_may_have_different_numbers_of_ranks(forced_bins, monkeypatch):
    monkeypatch.setattr(sizes, "SEARCH_BINS", 255)
    random, learner = np.random.default_rng(0), CART(max_depth=2)
    shop = random.integers(0, 20, 2000)
    table = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "label": random.random(2000) < shop / 20})
    with open_dataset(table, "label", {}) as dataset:
        parts = [dataset.with_rows(f"SELECT * FROM ({dataset.rows}) WHERE c0 < 'shop 12'"), dataset]
        together = [shape(sqlsplit.Model(model)) for model in learner._fit_each(parts)]
        assert together == [shape(sqlsplit.Model(learner._fit(part).ensemble)) for part in parts]


def test_folds_are_stratified_despite_duplicates_and_tiny_classes():
    table = pd.DataFrame({"x": [0] * 103 + [1] * 50 + [2], "label": ["a"] * 103 + ["b"] * 50 + ["c"]})
    grouped = table.groupby(["x", "label"], as_index=False).size()
    folds = dealt(table, "label")
    assert {(test.count("a") in (20, 21), test.count("b")) for _, test in folds} == {(True, 10)}
    assert dealt(grouped, "label", frequency="size") == folds
    assert cross_validate(MEMORISER, table, "label").accuracy == pytest.approx(153 / 154)


def test_groups_stay_together_and_tests_come_later():
    table = customer_months(0, customers=50)
    assert all(test and not set(train) & set(test) for train, test in dealt(table, "customer", group="customer"))
    assert all(max(train) < min(test) for train, test in dealt(table, "month", time="month"))


@pytest.mark.parametrize(
    ("columns", "options"),
    [([], {}), ([], {"exclude": "customer"}), ([], {"group": "customer"}), ([], {"time": "month"}), (["customer"], {})],
)
def test_a_repeating_key_does_not_flatter(columns, options):
    quality = cross_validate(MEMORISER, customer_months(1).drop(columns=columns), "label", **options)
    assert quality.auc == pytest.approx(0.5, abs=0.08)
    assert "grouped by" in quality.method


def test_a_key_that_was_found_gives_both_figures():
    table = customer_months(1)
    quality = cross_validate(MEMORISER, table, "label")
    ordinary = cross_validate(MEMORISER, table, "label", group=False, time=False)
    assert quality.ordinary.auc == pytest.approx(ordinary.auc) != pytest.approx(quality.auc, abs=0.2)
    assert "hold for rows with a new customer." in repr(quality)
    assert f"like those seen: accuracy {ordinary.accuracy:.4f}" in repr(quality)
    assert ordinary.ordinary is cross_validate(MEMORISER, table, "label", group="customer").ordinary is None


def test_the_search_for_a_key_can_be_switched_off_and_spares_ordinary_columns():
    assert cross_validate(MEMORISER, customer_months(1), "label", group=False).auc > 0.99
    steps = pd.DataFrame({"x": np.arange(4000) // 10}).assign(label=lambda t: t.x > 150)
    for table in (steps, planted(0, 3000).round(2), reference.frame("adult").rename(columns={"class": "label"})):
        assert "grouped" not in cross_validate(CART(max_depth=1), table, "label", holdout=0.2).method


@pytest.mark.parametrize(
    "learner",
    [CART(max_bins=8), CART(class_weight="balanced", min_samples_leaf=0.05), CART(), sqlsplit.C45(max_depth=3)],
    ids=repr,
)
def test_a_fold_is_judged_by_a_model_that_never_saw_it(learner):
    table = planted(2, 600).assign(fold=np.arange(600) % 3)
    folds = cross_validate(learner, table, "label", folds="fold").folds
    for fold in range(3):
        alone = learner.fit(table[table.fold != fold], "label", exclude="fold").evaluate(table[table.fold == fold])
        assert folds.loc[fold, ["brier", "auc"]].tolist() == pytest.approx([alone.brier, alone.auc])


@pytest.mark.parametrize(
    ("learner", "binned"),
    [
        (CART(), False),
        (CART(), True),
        (CART(prune="cost_complexity", max_depth=4), False),
        (CART(prune=None, max_leaf_nodes=9, min_samples_split=0.1, class_weight={0: 3}), True),
        (sqlsplit.ID3(max_depth=3, min_impurity_decrease=0.01), False),
    ],
    ids=repr,
)
def test_parts_grown_together_get_the_trees_that_they_would_alone(learner, binned, request):
    if binned:
        request.getfixturevalue("forced_bins")
    with open_dataset(messy(5, rows=400), "label", {"weight": "weight"}) as dataset, k_folds(dataset, 2, 0) as folds:
        parts = [*(fold.train for fold in folds), dataset]
        assert len(list(in_batches(parts))) == 1
        alone = [shape(sqlsplit.Model(learner._fit(part).ensemble)) for part in parts]
        assert [shape(sqlsplit.Model(model)) for model in learner._fit_each(parts)] == alone
    assert len(set(alone)) == 3


def test_a_model_fitted_beside_its_folds_is_the_plain_one_and_reports_its_leaks():
    table = planted(4, 500).assign(refund=lambda rows: rows.label.map({True: "paid", False: "none"}))
    with open_dataset(table, "label", {}) as dataset:
        model, quality = fit_and_validate(CART(), dataset, Plan(folds=20))
    assert shape(sqlsplit.Model(model)) == shape(CART().fit(table, "label"))
    assert ["'refund'" in notice for notice in model.notices] == [True]
    assert quality.rows == 500


def test_a_hold_out_tests_its_share():
    assert cross_validate(CART(), planted(3, 1000), "label", holdout=0.3).rows == 300


@pytest.mark.parametrize(("rare", "is_sampled"), [(0.3, True), (0.01, False)])
def test_a_huge_table_is_judged_on_a_sample_unless_a_class_is_too_rare(monkeypatch, rare, is_sampled):
    monkeypatch.setattr(validation, "_SAMPLE_ROWS", 25_000)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(100_000)})
    table["y"] = (table.x < rare) ^ (random.random(100_000) < rare / 3)
    learner = sqlsplit.CART(prune=None, max_depth=1, max_bins=255)
    with validation.Plan().open([learner], table, "y", {}) as dataset:
        model, quality = validation.fit_and_validate(learner, dataset, validation.Plan.suited_to(dataset))
    assert model.trees[0].rows == 100_000
    assert ("sample" in quality.method) == is_sampled
    assert quality.rows == pytest.approx(6_250 if is_sampled else 25_000, rel=0.05)
    assert quality.accuracy == pytest.approx(1 - rare / 3, abs=0.015)


def test_a_sample_has_its_share_of_the_rows_without_a_group():
    table = pd.DataFrame({"x": np.random.default_rng(0).random(100_000), "g": np.arange(100_000.0)})
    table = table.assign(y=table.x > 0.5, g=table.g.where(table.g % 2 == 0))
    with validation.Plan().open([], table, "y", {"group": "g"}) as dataset, validation.sampled(dataset, 2, 0) as part:
        group = dataset.aliases[dataset.roles.group]
        found = dataset.backend.fetch(f"SELECT count({group}), count(*) - count({group}) FROM ({part.rows})")
    assert found[0] == pytest.approx((25_000, 25_000), rel=0.05)
