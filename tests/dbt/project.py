"""Runs real dbt on a project in a folder."""

import json
import os
import subprocess
import sys

import duckdb


def dbt(folder, *arguments, fails=False):
    """Returns what dbt printed."""
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments, "--no-use-colors"]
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


def results(folder):
    """The last run's outcome for each model and test, by name."""
    listed = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[2]: result for result in listed}


def database(folder):
    [path] = folder.glob("*.duckdb")
    return duckdb.connect(path, read_only=True)
