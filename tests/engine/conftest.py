import duckdb
import pytest

from tests.engine.databases import Database


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def database(request, tmp_path):
    fixture = {"postgres": "pg", "spark": "spark"}.get(request.param)
    return Database(request.param, request.getfixturevalue(fixture) if fixture else duckdb.connect(), tmp_path)
