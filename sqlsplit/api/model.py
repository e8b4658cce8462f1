"""The fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from sqlsplit import checks
from sqlsplit.api import prediction
from sqlsplit.backends import dialect_named
from sqlsplit.criteria.catalogue import criterion_of
from sqlsplit.data.options import DataOptions, RowOptions
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.drift import Drift, drift
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.of_model import evaluate, evaluate_groups
from sqlsplit.evaluation.permutation import permutation_importance
from sqlsplit.evaluation.segments import segments_table
from sqlsplit.io.output import PathLike
from sqlsplit.learners.base import Fit
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.files import read_model, write_model
from sqlsplit.model.positive import chosen_positive
from sqlsplit.pruning.cost_complexity import pruning_path
from sqlsplit.report import files, findings, notebook
from sqlsplit.schema.names import Names
from sqlsplit.views import tables
from sqlsplit.views.dot import as_dot
from sqlsplit.views.importance import importances
from sqlsplit.views.text import as_text

if TYPE_CHECKING:
    import pandas as pd


class _Judging(RowOptions, total=False):
    positive: object
    cutoff: float | None


class Model:
    """What a learner's `fit` returns. It holds no connection and no rows."""

    def __init__(self, ensemble: Ensemble, out_of_bag: Evaluation | None = None) -> None:
        self._ensemble = ensemble
        self.out_of_bag = out_of_bag
        """A newly fitted forest's quality on the rows that its trees did not draw. It is not saved."""

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return notebook.model_cell(self._ensemble)

    @property
    def algorithm(self) -> str:
        return self._ensemble.algorithm

    @property
    def parameters(self) -> Mapping[str, Any]:
        return dict(self._ensemble.parameters)

    @property
    def target(self) -> str:
        return self._ensemble.target.name

    @property
    def classes(self) -> list[Any]:
        return list(self._ensemble.labels)

    @property
    def positive(self) -> Any:
        """The class that `fit` was told is positive, or None."""
        return chosen_positive(self._ensemble)

    @property
    def roles(self) -> Mapping[str, str]:
        """The columns that `fit` used as `weight`, `frequency`, `exposure`, `group` and `time`."""
        return dict(self._ensemble.roles)

    @property
    def features(self) -> list[str]:
        """The columns that it may read, each once."""
        return self._ensemble.columns

    @property
    def notices(self) -> list[str]:
        """What the user was told during the fit: columns left out, rows skipped, possible leaks."""
        return list(self._ensemble.notices)

    @property
    def n_leaves(self) -> int:
        return self._ensemble.size

    @property
    def n_splits(self) -> int:
        return len(self._ensemble.splits)

    @property
    def depth(self) -> int:
        return self._ensemble.depth

    def nodes(self) -> pd.DataFrame:
        return tables.nodes_table(self._ensemble)

    def rules(self) -> pd.DataFrame:
        """One row for each leaf that training rows reached."""
        return tables.rules_table(self._ensemble)

    def segments(
        self,
        source: object = None,
        *,
        dialect: str | None = None,
        positive: object = None,
        **options: Unpack[RowOptions],
    ) -> pd.DataFrame:
        """One row for each leaf of a single tree, best first, with a WHERE condition that selects its rows.

        The figures are those of the labelled `source`, or else of the training rows. The conditions are in the
        `dialect`, which by default is that of the connection.
        """
        return segments_table(self._ensemble, source, dialect, positive, options)

    def importance(self) -> pd.DataFrame:
        """Each feature's share of the impurity that the splits remove, greatest first."""
        return tables.frame(importances(self._ensemble), ["feature", "importance"])

    def permutation_importance(
        self, source: object, *, metric: str | None = None, seed: int = 0, **options: Unpack[RowOptions]
    ) -> pd.DataFrame:
        """How much the metric worsens on labelled rows when each feature is shuffled, greatest first."""
        return permutation_importance(self._ensemble, source, metric, seed, options)

    def pruning_path(self) -> pd.DataFrame:
        """The subtrees that cost-complexity pruning would leave as `ccp_alpha` grows.

        A Poisson tree does not store its rows' deviance, so there `impurity` is the excess over the whole tree's.
        """
        root = weigh_classes(self._ensemble.one_tree("pruning_path"), self._ensemble.class_weights)
        steps = pruning_path(root, criterion_of(self._ensemble).node_loss).steps
        floor = steps[0].impurity if self.parameters.get("criterion") == "poisson" else 0.0
        records = [(step.alpha, step.impurity - floor, step.leaves) for step in steps]
        return tables.frame(records, ["ccp_alpha", "impurity", "n_leaves"])

    def to_text(self, max_lines: int | None = 40) -> str:
        """The indented tree, with its smaller subtrees folded to fit. None shows everything."""
        checks.whole("max_lines", max_lines, 1, optional=True)
        return as_text(self._ensemble, max_lines)

    def to_dot(self, tree: int = 0) -> str:
        checks.whole("tree", tree, 0, len(self._ensemble.trees) - 1)
        return as_dot(self._ensemble, self._ensemble.trees[tree])

    def predict(
        self,
        source: object,
        *,
        con: Any = None,
        prefix: str = "",
        cutoff: float | None = None,
        positive: object = None,
        leaf: bool = False,
        reasons: int = 0,
        into: str | None = None,
    ) -> Any:
        """A lazy relation: the source's columns, `prediction`, and `probability_<label>` for each class.

        A model that was fitted with an `exposure` predicts its rate times that column.
        With a `cutoff`, the `positive` class is predicted from that probability up. `leaf` adds `leaf` and `rule`.
        `reasons` adds so many columns, from `reason_1`, that name the features which raised the row's score most.
        `into` names a table that the rows replace, and then nothing is returned.
        """
        request = prediction.Request(prefix, cutoff, positive, leaf, reasons)
        return prediction.predict(self._ensemble, source, con, request, into)

    @overload
    def to_sql(self, table: str, dialect: str = ..., *, model_table: None = None, **scoring: Any) -> str: ...

    @overload
    def to_sql(self, table: str, dialect: str = ..., *, model_table: str, **scoring: Any) -> list[str]: ...

    def to_sql(  # type: ignore[misc]
        self,
        table: str,
        dialect: str = "duckdb",
        *,
        prefix: str = "",
        cutoff: float | None = None,
        positive: object = None,
        leaf: bool = False,
        reasons: int = 0,
        model_table: str | None = None,
    ) -> str | list[str]:
        """One self-contained SELECT over the named table, with the same result as `predict`.

        It assumes that the columns have the types that they had in training, and lists those in a comment.
        With `model_table`, a list of statements: those that store the nodes in that new table, and then the SELECT.
        """
        request = prediction.Request(prefix, cutoff, positive, leaf, reasons)
        return prediction.to_sql(self._ensemble, table, dialect_named(dialect), request, model_table)

    @overload
    def evaluate(self, source: object, *, group_by: None = None, **options: Unpack[_Judging]) -> Evaluation: ...

    @overload
    def evaluate(self, source: object, *, group_by: Names, **options: Unpack[_Judging]) -> pd.DataFrame: ...

    def evaluate(
        self,
        source: object,
        *,
        positive: object = None,
        cutoff: float | None = None,
        group_by: Names | None = None,
        **options: Unpack[RowOptions],
    ) -> Evaluation | pd.DataFrame:
        """Judge the model on labelled rows. Only rows that it did not learn from tell how good it is.

        With `group_by`, the result is a table with the `summary` of each group's rows.
        """
        if group_by is not None:
            return evaluate_groups(self._ensemble, source, group_by, positive, cutoff, options)
        return evaluate(self._ensemble, source, positive, cutoff, options)

    def drift(self, before: object, after: object, *, con: Any = None) -> Drift:
        """How differently two tables' rows fall into the leaves. Neither needs labels."""
        return drift(self._ensemble, before, after, con)

    def report(
        self,
        path: PathLike,
        source: object = None,
        *,
        test: object = None,
        title: str | None = None,
        positive: object = None,
        **options: Unpack[DataOptions],
    ) -> None:
        """Write one offline HTML file about the model.

        The training `source` adds the feature ranking, held-out quality and the overfitting curve. With `test`,
        rows that the model did not learn from, the quality is measured on those.
        """
        files.check_path(path)
        found = findings.investigate(Fit(self._ensemble, self.out_of_bag), source, test, positive, options)
        files.write_report(path, self._ensemble, found, title, self.to_sql)

    def save(self, path: PathLike) -> None:
        write_model(self._ensemble, path)


def load(path: PathLike) -> Model:
    """Open a model that `Model.save` wrote."""
    return Model(read_model(path))


def ensemble_of(model: object) -> Ensemble:
    """For an argument that must be a model."""
    if not isinstance(model, Model):
        raise ParameterError(f"model must be what a learner's fit or load returns, not {type(model).__name__}.")
    return model._ensemble
