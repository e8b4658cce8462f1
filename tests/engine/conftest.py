import duckdb
import pytest

from tests.engine.databases import Database


@pytest.fixture
def pg(postgres):
    """A connection whose open transaction is rolled back afterwards."""
    import psycopg

    with psycopg.connect(postgres.url) as con, con.transaction(force_rollback=True):
        yield con


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def database(request, tmp_path):
    fixture = {"postgres": "pg", "spark": "spark"}.get(request.param)
    return Database(request.param, request.getfixturevalue(fixture) if fixture else duckdb.connect(), tmp_path)
