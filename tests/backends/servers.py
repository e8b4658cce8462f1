"""Starts real engines for the tests and benchmarks: PostgreSQL on a private socket, and Spark on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote


@dataclass(frozen=True)
class Postgres:
    socket: str
    user: str = "owner"
    database: str = "postgres"

    @property
    def url(self):
        return f"postgresql://{self.user}@/{self.database}?host={quote(self.socket, safe='')}"


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the PATH. None if it is not installed."""
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return Path(found[-1]).parent if found else None


@contextmanager
def postgres_server():
    programs = postgres_programs()
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        # A collation that does not follow code points, as on most real servers.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        run("initdb", "--username=owner", "--auth=trust", "--no-sync", *locale)
        settings = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", settings)
        try:
            yield Postgres(folder)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@contextmanager
def spark_session(master="local[2]", memory="2g", **more):
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory(prefix="spark-") as folder:
        settings = {
            "spark.driver.memory": memory,
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": folder,
            "spark.log.level": "OFF",
        } | more
        with SparkSession.builder.master(master).config(map=settings).getOrCreate() as session:
            yield session
