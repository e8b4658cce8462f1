"""The reference data sets, and what other programs make of them."""

import json
from functools import cache
from pathlib import Path

import duckdb

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
BUYERS = ROOT / "warehouse" / "seeds" / "buyers.csv"
EXPECTED = json.loads((DATA / "expected.json").read_text())


def path(name):
    return DATA / EXPECTED[name]["file"]


@cache
def frame(name):
    """Read by DuckDB alone, so that it does not depend on sqlsplit's own reader."""
    return duckdb.read_csv(str(path(name)), sample_size=-1, auto_type_candidates=["BIGINT", "DOUBLE", "VARCHAR"]).df()
