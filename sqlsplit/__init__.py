"""Decision trees that learn where the data lives."""

from importlib import import_module
from types import ModuleType

from sqlsplit.api.explain import contingency, explain
from sqlsplit.api.learners import C45, C50, CART, ID3, GradientBoosting, RandomForest
from sqlsplit.api.model import Model, load
from sqlsplit.api.tables import load_table, save_table, to_table
from sqlsplit.api.tune import tune
from sqlsplit.errors import SqlsplitError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.of_scores import auc, roc
from sqlsplit.feedback import show_sql
from sqlsplit.io.files import File
from sqlsplit.macros.script import install_macros
from sqlsplit.ranking.bins import bins
from sqlsplit.ranking.impurity import entropy, gini
from sqlsplit.ranking.rank import rank
from sqlsplit.selection.overfitting import overfitting_curve
from sqlsplit.selection.validation import cross_validate

__all__ = [
    "C45",
    "C50",
    "CART",
    "ID3",
    "Evaluation",
    "File",
    "GradientBoosting",
    "Model",
    "RandomForest",
    "SqlsplitError",
    "auc",
    "bins",
    "contingency",
    "cross_validate",
    "entropy",
    "explain",
    "gini",
    "install_macros",
    "load",
    "load_table",
    "overfitting_curve",
    "rank",
    "roc",
    "save_table",
    "show_sql",
    "to_table",
    "tune",
]


def __getattr__(name: str) -> ModuleType:
    """`sqlsplit.sklearn` is imported on first use, as scikit-learn is optional and slow to import."""
    if name == "sklearn":
        return import_module("sqlsplit.sklearn")
    raise AttributeError(f"module 'sqlsplit' has no attribute {name!r}")
