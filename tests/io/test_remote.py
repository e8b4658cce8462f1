"""Addresses that DuckDB opens itself are passed on to it. A local folder stands in for the bucket."""

import duckdb
import pytest

import sqlsplit
from sqlsplit.backends import addresses
from sqlsplit.backends.duckdb.backend import DuckDB

BUCKET = "s3://bucket"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """Statements get the folder in place of the bucket, and the names of files come back with the bucket."""
    render, fetch = DuckDB.render, DuckDB.fetch_apart

    def fetch_apart(self, query):
        rows = fetch(self, query)
        return [tuple(v.replace(str(tmp_path), BUCKET) if isinstance(v, str) else v for v in row) for row in rows]

    monkeypatch.setattr(DuckDB, "render", lambda self, query: render(self, query).replace(BUCKET, str(tmp_path)))
    monkeypatch.setattr(DuckDB, "fetch_apart", fetch_apart)
    with duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}) as con:
        for kind in ("parquet", "csv"):
            rows = "SELECT n AS x, n % 2 AS part, n > 3 AS y FROM range(8) AS t(n)"
            con.execute(f"COPY ({rows}) TO '{tmp_path}/{kind}' (FORMAT {kind}, PARTITION_BY part)")
            (tmp_path / kind / "_log.json").write_text("{}")
        yield con


@pytest.mark.parametrize(
    ("path", "rows"),
    [("parquet", 8), ("parquet/", 8), ("csv", 8), ("parquet/*/*", 8), ("parquet/part=0/data_0.parquet", 4)],
)
def test_a_remote_folder_is_read_as_a_local_one(path, rows, bucket):
    assert sqlsplit.CART().fit(f"{BUCKET}/{path}", "y", con=bucket).nodes().rows.iloc[0] == rows


def test_an_empty_remote_folder_is_named(bucket):
    with pytest.raises(sqlsplit.SqlsplitError, match=f"no data files at '{BUCKET}/nothing'"):
        sqlsplit.CART().fit(f"{BUCKET}/nothing", "y", con=bucket)


@pytest.mark.parametrize("address", ["md:", "md:shop", "motherduck:shop"])
def test_a_motherduck_address_goes_to_duckdb(address, monkeypatch):
    monkeypatch.setattr(addresses, "open_database", lambda path, **_: f"opened {path}")
    assert addresses.open_address(address, writes=False) == f"opened {address}"
