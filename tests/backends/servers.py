"""Starts real engines for tests and benchmarks: PostgreSQL on a private socket, Spark and Trino on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

SHORT_LIVED_JAVA = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=256m"]
"""The tests are too short for the optimising compiler to pay."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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


def connect_plugin():
    """The settings with which a classic Spark session also serves Spark Connect."""
    return {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": free_port(),
    }


@dataclass(frozen=True)
class Trino:
    port: int

    @property
    def url(self):
        return f"trino://test@127.0.0.1:{self.port}/memory/default"

    def connect(self, **more):
        import trino

        return trino.dbapi.connect("127.0.0.1", self.port, "test", catalog="memory", schema="default", **more)


def trino_home():
    """The server's folder, which holds `lib` and `plugin`. None if TRINO_HOME does not name one."""
    home = Path(os.environ.get("TRINO_HOME", ""))
    return home.resolve() if (home / "plugin/memory").is_dir() else None


@contextmanager
def trino_server():
    """One node with only the memory catalog, and Trino's default limits."""
    home, port = trino_home(), free_port()
    settings = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "task.concurrency": 1,
        "query.max-history": 10,
        "query.min-expire-age": "10s",
    }
    with tempfile.TemporaryDirectory(prefix="trino-") as name:
        folder = Path(name)
        (folder / "plugin").mkdir()
        (folder / "plugin/memory").symlink_to(home / "plugin/memory")
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "etc/catalog/memory.properties").write_text("connector.name=memory")
        (folder / "etc/config.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        java = ["java", "-Xmx2G", *SHORT_LIVED_JAVA, "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]
        log, deadline = folder / "log", time.monotonic() + 300
        with (
            log.open("w") as output,
            subprocess.Popen(
                [*java, "io.trino.server.TrinoServer"], cwd=folder, stdout=output, stderr=output
            ) as server,
        ):
            try:
                while "SERVER STARTED" not in log.read_text():
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"Trino did not start:\n{log.read_text()[-3000:]}")
                    time.sleep(0.2)
                yield Trino(port)
            finally:
                server.kill()
