import os
import shutil
from importlib.util import find_spec

import duckdb
import pytest

from sqlsplit.growth.binning import sizes
from tests.backends import servers


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def forced_bins(monkeypatch):
    """Makes small tables take the path of large ones: few bins, subtraction and refinement."""
    monkeypatch.setattr(sizes, "BINS_PAY_FROM", 0)
    monkeypatch.setattr(sizes, "SEARCH_BINS", 4)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Only one worker starts Spark, and each module's fixtures are built once."""
    for item in items:
        on_spark = "spark" in item.fixturenames or "spark" in item.name
        item.add_marker(pytest.mark.xdist_group("spark" if on_spark else item.path.stem))


def _require(present, needs):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This needs {needs}.")


@pytest.fixture(scope="session")
def postgres():
    _require(servers.postgres_programs() and find_spec("psycopg"), "a PostgreSQL server and the postgres extra")
    with servers.postgres_server() as server:
        yield server


@pytest.fixture
def pg(postgres):
    """A connection whose open transaction is rolled back afterwards."""
    import psycopg

    with psycopg.connect(postgres.url) as con, con.transaction(force_rollback=True):
        yield con


@pytest.fixture(scope="session")
def spark():
    _require(shutil.which("java") and find_spec("pyspark"), "Java 17 and the spark extra")
    # The tests are too short for the optimising compiler to pay. The time zone has a gap in spring.
    quick = {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"}
    with servers.spark_session(**quick, **{"spark.sql.session.timeZone": "Europe/Paris"}) as session:
        yield session
