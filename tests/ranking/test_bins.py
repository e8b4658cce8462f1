import datetime as dt
import math
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.ranking.weight_of_evidence import Bin, Binning, merged

# For each value, the good and the bad loans. The first two values have one rate, and so have the next two.
LOANS = {20: (30, 20), 25: (30, 20), 30: (90, 10), 40: (90, 10), 60: (100, 0), None: (10, 40)}
COUNTS = pd.DataFrame(
    [(age, bad, counts[bad]) for age, counts in LOANS.items() for bad in (0, 1)], columns=["age", "bad", "n"]
).astype({"age": "Int64"})
ROWS = COUNTS.loc[COUNTS.index.repeat(COUNTS.n), ["age", "bad"]]
BY_HAND = [
    math.log((60 / 350) / (40 / 100)),
    math.log((180 / 350) / (20 / 100)),
    math.log((100 / 350 + 0.5 / 100) / (0.5 / 100)),
    math.log((10 / 350) / (40 / 100)),
]


def test_a_calculation_by_hand():
    table = sqlsplit.bins(ROWS, "bad", feature="age")
    assert list(table.bin) == ["age <= 25", "25 < age <= 40", "age > 40", "age is missing"]
    assert (list(table.above), list(table.upto)) == ([None, 25, 40, None], [25, 40, None, None])
    assert list(table.rows) == [100, 200, 100, 50]
    np.testing.assert_allclose(table.rate, [0.4, 0.1, 0, 0.8])
    np.testing.assert_allclose(table.weight_of_evidence, BY_HAND)
    gaps = np.array([60, 180, 100, 10]) / 350 - np.array([40, 20, 0, 40]) / 100
    np.testing.assert_allclose(table.information_value, gaps * BY_HAND)
    pd.testing.assert_frame_equal(sqlsplit.bins(COUNTS, "bad", feature="age", frequency="n"), table)


def test_weights_change_rates_but_not_rows_and_positive_turns_the_sign():
    table = sqlsplit.bins(ROWS.assign(w=1 + ROWS.bad), "bad", feature="age", weight="w", positive=0)
    assert list(table.rows) == [100, 200, 100, 50]
    np.testing.assert_allclose(table.rate, [60 / 140, 180 / 220, 1, 10 / 90])
    np.testing.assert_allclose(-table.weight_of_evidence[[0, 1, 3]], np.array(BY_HAND)[[0, 1, 3]])


def test_dates_and_categories():
    days = ROWS.assign(age=[None if age is pd.NA else dt.date(2020, 1, 1) + dt.timedelta(int(age)) for age in ROWS.age])
    table = sqlsplit.bins(days, "bad", feature="age")
    assert (table.bin[1], table.upto[0]) == ("2020-01-26 < age <= 2020-02-10", dt.date(2020, 1, 26))
    table = sqlsplit.bins(ROWS, "bad", feature="age", categorical="age")
    assert list(table.bin) == ["age = 60", "age in {30, 40}", "age in {20, 25}", "age is missing"]
    assert list(table.categories) == [[60], [30, 40], [20, 25], None]
    np.testing.assert_allclose(table.weight_of_evidence, np.array(BY_HAND)[[2, 1, 0, 3]])


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_no_other_bins_hold_more(seed, monotone):
    counts = np.random.default_rng(seed).integers(1, 100, (9, 2)) * 1e9  # So many that a bin's price is nothing.
    parts = {place: Bin((place,), sum(pair), *pair) for place, pair in enumerate(counts)}
    chosen = Binning(merged(parts.values()), 1, 4, 0.15, monotone).choose(parts, ordered=True)

    def value(cuts):
        sums = np.add.reduceat(counts, [0, *cuts])
        steps = {np.sign(b - a) for a, b in pairwise(sums[:, 0] / sums.sum(axis=1))}
        bad, good = (sums / counts.sum(axis=0)).T
        allowed = sums.sum(axis=1).min() >= 0.15 * counts.sum() and not (monotone and len(steps) > 1)
        return sum((good - bad) * np.log(good / bad)) if allowed else -1

    best = max(value(cuts) for count in range(4) for cuts in combinations(range(1, 9), count))
    assert value([each.parts[0] for each in chosen[1:]]) == pytest.approx(best)


def test_bounds_select_the_rows_that_were_counted(forced_bins):
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    rows = pd.DataFrame({"x": x, "y": random.normal(size=3000) < x**2 - 1})
    table = sqlsplit.bins(rows, "y", feature="x")
    found = rows.y.groupby(np.digitize(x, list(table.upto[:-1]), right=True))
    assert list(table.rows) == list(found.size())
    np.testing.assert_allclose(table.rate, found.mean())
    assert table.rate[0] > table.rate.min() < table.rate.iloc[-1]
    assert max(len(repr(bound)) for bound in table.upto) < 9
    rates = sqlsplit.bins(rows, "y", feature="x", monotone=True).rate
    assert len(rates) > 1
    assert rates.is_monotonic_increasing or rates.is_monotonic_decreasing


def test_rare_categories_are_not_learnt_by_heart():
    random = np.random.default_rng(0)
    shop, y = random.integers(0, 500, 5000), random.random(5000) < 0.2
    noise = sqlsplit.bins(pd.DataFrame({"shop": shop, "y": y}), "y", feature="shop", categorical="shop")
    assert list(noise.information_value) == [0]
    rows = pd.DataFrame({"shop": shop, "y": y | (shop < 50)})
    risky = sqlsplit.bins(rows, "y", feature="shop", categorical="shop").categories.iloc[-1]
    assert len(risky) > 25
    assert max(risky) < 50


def test_odd_columns():
    rows = pd.DataFrame({"none": math.nan, "same": 1.5, "far": [-math.inf, math.inf] * 20, "y": [0, 1] * 20})
    labels = [list(sqlsplit.bins(rows, "y", feature=name).bin) for name in ("none", "same", "far")]
    assert labels == [["none is missing"], ["same is known"], ["far <= -Infinity", "far > -Infinity"]]


def test_targets_without_two_sides_are_refused():
    rows = pd.DataFrame({"x": range(30), "y": [0, 1, 2] * 10})
    with pytest.raises(sqlsplit.SqlsplitError, match="Pass one of 0, 1, 2 as positive"):
        sqlsplit.bins(rows, "y", feature="x")
    with pytest.raises(sqlsplit.SqlsplitError, match="is for classes"):
        sqlsplit.bins(rows, "y", feature="x", task="regression")
    assert list(sqlsplit.bins(rows, "y", feature="x", positive=1).rate) == [pytest.approx(1 / 3)]
