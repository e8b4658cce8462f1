"""Opens a source for scoring, and matches its columns to a model's features."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.backends import Backend
from sqlsplit.errors import DataError, EngineError
from sqlsplit.io.sources import Source, kept, open_source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Column, Feature, find
from sqlsplit.scoring.bits import category_codes
from sqlsplit.sql import column, sql


def open_inputs(backend: Backend, model: Ensemble, given: object, *, labelled: bool = False) -> tuple[Source, Ensemble]:
    """The source, and the model with its features as that source holds them."""
    expected = _tested_features(model) + [model.target] * labelled
    source = open_source(backend, given, expected=expected, keep=labelled)
    source = kept(backend, source) if labelled else source
    features = list(model.features)
    for index in model.tested:
        features[index] = match(backend, source, features[index], "a feature of the model")
    tested = {features[index].name for index in model.tested}
    floats = [found.name for found in source.columns if found.name in tested and found.family == "float"]
    source = replace(source, table=backend.dialect.showing_nan(source.table, floats))
    # The same model keeps what has been worked out about it.
    return source, model if tuple(features) == model.features else replace(model, features=tuple(features))


def _tested_features(model: Ensemble) -> list[Feature]:
    """Each with the categories that its tests name, which a saved model holds nowhere else."""
    codes = category_codes(model)
    return [replace(model.features[index], categories=tuple(codes.get(index, ()))) for index in model.tested]


def match(backend: Backend, source: Source, learned: Feature, role: str) -> Feature:
    found = find(source.columns, learned.name, role)
    feature = replace(learned, name=found.name)
    if found.family and (learned.family in ("text", found.family) or (found.is_number and learned.is_number)):
        return feature
    type_ = "DOUBLE" if learned.ordered and learned.is_number else learned.type
    _check_converts(backend, source, found, type_)
    return replace(feature, read_as=type_)


def _check_converts(backend: Backend, source: Source, found: Column, type_: str) -> None:
    template = f"""
        SELECT CAST($value AS TEXT) FROM $table
        WHERE $value IS NOT NULL AND TRY_CAST($value AS {type_}) IS NULL LIMIT 1"""
    reads = f"The model reads {found.name!r} as {type_}"
    try:
        misfits = backend.fetch(sql(template, table=source.table, value=column(found.name)))
    except EngineError as error:  # PostgreSQL cannot try a cast.
        raise DataError(f"{reads}. {error}") from error
    for (value,) in misfits:
        raise DataError(f"{reads}, but here it holds {value!r}. Mend the column.")


def check_free(source: Source, names: Sequence[str]) -> None:
    taken = {found.name.casefold() for found in source.columns}
    for name in names:
        if name.casefold() in taken:
            raise DataError(f"The source already has a column {name!r}. Choose a prefix for the new columns.")
