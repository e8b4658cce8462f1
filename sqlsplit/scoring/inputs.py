"""Opens a source for scoring, and matches its columns to a model's features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from sqlsplit.backends import Backend
from sqlsplit.errors import DataError, EngineError, RoomError, SourceError
from sqlsplit.io.sources import Source, made_repeatable, open_source
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Column, Feature, find
from sqlsplit.schema.readings import REFUSAL, Reading, matching, reading_for
from sqlsplit.scoring.conditions import either, is_missing, read
from sqlsplit.sql import Expr, cast, column, sql, text


def open_inputs(backend: Backend, model: Ensemble, given: object, *, labelled: bool = False) -> tuple[Source, Ensemble]:
    """The source, and the model with its features as that source holds them."""
    tested = model.tested_columns
    # A file's times keep the type that they are written in, as reading them as the model's would lose or guess a zone.
    expected = [f for f in [*tested.values(), *[model.target] * labelled] if "TIME" not in f.type or "_NS" in f.type]
    source = open_source(backend, given, expected=expected, keep=labelled, missing_marks=model.missing_marks)
    source = made_repeatable(backend, source) if labelled else source
    matched = {}
    for name, feature in tested.items():
        found = find(source.columns, name, "a feature of the model")
        constants = list(feature.categories)
        if feature.ordered and found.family != feature.family:
            constants = model.thresholds_on(name)
        value = _match(backend, source, found, feature, constants)
        matched[name] = _in_common_type(replace(feature, name=found.name, read_as=value), found)
    features = list(model.features)
    for index in model.tested:
        base = features[index].base
        features[index] = features[index].with_base(replace(matched[base.name], categories=base.categories))
    names = {feature.name for feature in matched.values()}
    floats = [found.name for found in source.columns if found.name in names and found.family == "float"]
    source = replace(source, table=backend.dialect.showing_nan(source.table, floats))
    return source, _with_features(model, tuple(features))


@lru_cache(maxsize=2)
def _with_features(model: Ensemble, features: tuple[Feature, ...]) -> Ensemble:
    """Each batch of rows gets the same object, because scoring caches a model's layout."""
    return model if features == model.features else model.with_features(features)


def with_exposure(model: Ensemble, source: Source) -> Ensemble:
    """The model, with the name that its exposure column has in the source."""
    if not (name := model.roles.get("exposure")):
        return model
    remedy = "the exposure that the model's rates are multiplied by; for the rates alone, add it with the value 1"
    found = find(source.columns, name, remedy)
    if not found.is_number:
        raise DataError(
            f"The exposure {found.name!r} is {found.type}. Convert it to a number. {found.ambiguity}".strip()
        )
    return model if found.name == name else replace(model, roles={**model.roles, "exposure": found.name})


def match_labels(backend: Backend, source: Source, target: Feature) -> Feature:
    """The target as the source holds it. Labels take the classes' own type, so each must survive a cast to it."""
    found = find(source.columns, target.name, "target")
    label = replace(target, name=found.name, read_as=_match(backend, source, found, target, list(target.categories)))
    if target.is_number and found.type != target.type:
        rounded = sql(f"TRY_CAST($label AS {target.type}) IS DISTINCT FROM $label", label=read(label))
        _refuse_misfits(backend, source, found, target, rounded)
    return label


def _match(backend: Backend, source: Source, found: Column, learned: Feature, constants: list[str]) -> Expr | None:
    """How to read the column, as `Feature.read_as`, once no value in it has turned out to be a misfit."""
    reading = reading_for(learned.type, found.type, constants, ordered=learned.ordered)
    value = sql(reading.value)
    misfit = sql(reading.misfit, value=column(found.name)) if reading.misfit else None
    if reading.spelling:
        value, misfit = _as_categories(reading, found, learned, backend)
    if misfit:
        _refuse_misfits(backend, source, found, learned, misfit)
    return None if isinstance(value, exp.Placeholder) and found.family == learned.family else value


def _in_common_type(feature: Feature, found: Column) -> Feature:
    """Spark looks a decimal up only among categories of its very type, so both sides are widened to one."""
    scales = [int(side.type[:-1].partition(",")[2]) for side in (feature, found) if side.family == "decimal"]
    if feature.ordered or not scales or feature.type == found.type or feature.family not in ("integer", "decimal"):
        return feature
    common = f"DECIMAL(38,{max(scales)})" if found.family in ("integer", "decimal") else "DOUBLE"
    return replace(feature, type=common, read_as=cast((feature.read_as or sql("$value")).copy(), common))


def _as_categories(reading: Reading, found: Column, learned: Feature, backend: Backend) -> tuple[Expr, Expr]:
    """The category that the value equals, and the condition under which that is in doubt."""
    spelt = matching(reading.spelling, list(learned.categories))
    if not spelt:
        return cast(exp.Null(), learned.type), exp.true()

    def first_equal(value: Expr, names: list[str]) -> Expr:
        cases = [exp.If(this=cast(text(name), reading.compared_as), true=learned.literal(name)) for name in names]
        return exp.Case(this=value, ifs=cases)

    first, last = (first_equal(column(found.name), names) for names in (spelt, spelt[::-1]))
    doubts = [sql("$first <> $last", first=first, last=last)]
    if len(spelt) < len(learned.categories):
        doubts.append(sql("$first IS NULL", first=first))
    given = sql("$value").copy()
    known = backend.dialect.without_nan(given.copy()) if found.is_number else given.copy()
    other = sql(reading.value, value=known)
    return sql("coalesce($category, $other)", category=first_equal(given, spelt), other=other), either(doubts)


def _refuse_misfits(backend: Backend, source: Source, found: Column, learned: Feature, misfit: Expr) -> None:
    query = sql(
        "SELECT count(*), min(CASE WHEN NOT $missing AND $misfit THEN CAST($value AS TEXT) END) FROM $table AS source",
        value=column(found.name),
        table=backend.dialect.showing_nan(source.table, [found.name] * (found.family == "float")),
        missing=is_missing(Feature(found.name, found.type, ordered=False), backend.dialect),
        misfit=misfit,
    )

    def refusal(value: str) -> DataError:
        message = REFUSAL.format(name=repr(found.name), trained=learned.type, scored=found.type, value=value)
        return DataError(f"{message} {found.ambiguity}".strip())

    try:
        [(rows, example)] = backend.fetch(query)
    except RoomError:
        raise
    except EngineError as error:  # PostgreSQL cannot try a cast without failing.
        raise refusal(f"a value that the database rejects ({error})") from error
    if example is not None:
        raise refusal(repr(example))
    if rows and not source.repeatable and not backend.fetch(sql("SELECT 1 FROM $rows LIMIT 1", rows=source.table)):
        raise SourceError(
            f"The source can be read only once, and checking {found.name!r} used it up: it is {found.type}, and was "
            f"{learned.type} in training. Pass a table or a data frame, or convert the column."
        )


def check_free(source: Source, names: Sequence[str]) -> None:
    taken = {found.name.casefold() for found in source.columns}
    for name in names:
        if name.casefold() in taken:
            raise DataError(f"The source already has a column {name!r}. Choose a prefix for the new columns.")
