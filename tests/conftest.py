import duckdb
import pytest

from sqlsplit.counts import encode


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def forced_bins(monkeypatch):
    """Makes small tables take the path of large ones: few bins, subtraction and refinement."""
    monkeypatch.setattr(encode, "BINS_PAY_FROM", 0)
    monkeypatch.setattr(encode, "SEARCH_BINS", 4)
