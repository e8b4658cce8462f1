"""The skill of the macro `sqlsplit_tree` beside Python's CART, both at depth 4 with 20 rows a leaf.

The folder is that of `tests.benchmarks.defaults`. Tables with dates are left out: the macro derives no parts of them.
"""

import argparse
import json
import logging
from pathlib import Path

import duckdb
import numpy as np

import sqlsplit
from tests.benchmarks.defaults import constant, divided, losses


def fit(con, in_python, task):
    if in_python:
        return sqlsplit.CART(max_depth=4, min_samples_leaf=20).fit("train", "y", con=con, task=task)
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM sqlsplit_tree('train', 'y', task := '{task}')")
    return sqlsplit.load_table("model", con=con)


def skill(con, folder):
    print("| Table | In SQL | In Python |")
    found = []
    for name, about in json.loads((folder / "expected.json").read_text()).items():
        train, test, classes = divided(folder / f"{name}.parquet", about["task"], None)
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
    parser.add_argument("folder", type=Path)
    logging.disable()
    sqlsplit.install_macros(con := duckdb.connect())
    skill(con, parser.parse_args().folder)


if __name__ == "__main__":
    main()
