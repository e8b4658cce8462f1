"""Finds a column that marks entities, such as the customer in a table of customer-months.

An entity's rows have like labels, so a tree that has seen one of them can recognise the rest. That alone is also true
of a good feature, such as a city. What gives an entity away is its name, or its *traits*: other columns that are
constant within it, and between them can tell one entity from another.
"""

import math
from dataclasses import dataclass

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.keys import is_named_like_a_key
from sqlsplit.features.signals import signals
from sqlsplit.schema.columns import Column
from sqlsplit.sql import chain, commas, sql, union

_SAMPLE_ROWS = 50_000
_FEWEST_ENTITIES = 30
_MOST_ROWS_EACH = 500  # A value with more rows than this is a category, unless it is named as a key.
_LIKE, _SAME = 0.1, 0.9  # Correlations between the labels of one entity's rows.
_MOST_SUSPECTS, _MOST_TRAITS = 6, 200
_AT_ONCE = 32


@dataclass(frozen=True)
class Entity:
    column: Column
    is_certain: bool
    """Otherwise it may just as well be a feature, such as a postcode."""
    is_id: bool
    """Otherwise it may be a measurement, such as an income that differs from each customer to the next."""


def find_entities(dataset: Dataset) -> list[Entity]:
    """The columns that may mark entities, the likeliest first. Folds go by what was found in all the rows."""
    if dataset.options.get("group") is False:
        return []
    if Entity not in dataset.findings:
        dataset.findings[Entity] = _search(dataset)
    return [entity for entity in dataset.findings[Entity] if entity.column in _columns(dataset)]


def _search(dataset: Dataset) -> list[Entity]:
    if not (suspects := _suspects(dataset)):
        return []
    widths = {field.feature.name: field.span[1] - field.span[0] for field in dataset.fields if field.span}
    listed, alike, found = list(suspects), dict[Column, float](), []
    for start in range(0, len(listed), _AT_ONCE):
        alike |= _label_correlations(dataset, listed[start : start + _AT_ONCE])
    order = sorted(alike, key=lambda c: (not is_named_like_a_key(c.name), -round(alike[c], 1), c.family != "text"))
    for column in order[:_MOST_SUSPECTS]:
        is_named, has_traits = is_named_like_a_key(column.name), _has_traits(dataset, column)
        if is_named or has_traits:
            is_certain = (is_named and has_traits) or alike[column] >= _SAME
            is_running = widths.get(column.name, math.inf) < 3 * suspects[column]
            found.append(Entity(column, is_certain, is_named or is_running or column.family == "text"))
    return sorted(found, key=lambda entity: (not entity.is_certain, not entity.is_id))


def _columns(dataset: Dataset) -> list[Column]:
    """Excluded columns count too, but a fold does not have them."""
    features, taken = {field.alias for field in dataset.fields}, vars(dataset.roles).values()
    return [
        column
        for column, alias in dataset.aliases.items()
        if alias in features or column == dataset.roles.group or not (dataset.is_part or column in taken)
    ]


def _suspects(dataset: Dataset) -> dict[Column, int]:
    """The columns whose number of values could be that of entities, with that number. Dates are judged elsewhere."""
    rows = dataset.totals.rows

    def fewest(column: Column) -> float:
        return _FEWEST_ENTITIES if is_named_like_a_key(column.name) else max(_FEWEST_ENTITIES, rows / _MOST_ROWS_EACH)

    most = {f.alias: f.span[1] - f.span[0] + 1 if f.span else f.distinct or rows for f in dataset.fields}
    columns = [c for c in _columns(dataset) if not c.is_moment and most.get(dataset.aliases[c], rows) >= fewest(c)]
    counts = [f"approx_count_distinct({dataset.aliases[column]})" for column in columns]
    found = dataset.backend.aggregate(counts, f"({dataset.rows}) AS chosen")
    # The margins are wide, as these counts are rough.
    return {c: values for c, values in zip(columns, found, strict=True) if fewest(c) / 2 <= values <= 0.8 * rows}


