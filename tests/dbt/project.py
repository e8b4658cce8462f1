"""Runs real dbt on a project in a folder."""

import json
import os
import subprocess
import sys

import duckdb

from tests import reference

PACKAGE = reference.ROOT / "sql"
# A run is too short to need the garbage collector, which takes a good part of its time.
_DBT = "import gc; gc.disable(); from dbt.cli.main import cli; cli()"


def dbt(folder, *arguments, fails=False):
    """Returns what dbt printed."""
    command = [sys.executable, "-c", _DBT, *arguments, "--no-use-colors", "--log-level-file", "none"]
    environment = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_PROFILES_DIR": str(folder)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout


def write_project(folder, package, files, output=None):
    """`output` says where to connect, by default to a DuckDB file. JSON is valid YAML."""
    output = output or {"type": "duckdb", "path": "shop.duckdb"}
    settings = {
        "dbt_project.yml": {"name": "shop", "profile": "shop", "models": {"+materialized": "table"}},
        "profiles.yml": {"shop": {"target": "t", "outputs": {"t": output}}},
        "packages.yml": {"packages": [package]},
    }
    for name, content in (settings | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def run_project(folder, files, output=None):
    """Builds a project in which some models fail, and returns the outcomes."""
    _with_package(folder, files, output)
    dbt(folder, "build", "--no-partial-parse", fails=True)
    return results(folder)


def compiled(folder, calls, files, output=None):
    """The SQL of each call of the package, by name. They share one model, as dbt spends far longer on a model."""
    listed = ", ".join(f"{name!r}: sqlsplit.{call}" for name, call in calls.items())
    _with_package(folder, files | {"models/calls.sql": f"{{{{ tojson({{{listed}}}) }}}}"}, output)
    dbt(folder, "compile", "--no-partial-parse")
    return json.loads(results(folder)["calls"]["compiled_code"])


def _with_package(folder, files, output):
    """The package is linked, as `dbt deps` would do it."""
    write_project(folder, {"local": str(PACKAGE)}, files, output)
    (folder / "dbt_packages").mkdir()
    (folder / "dbt_packages" / "sqlsplit").symlink_to(PACKAGE)


def results(folder):
    """The last run's outcome for each model and test, by name."""
    listed = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[2]: result for result in listed}


def database(folder):
    [path] = folder.glob("*.duckdb")
    return duckdb.connect(path, read_only=True)
