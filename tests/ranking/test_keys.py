import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.data.keys import is_named_like_a_key


def columns(rows):
    """The keys, and the honest features that look most like them."""
    random, i = np.random.default_rng(0), np.arange(rows)
    keys = {
        "running": i,
        "as_double": i + 1e9,
        "two_blocks": i + (i % 2) * 10**12,
        "in_tens": i * 10,
        "huge": i + 2**62,
        "a_few_twice": i - (i % 25 == 1),
        "mostly_missing": np.where(i < rows // 10, i, np.nan),
        "accountId": random.integers(0, 10**12, rows),
        "address": pd.Series([f"user{n - (n % 25 == 1)}@example.com" for n in i]).where(i % 3 > 0),
    }
    honest = {
        "income": np.round(random.lognormal(np.log(20 * rows), 0.5, rows)),
        "cents": random.integers(0, 10**12, rows),
        "price": random.integers(0, 10 * rows, rows) * 100,
        "mostly_zero": np.where(i % 10 > 0, 0, random.integers(0, 3 * rows, rows)),
        "last_has_a_fraction": i + (i == rows - 1) / 2,
        "moment": pd.Timestamp("2024-01-01") + pd.to_timedelta(i, "s"),
        "store_id": i % 50 * rows,
        "city": [f"city {n % 200}" for n in i],
    }
    return pd.DataFrame(keys), pd.DataFrame(honest)


@pytest.mark.parametrize("rows", [2_000, pytest.param(200_000, id="sliced")])
def test_python_and_sql_leave_out_the_keys_and_nothing_else(rows):
    keys, honest = columns(rows)
    if rows > 2_000:
        keys, honest = keys[["two_blocks", "a_few_twice"]], honest[["income"]]
    with duckdb.connect() as con:
        sqlsplit.install_macros(con)
        table = con.from_df(keys.join(honest).assign(y=keys.index % 7 == 0))
        table.select("*, CAST(a_few_twice AS DECIMAL(38, 0)) AS wide, uuid() AS token").create("t")
        assert set(sqlsplit.rank("t", "y", con=con).feature) == set(honest)
        assert set(con.sql("FROM sqlsplit_rank('t', 'y')").df().feature) == set(honest)


def test_names():
    assert all(map(is_named_like_a_key, ["id", "PassengerId", "customerID", "order_no", "id_client", "Email 2"]))
    assert not any(map(is_named_like_a_key, ["paid", "VALID", "monkey", "number_of_rooms", "no_claims"]))
