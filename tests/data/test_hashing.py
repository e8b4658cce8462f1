"""The portable draws must look as random as a hash."""

import numpy as np
import pytest
from scipy import stats

from sqlsplit.data import hashing


def assert_even_and_unrelated(first, second):
    """Both are shares from 0 to 1."""
    table = np.histogram2d(first, second, bins=8, range=[[0, 1], [0, 1]])[0]
    assert stats.chisquare(table.ravel()).pvalue > 0.001


@pytest.mark.parametrize("value", ["n", "n * 1e-6", "n * 1e-20", "n * 1e6 + 1.7e15", "-n"])
def test_the_order_of_rows_ignores_their_values(con, value):
    ticket = hashing.by_contents([value, "NULL", "'inf'"], seed=1)
    order = f"SELECT {hashing.shuffled('ticket')} AS place FROM (SELECT {ticket} AS ticket FROM range(20000) AS t(n))"
    shares = con.sql(order).df().place.rank(pct=True).to_numpy()
    assert len(set(shares)) == 20_000
    assert_even_and_unrelated(shares, np.linspace(0, 1, len(shares)))
    assert_even_and_unrelated(shares[::2], shares[1::2])


@pytest.mark.parametrize("seed", range(4))
def test_draws_for_neighbouring_rows_and_trees_are_unrelated(con, seed):
    draws = [hashing.by_pair(row, tree, seed) for row, tree in (("n", "0"), ("(n + 1)", "0"), ("n", "1"))]
    found = con.sql(f"SELECT {', '.join(draws)} FROM range(1, 40000, 2) AS t(n)").df().to_numpy() / hashing.RESOLUTION
    assert_even_and_unrelated(found[:, 0], found[:, 1])
    assert_even_and_unrelated(found[:, 0], found[:, 2])
