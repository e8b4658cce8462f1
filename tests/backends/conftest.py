import signal

import duckdb
import pytest

from tests.backends.databases import Database


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def database(request, tmp_path):
    fixture = {"postgres": "pg", "spark": "spark"}.get(request.param)
    return Database(request.param, request.getfixturevalue(fixture) if fixture else duckdb.connect(), tmp_path)


@pytest.fixture
def ctrl_c():
    """A process that a shell starts in the background ignores the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