def _sample(dataset: Dataset, rows: str, column: Column) -> str:
    """The clauses that group all the rows of some of the column's values."""
    alias, thin = dataset.aliases[column], max(1, int(dataset.totals.rows) // _SAMPLE_ROWS)
    return f"FROM {rows} WHERE {alias} IS NOT NULL AND hash({alias}) % {thin} = 0 GROUP BY {_key(dataset, column)}"


def _key(dataset: Dataset, column: Column) -> str:
    alias = dataset.aliases[column]
    return next((field.group_key for field in dataset.fields if field.alias == alias), alias)


def _label_correlations(dataset: Dataset, columns: list[Column]) -> dict[Column, float]:
    """The intraclass correlation, for those of the columns where it is more than slight and more than luck."""
    each = [f"copies * {signal}" for signal in signals(dataset)]
    sums = commas(f"sum({signal}) AS sum{place}" for place, signal in enumerate(each))
    squares = " + ".join(f"sum({signal} * {signal} / copies)" for signal in each)
    places = range(len(each))
    chosen = commas(["$label AS label", "copies", *(dataset.aliases[column] for column in columns)])
    view = sql(f"SELECT {chosen} FROM ({dataset.rows}) AS chosen", label=dataset.label)
    with dataset.backend.define(view, "suspects") as rows:
        query = union(
            f"""
            SELECT {number}, count(*), coalesce(sum(size), 0), sum(CASE WHEN size > 1 THEN size ELSE 0 END),
                sum(squares - ({" + ".join(f"sum{place} * sum{place}" for place in places)}) / size),
                sum(squares) - ({" + ".join(f"sum(sum{place}) * sum(sum{place})" for place in places)}) / sum(size)
            FROM (
                SELECT sum(copies) AS size, {sums}, {squares} AS squares {_sample(dataset, "suspects", column)}
            ) AS entities"""
            for number, column in enumerate(columns)
        )
        figures = sorted(dataset.backend.fetch(chain({"suspects": f"SELECT * FROM {rows}"}, query)))
    found = {}
    for number, entities, size, repeated, within, overall in figures:
        if entities >= _FEWEST_ENTITIES and repeated >= size / 2 and overall > 1e-9:
            correlation = 1 - within / (size - entities) / (overall / (size - 1))
            if correlation >= max(_LIKE, min(4 * math.sqrt(2 * entities) / (size - entities), _SAME)):
                found[columns[number]] = correlation
    return found


def _has_traits(dataset: Dataset, column: Column) -> bool:
    """A column that merely rises or falls with this one, as the year of birth does with age, is no trait."""
    others = [other for other in _columns(dataset) if other != column][:_MOST_TRAITS]
    if not others:
        return False
    values = [dataset.aliases[c] if c.has_order else f"CAST({dataset.aliases[c]} AS TEXT)" for c in others]
    ends = commas(f"min({value}) AS low{place}, max({value}) AS high{place}" for place, value in enumerate(values))
    before = commas(f"lag(low{place}) OVER (ORDER BY entity) AS before{place}" for place in range(len(values)))
    steps = {
        "entities": f"""
            SELECT {_key(dataset, column)} AS entity, {ends}
            {_sample(dataset, f"({dataset.rows}) AS chosen", column)} HAVING sum(copies) > 1""",
        "neighbours": f"SELECT *, {before} FROM entities",
    }
    with dataset.backend.materialize(chain(steps, "SELECT * FROM neighbours"), "entities") as table:
        figures = [
            f"count(CASE WHEN low{place} {test}{place} THEN 1 END)"
            for place in range(len(values))
            for test in ("<> high", "> before", "< before")
        ]
        entities, *found = dataset.backend.aggregate(["count(*)", *figures], str(table))
        traits = [
            place
            for place, (varying, rises, falls) in enumerate(zip(*[iter(found)] * 3, strict=True))
            if min(rises, falls) > max(10 * varying, entities / 10)
        ]
        kinds = dataset.backend.aggregate([f"count(DISTINCT low{place})" for place in traits], str(table))
    return bool(kinds) and bool(math.prod(kinds) >= entities / 2)
