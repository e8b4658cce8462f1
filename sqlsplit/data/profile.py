"""What one look at the rows tells about each column."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sqlsplit import limits
from sqlsplit.data.columns import Column, Feature
from sqlsplit.data.labelled import Tally
from sqlsplit.data.numbers import fits_double, number
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import commas, union
from sqlsplit.errors import DataError

_AT_ONCE = 400  # PostgreSQL returns at most 1,664 figures.


@dataclass(frozen=True)
class Field:
    """A feature as it stands in `scratch.labelled`."""

    feature: Feature
    alias: str
    has_missing: bool
    distinct: int = 0
    """For categories."""
    span: tuple[int, int] | None = None
    """The least and greatest value, for integers and dates."""
    ranked: bool = False
    """Whether its values are too fine for doubles, so that their ranks stand in for them."""


def profile_ordered(engine: Engine, columns: Mapping[Column, str], tally: Tally) -> dict[Column, Field]:
    fields = {}
    # Apart, because the other figures often come straight from a file's statistics, while NaN must be looked for.
    kinds = [[column for column in columns if (column.family == "float") == floats] for floats in (False, True)]
    for chosen in (kind[start : start + _AT_ONCE] for kind in kinds for start in range(0, len(kind), _AT_ONCE)):
        batch = {column: columns[column] for column in chosen}
        figures = []
        for column, alias in batch.items():
            low, high = (number(column, f"{end}({alias})") for end in ("min", "max"))
            ends = [low, high] if column.family in ("integer", "date") else ["NULL", "NULL"]
            figures += [f"count({alias})", *ends, fits_double(column, alias)]
        [found] = engine.fetch(f"SELECT {commas(figures)} FROM scratch.labelled")
        for place, (column, alias) in enumerate(batch.items()):
            present, least, greatest, fits = found[4 * place : 4 * place + 4]
            span = (int(least), int(greatest)) if fits and least is not None else None
            feature = Feature(column.name, column.type, ordered=True)
            fields[column] = Field(feature, alias, present < tally.records, span=span, ranked=fits is False)
    return fields


def profile_categories(engine: Engine, columns: Mapping[Column, str], tally: Tally) -> dict[Column, Field]:
    """Columns with too many values come back without their categories."""
    listed = union(
        f"SELECT {place} AS place, CAST({alias} AS TEXT) AS category FROM scratch.labelled GROUP BY {alias}"
        for place, alias in enumerate(columns.values())
    )
    engine.create("categories", listed)
    sizes = engine.fetch("SELECT place, count(category), count(*) FROM scratch.categories GROUP BY place")
    wanted = [place for place, distinct, _ in sizes if distinct <= limits.CATEGORIES]
    values = defaultdict(list)
    query = f"SELECT * FROM scratch.categories WHERE category IS NOT NULL AND place IN ({commas([-1, *wanted])})"
    for place, category in engine.fetch(query):
        values[place].append(category)
    engine.drop("categories")
    return {
        column: Field(
            Feature(column.name, column.type, False, column.sort(values[place])), alias, groups > known, known
        )
        for (place, known, groups), (column, alias) in zip(sorted(sizes), columns.items(), strict=True)
    }


def near_twins(feature: Feature) -> list[str]:
    """The first categories that are probably one value, typed in different ways."""
    spellings = defaultdict(list)
    for category in feature.categories if feature.family == "text" else ():
        spellings[unicodedata.normalize("NFKC", category).casefold().strip().removesuffix(".")].append(category)
    return next((twins for twins in spellings.values() if len(twins) > 1), [])


def check_target(target: Field, tally: Tally, *, declared_categorical: bool) -> None:
    """Refuse a target that looks like a quantity, or has too many classes."""
    name, classes = target.feature.name, target.feature.categories
    if target.feature.has_order and not declared_categorical:
        whole = target.feature.is_number and all(float(label).is_integer() for label in classes)
        many, too_many = (20, 100) if whole else (4, 12)
        if target.distinct > too_many or target.distinct > max(many, tally.rows / 2):
            raise DataError(
                f"The target {name!r} looks continuous: it has {target.distinct:,} different values, and sqlsplit "
                "predicts classes. Cut it into bands, or name it in categorical if each value is a class."
            )
    if target.distinct > limits.CLASSES:
        raise DataError(
            f"The target {name!r} has {target.distinct:,} different values, and the limit is "
            f"{limits.CLASSES:,} classes. Merge the rare ones, or check that it is the right column."
        )
