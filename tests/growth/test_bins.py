import math

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.data.opening import open_dataset
from sqlsplit.growth.binning.codings import choose_codings

random = np.random.default_rng(0)
ROWS = 40_000
COLUMNS = {
    "normal": random.normal(size=ROWS),
    "lognormal": random.lognormal(0, 4, ROWS),
    "cauchy": random.standard_cauchy(ROWS),
    "two clusters": random.normal(size=ROWS) + 1e9 * random.integers(0, 2, ROWS),
    "mostly zero": random.exponential(size=ROWS) * (random.random(ROWS) < 0.1),
    "sentinels": np.where(random.random(ROWS) < 0.03, random.choice([-1e300, np.inf], ROWS), random.random(ROWS)),
    "zipf": random.zipf(1.3, ROWS).astype(float),
    "cubed": random.normal(size=ROWS) ** 3,
    "rounded": random.lognormal(2, 2, ROWS).round(),
    "tiny": random.random(ROWS) * 1e-200,
}


def bins_of(values, count):
    with open_dataset(pd.DataFrame({"x": values, "y": 0}), "y", {}) as dataset:
        return choose_codings(dataset, dataset.in_numbers(), count, exact=False)[0].bins


@pytest.mark.parametrize("count", [2, 16, 255])
@pytest.mark.parametrize("name", COLUMNS)
def test_bins_are_even_and_their_edges_exact(name, count):
    table = pd.DataFrame({"x": COLUMNS[name]})
    bins = bins_of(table.x, count)
    query = f"SELECT {bins.sql('x')} AS code, min(x), max(x), count(*), count(DISTINCT x) FROM table_ GROUP BY 1"
    found = duckdb.from_df(table).query("table_", query).fetchall()
    assert bins.count <= count
    for code, low, high, rows, distinct in found:
        assert 1 <= code <= bins.count
        assert high <= bins.edge(int(code))
        assert code == 1 or low > bins.edge(int(code) - 1)
        assert distinct <= 4 or rows <= 5 * math.ceil(ROWS / count)


def test_binned_trees_count_the_rows_that_their_thresholds_take():
    table = pd.DataFrame(COLUMNS).assign(y=lambda t: (t.lognormal > 3) ^ (t["mostly zero"] > 0) ^ (t.cauchy < 0.5))
    model = sqlsplit.CART(prune=None, max_depth=6, max_bins=64).fit(table, "y")
    reached = model.predict(table, leaf=True).df().groupby("leaf").size()
    assert reached.to_dict() == model.rules().set_index("leaf")["rows"].to_dict()
    assert model.evaluate(table).accuracy > 0.96
