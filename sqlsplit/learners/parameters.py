"""The parameters that all learners have: their checks, and what they mean for a set of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from sqlsplit import checks, limits
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import ParameterError, suggest
from sqlsplit.growth.stopping import Stops
from sqlsplit.model.positive import positive_class
from sqlsplit.model.tree import Node
from sqlsplit.sql import sql


@dataclass(frozen=True, kw_only=True, repr=False)
class Parameters:
    max_depth: int | None = None
    min_samples_leaf: float | None = 1
    """Rows, or as a float below 1, a share of all rows. The same goes for `min_samples_split`."""
    min_samples_split: float = 2
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    max_bins: int | None = None
    """Try thresholds only between at most this many bins of each feature. None tries them all."""

    def __new__(cls, *unnamed: object, **parameters: object) -> Self:
        known = [field.name for field in fields(cls)]
        if unnamed:
            raise ParameterError(f"{cls.__name__} takes its parameters by name, such as max_depth={unnamed[0]!r}.")
        for name in parameters.keys() - known:
            raise ParameterError(f"{cls.__name__} has no parameter {name!r}. {suggest(name, known)}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        checks.whole("max_depth", self.max_depth, 1, limits.DEPTH, optional=True)
        checks.whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        checks.whole("max_bins", self.max_bins, 2, limits.BINS, optional=True)
        checks.number("min_impurity_decrease", self.min_impurity_decrease, 0)
        for name, least in (("min_samples_leaf", 1), ("min_samples_split", 2)):
            if not is_share(getattr(self, name)):
                checks.whole(name, getattr(self, name), least, optional=name == "min_samples_leaf")
        if isinstance(self.class_weight, Mapping):
            for label, factor in self.class_weight.items():
                checks.number(f"The class_weight of {label!r}", factor, 1e-9, 1e9)
            object.__setattr__(self, "class_weight", dict(self.class_weight))
        elif self.class_weight not in (None, "balanced"):
            raise ParameterError(f"class_weight must be 'balanced' or a dict by class, not {self.class_weight!r}.")

    def __repr__(self) -> str:
        changed = [f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if getattr(self, f.name) != f.default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _given(self) -> dict[str, Any]:
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    def _class_weights(self, dataset: Dataset) -> tuple[float, ...]:
        if self.class_weight is None:
            return ()
        if dataset.is_regression:
            raise ParameterError(f"class_weight is for classes, and {dataset.target.name!r} is read as a number.")
        factors = [1.0] * dataset.classes
        if self.class_weight == "balanced":
            query = f"SELECT $label, sum(copies * weight) FROM ({dataset.rows}) AS chosen GROUP BY 1"
            totals = dataset.backend.fetch_pairs(sql(query, label=dataset.label))
            for place, total in totals.items():
                factors[place] = float(f"{sum(totals.values()) / len(totals) / total:.12g}")
        else:
            for name, factor in self.class_weight.items():
                factors[positive_class(dataset.target.values, name)] = float(factor)
        return tuple(factors)

    def _min_leaf(self, dataset: Dataset) -> int:
        return _rows(self.min_samples_leaf or 1, dataset)

    def _stops(self, dataset: Dataset, root: Node) -> Stops:
        return Stops(
            max_depth=self.max_depth or limits.DEPTH,
            min_split=max(_rows(self.min_samples_split, dataset), 2 * self._min_leaf(dataset)),
            max_leaves=self.max_leaf_nodes,
            min_decrease=self.min_impurity_decrease,
        )


def is_share(size: object) -> bool:
    return isinstance(size, float) and 0 < size <= 1


def _rows(size: float, dataset: Dataset) -> int:
    return math.ceil(size * dataset.totals.rows) if is_share(size) else int(size)


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.item() if hasattr(value, "item") else value
