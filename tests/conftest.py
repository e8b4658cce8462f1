import os
import shutil
from importlib.util import find_spec

import duckdb
import pytest

from sqlsplit.growth.binning import sizes
from tests.backends import servers


@pytest.fixture(autouse=True)
def one_thread(request, monkeypatch):
    """On tiny tables a second thread only costs time. The backends' tests, and any that ask for threads, keep them."""
    connect = duckdb.connect

    def connect_with_one_thread(database=":memory:", read_only=False, config=None):
        threads = {"threads": 1} if database == ":memory:" else {}
        return connect(database, read_only, threads | (config or {}))

    if request.path.parent.name not in ("backends", "dbt"):
        monkeypatch.setattr(duckdb, "connect", connect_with_one_thread)


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def forced_bins(monkeypatch):
    """Makes small tables take the path of large ones: few bins, subtraction and refinement."""
    monkeypatch.setattr(sizes, "BINS_PAY_FROM", 0)
    monkeypatch.setattr(sizes, "SEARCH_BINS", 4)
    monkeypatch.setattr(sizes, "FEW_RECORDS", 0)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Only one worker starts each of the engines that start slowly, and each module's fixtures are built once.

    The longest groups come first, so that no worker is left alone with one at the end.
    """

    def engine(item):
        names = " ".join([item.name, *item.fixturenames])
        return next((name for name in ("spark", "trino", "bigquery") if name in names), None)

    items.sort(key=lambda item: (not engine(item), item.path.parent.name not in ("backends", "dbt")))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(engine(item) or item.path.stem))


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
    quick = {"spark.driver.extraJavaOptions": " ".join(servers.SHORT_LIVED_JAVA)}
    quick |= servers.connect_plugin() if find_spec("grpc") else {}
    # The time zone has a gap in spring.
    with servers.spark_session(**quick, **{"spark.sql.session.timeZone": "Europe/Paris"}) as session:
        yield session


@pytest.fixture(scope="session")
def trino_server():
    present = shutil.which("java") and servers.trino_home() and find_spec("trino")
    _require(present, "Java 17, a Trino server in TRINO_HOME and the trino extra")
    with servers.trino_server() as server:
        yield server


@pytest.fixture
def trino(trino_server):
    """A connection in a time zone that has a gap in spring."""
    with trino_server.connect(timezone="Europe/Paris") as con:
        yield con


@pytest.fixture(scope="session")
def clickhouse():
    """ClickHouse's usual client, on an engine that runs in this process."""
    _require(find_spec("chdb") and find_spec("clickhouse_connect"), "chdb and the clickhouse extra")
    import clickhouse_connect

    with clickhouse_connect.get_client(interface="chdb") as client:
        yield client


@pytest.fixture(scope="session")
def bigquery():
    """Not the service, but the library that defines its SQL, behind a DB-API connection."""
    _require(find_spec("zetasql"), "the zetasql package")
    from tests.backends.zeta import ZetaSQL

    return ZetaSQL()
