"""A project that installs the package from git, and calls all of it in one dbt run on either database."""

import shutil
import subprocess

import sqlsplit
from sqlsplit.api.exports import as_dbt_model
from sqlsplit.backends import DIALECTS
from tests import reference
from tests.dbt.project import dbt, results, write_project
from tests.macros import tables
from tests.model import kinds


def source(name):
    return f"source('main', '{name}')"


MESSY, TYPED = source("messy"), source("typed")
CALLS = {
    "by_group": f"rank({MESSY}, 'class', group_by=['kind'])",
    "chosen": f"rank({source('odd_names')}, 'CLASS', features={tables.NAMES[:9]}, exclude='n', categorical='select')",
    "declared": f"rank(ref('passing'), 'class', features={tables.DECLARED}, categorical={tables.DECLARED[:-1]})",
    "entropy_by_group": f"entropy({MESSY}, 'class', group_by=['kind', 'coarse'])",
    "gini": f"gini({TYPED}, 'infinite')",
    "auc_by_group": f"auc({MESSY}, 'class', 'smooth', positive=2, group_by='kind')",
    "greater_by_code_point": f"auc({TYPED}, 'no_case', 'decimal')",
    "roc": f"roc({TYPED}, 'class', 'infinite', positive=false)",
    "contingency": f"contingency({MESSY}, 'class', 'skewed')",
    "confusion": f"confusion({TYPED}, 'class', 'infinite')",
    "means": f"contingency({MESSY}, 'class', 'skewed', task='regression')",
    "errors": f"errors({MESSY}, 'smooth', 'coarse')",
    "cut_off": f"predict({source('model_ordered_types')}, ref('passing'), 'new_', cutoff=0.31, positive=false)",
}
MISTAKES = {
    "klass": (f"rank({MESSY}, 'klass')", 'Column "klass" was selected but was not found|There is no column klass'),
    "no_labels": (f"rank({TYPED}, 'never_text')", "No row has a value in the target never_text"),
    "ambiguous": (f"contingency({TYPED}, 'running_key', 'date')", "Say which with task"),
    "nested": (f"rank({TYPED}, 'class', features='nested')", "Cannot rank nested"),
    "unclear": (f"auc({MESSY}, 'class', 'smooth')", "class has the classes 0, 1, 2. Say which is positive"),
    "words": (f"roc({TYPED}, 'class', 'text_key')", "The score column text_key must hold numbers"),
    "swapped": (f"predict({MESSY}, {source('model_cart')})", "is not a sqlsplit model"),
    "lacking": (f"predict({source('model_cart')}, {TYPED})", "which is a feature of the model"),
    "twice": (f"predict({source('model_cart')}, ref('scored_cart'))", "already has a column prediction"),
    "three": (f"predict({source('model_cart')}, {MESSY}, cutoff=0.5)", "A cutoff needs two classes"),
    "newer": (f"predict({source('newer')}, {MESSY})", "has format version 4"),
    "cut_short": (f"predict({source('cut_short')}, {MESSY})", "is damaged"),
    "odd_type": (f"predict({source('odd_type')}, {MESSY})", "is not a usable type"),
}
_DERIVED = {
    "newer": "SELECT * REPLACE (4 AS format_version) FROM model_cart",
    "cut_short": "FROM model_cart QUALIFY node < max(node) OVER ()",
    "odd_type": "SELECT * REPLACE (replace(model, 'DOUBLE', 'DOUBLE) --') AS model) FROM model_cart",
    "leaky": "SELECT *, 'c' || class AS echo, CASE WHEN class THEN 1 END AS closed FROM typed",
    "leaky_amounts": "SELECT *, 2 * class AS doubled FROM amounts",
}
_AUC = {"actual": "class", "score": "smooth", "positive": 2}
CHECKS = {
    "good_auc": ("messy", "minimum_auc", _AUC | {"at_least": 0.6}, 0),
    "poor_auc": ("messy", "minimum_auc", _AUC | {"at_least": 0.99}, 1),
    "undefined_auc": ("typed", "minimum_auc", {"actual": "constant", "score": "float", "at_least": 0}, 1),
    "no_leak": ("typed", "no_target_leakage", {"target": "class", "features": ["text_key", "float"]}, 0),
    "leak": ("leaky", "no_target_leakage", {"target": "class", "features": ["echo", "closed", "float"]}, 2),
    "over_a_share": ("leaky", "no_target_leakage", {"target": "class", "max_share": 0.95}, 2),
    "leak_of_a_number": ("leaky_amounts", "no_target_leakage", {"target": "class"}, 1),
}


def create_sources(con):
    """Returns the names of the tables to rank, and each stored model with the table that it scores."""
    ranked, models = tables.create_all(con), kinds.fit_all()
    con.execute(kinds.STRANGERS)
    con.execute("""CREATE TABLE many_classes AS
        SELECT 'k' || range % 300 AS kind, range % 301 AS x, 'c' || range % 300 AS class FROM range(900)""")
    ranked, models = [*ranked, "many_classes"], {**models, "many": (_many_classes(con), "many_classes")}
    for name, (model, _) in models.items():
        sqlsplit.save_table(model, f"model_{name}", con=con)
    for name, query in _DERIVED.items():
        con.execute(f"CREATE TABLE {name} AS {query}")
    return ranked, models


def _many_classes(con):
    return sqlsplit.C45(prune=None, max_depth=2).fit("many_classes", "class", features="x", con=con)


def table_names(con):
    return [name for (name,) in con.sql("SHOW TABLES").fetchall()]


def build(folder, repository, sources, ranked, models, calls, output=None):
    """Returns the outcome of each model and test."""
    calls = CALLS | calls | {f"rank_{name}": f"rank({source(name)}, 'class')" for name in ranked}
    calls |= {f"scored_{n}": f"predict({source(f'model_{n}')}, {source(rows)})" for n, (_, rows) in models.items()}
    calls |= {name: call for name, (call, _) in MISTAKES.items()}
    files = {name: f"{{{{ sqlsplit.{call} }}}}" for name, call in calls.items()} | {
        "passing": f"{{{{ config(materialized='ephemeral') }}}} SELECT * FROM {{{{ {TYPED} }}}}",
        "values": f"SELECT * FROM {{{{ {source('odd_values')} }}}}",
        "exported": as_dbt_model(models["odd_values"][0], "values", DIALECTS[output["type"] if output else "duckdb"]),
    }
    files = {f"models/{name}.sql": text for name, text in files.items()} | {"models/sources.yml": _sources(sources)}
    write_project(folder, _publish(repository), files, output)
    dbt(folder, "deps")
    dbt(folder, "build", fails=True)
    return results(folder)


def _publish(folder):
    shutil.copytree(reference.ROOT / "sql", folder / "sql")
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-b", "released"], ["add", "."], ["commit", "-m", "Release"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return {"git": folder.as_uri(), "subdirectory": "sql", "revision": "released"}


def _sources(names):
    """The tests only warn, or `dbt build` would skip the models that read a table which fails one."""
    listed = {name: {"name": name, "data_tests": []} for name in names}
    for name, (table, test, arguments, _) in CHECKS.items():
        settings = {"name": name, "arguments": arguments, "config": {"severity": "warn"}}
        listed[table]["data_tests"].append({f"sqlsplit.{test}": settings})
    return {"sources": [{"name": "main", "tables": list(listed.values())}]}
