"""The macro `sqlsplit_tree` beside Python's CART, both at depth 4 with 20 rows a leaf.

Usage: python -m tests.benchmarks.in_sql speed [--rows N] [--max-bins N] [--python]
       python -m tests.benchmarks.in_sql skill FOLDER

`speed` times one fit in this process, whose peak memory it gives. The folder is that of `tests.benchmarks.defaults`.
"""

import argparse
import json
import logging
import resource
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

import sqlsplit


def fit(con, in_python, task, max_bins=None):
    if in_python:
        return sqlsplit.CART(max_depth=4, min_samples_leaf=20, max_bins=max_bins).fit("train", "y", con=con, task=task)
    call = f"sqlsplit_tree('train', 'y', task := '{task}', max_bins := {max_bins or 'NULL'})"
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")
    return sqlsplit.load_table("model", con=con)


def speed(con, given):
    """Ten columns of fractions, five of small whole numbers and five of categories, and two classes."""
    columns = [f"hash(range * 32 + {n}) / 2 ** 64 AS x{n}" for n in range(10)]
    columns += [f"CAST(hash(range * 32 + {n}) % 50 AS INT) AS x{n}" for n in range(10, 15)]
    columns += [f"'c' || hash(range * 32 + {n}) % 8 AS x{n}" for n in range(15, 20)]
    label = "x0 + x1 * x2 + x10 / 100 + CAST(x15 < 'c3' AS INT) / 2 + hash(range * 32 + 20) / 2 ** 64 > 1.7"
    con.execute(f"CREATE TABLE train AS SELECT {', '.join(columns)}, {label} AS y FROM range({given.rows})")
    cpu, wall = time.process_time(), time.perf_counter()
    leaves = fit(con, given.python, "classification", given.max_bins).n_leaves
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{leaves} leaves, {cpu:.1f} s of CPU, {wall:.1f} s in all, {peak:.2f} GB")


def skill(con, given):
    """Tables with dates are left out, as the macro derives no parts of them."""
    from tests.benchmarks.defaults import constant, divided, losses

    print("| Table | In SQL | In Python |")
    found = []
    for name, about in json.loads((given.folder / "expected.json").read_text()).items():
        train, test, classes = divided(given.folder / f"{name}.parquet", about["task"], None)
        con.register("train", train)
        if any(str(type_).startswith(("DATE", "TIMESTAMP")) for type_ in con.table("train").types):
            continue
        columns = "prediction" if classes is None else [f"probability_{label}" for label in classes]
        scored = [fit(con, in_python, about["task"]).predict(test).df() for in_python in (False, True)]
        own = np.array([losses(rows[columns].to_numpy(), rows.y, classes).mean() for rows in scored])
        found.append(np.maximum(1 - own / constant(train, test, classes).mean(), 0))
        print(f"| {name} | {found[-1][0]:.3f} | {found[-1][1]:.3f} |", flush=True)
    print("| Mean | {:.3f} | {:.3f} |".format(*np.mean(found, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "skill"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--max-bins", type=int)
    parser.add_argument("--python", action="store_true")
    given = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as spill:
        con = duckdb.connect(config={"memory_limit": "2GB", "temp_directory": spill})
        sqlsplit.install_macros(con)
        (speed if given.measure == "speed" else skill)(con, given)


if __name__ == "__main__":
    main()
