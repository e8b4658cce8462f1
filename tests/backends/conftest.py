import signal
from contextlib import closing
from dataclasses import replace

import duckdb
import pytest

from tests.backends.databases import ENGINES, WRITERS, Chdb, Database, Replica
from tests.backends.warehouses import WAREHOUSES


@pytest.fixture(params=WRITERS)
def database(request, tmp_path):
    """An engine that may write."""
    return _opened(request, tmp_path)


@pytest.fixture(params=ENGINES)
def engine(request, tmp_path):
    """Any engine, with no more than the right to SELECT where it has rights."""
    return _opened(request, tmp_path)


def _opened(request, folder):
    name = request.param
    if name == "duckdb":
        return Database(name, duckdb.connect(), folder)
    con = request.getfixturevalue("pg" if name == "postgres" else name)
    if name == "postgres_reader":
        return con
    if name == "chdb":
        return Chdb(con, request.getfixturevalue("clickhouse"))
    if name in WAREHOUSES:
        return WAREHOUSES[name](con)
    return Database(name.partition("_")[0], con, folder)


@pytest.fixture(scope="session")
def replica(postgres):
    """A database in which the role `analyst` may read every table, and may make none, not even a temporary one."""
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as con:
        con.execute("CREATE DATABASE replica")
        con.execute("CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data")
        con.execute("REVOKE TEMPORARY ON DATABASE replica FROM PUBLIC")
    return replace(postgres, database="replica")


@pytest.fixture
def postgres_reader(replica):
    import psycopg

    with (
        psycopg.connect(replica.url, autocommit=True) as owner,
        psycopg.connect(replace(replica, user="analyst").url, autocommit=True) as con,
    ):
        yield Replica(con, owner)


@pytest.fixture(scope="session")
def spark_connect(spark):
    pytest.importorskip("grpc")
    from pyspark.sql.connect.session import SparkSession

    port = spark.sparkContext.getConf().get("spark.connect.grpc.binding.port")
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    yield session
    session.stop()


@pytest.fixture
def chdb(clickhouse):
    """The same engine as the client's, behind its own DB-API connection."""
    import chdb.dbapi

    with closing(chdb.dbapi.connect()) as con:
        yield con


@pytest.fixture
def ctrl_c():
    """A process that a shell starts in the background ignores the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
