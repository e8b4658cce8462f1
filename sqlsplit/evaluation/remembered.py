"""The options that a model remembers from its fit, which apply unless the caller names others."""

from typing import cast

from sqlsplit import feedback
from sqlsplit.data.options import DataOptions, RowOptions
from sqlsplit.errors import ParameterError
from sqlsplit.io.sources import Source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import folded


def training_options(model: Ensemble) -> DataOptions:
    """To read the training rows again. A column that the fit left out stays out, or it would flatter the model."""
    task = "regression" if model.is_regression else "classification"
    categorical = [feature.base.name for feature in model.features if not feature.base.ordered]
    return cast(DataOptions, {"task": task, "features": model.columns, "categorical": categorical, **model.roles})


def evaluation_options(model: Ensemble, source: Source, given: RowOptions) -> RowOptions:
    """The weight is not among those remembered, as it may have served only to balance the classes."""
    if given.get("exposure") and "exposure" not in model.roles:
        raise ParameterError("The model was fitted without an exposure, so it predicts no rate. Leave exposure out.")
    frequency = given["frequency"] if "frequency" in given else frequency_in(model, source)
    return {**given, "frequency": frequency or None, "exposure": given.get("exposure") or model.roles.get("exposure")}


def frequency_in(model: Ensemble, source: Source) -> str | None:
    """The name of the frequency in training, if there was one and the source has it."""
    name = model.roles.get("frequency")
    if name and folded(name) not in {folded(column.name) for column in source.columns}:
        feedback.notice(f"The source has no column {name!r}, the frequency in training, so each row counts once.")
        return None
    return name
