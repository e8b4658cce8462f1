"""Checks that the classes, categories and thresholds that a stored model holds as text are values of their types."""

from collections import defaultdict

from sqlsplit.backends import connect
from sqlsplit.backends.constants import Constants
from sqlsplit.errors import EngineError
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Column
from sqlsplit.sql import sql


def check_values(model: Ensemble) -> None:
    """Raises ValueError or ArithmeticError if one is not."""
    by_type: dict[str, set[str]] = defaultdict(set, {model.target.type: set(model.target.categories)})
    for split in model.splits:
        texts = [split.threshold] if isinstance(split.threshold, str) else split.categories
        by_type[model.features[split.feature].type].update(texts)
    for feature in model.features:
        by_type[feature.base.type].update(feature.base.categories)
    for type_, values in by_type.items():
        column = Column("", type_)
        for value in values:
            parsed = column.parse(value)
            if parsed != parsed or (column.family == "boolean" and value not in ("true", "false")):
                raise ValueError(f"{value!r} is not a {type_}")
        if column.family == "decimal" or (values and column.family not in ("text", "boolean")):
            _check_cast(list(values), type_)


def _check_cast(values: list[str], type_: str) -> None:
    """Only the database knows which dates, intervals and decimals it can read."""
    with connect(None) as backend:
        listed = backend.dialect.table({"cell": Constants("TEXT", values)})
        try:
            backend.fetch(sql(f"SELECT count(DISTINCT CAST(cell AS {type_})) FROM $listed AS listed", listed=listed))
        except EngineError as error:
            raise ValueError(f"a value is not a {type_}") from error
