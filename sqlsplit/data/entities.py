"""Finds a repeating key, such as the customer in a table of customer-months.

Its rows share a label, so a tree that has seen one of them can recognise the rest. Held out row by row, such a
table makes learning by heart look like skill.
"""

import math
import re
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.schema.columns import Column
from sqlsplit.sql import chain

_KEY_NAME = re.compile(r"(^|[\W_])(?i:id|key|uuid|guid|no|number)$|[a-z](Id|ID|Key)$")
_SAMPLE_ROWS = 50_000
_FEWEST_ENTITIES = 30
_MOST_ROWS_EACH = 100  # A value with more rows than this is usually a real category, unless it is named as a key.


def with_entity(dataset: Dataset) -> Dataset:
    """The dataset with a `group`, if it was given none and a column turns out to be a repeating key."""
    if dataset.roles.group or dataset.options.get("group") is False:
        return dataset
    settled = replace(dataset, options={**dataset.options, "group": False})
    found = [(strength, column) for column in _suspects(dataset) if (strength := _strength(dataset, column))]
    if not found:
        return settled
    _, key = max(found, key=lambda pair: (bool(_KEY_NAME.search(pair[1].name)), round(pair[0], 2)))
    dataset.notice(
        f"{key.name!r} looks like a repeating key: rows that share it share their label. They are held out "
        "together. Set group to another column, or to False, if that is wrong."
    )
    return replace(settled, roles=replace(dataset.roles, group=key))


def _suspects(dataset: Dataset) -> list[Column]:
    """The columns whose number of values could be a repeating key's."""
    rows, taken = dataset.totals.rows, vars(dataset.roles).values()

    def fewest(column: Column) -> float:
        return _FEWEST_ENTITIES if _KEY_NAME.search(column.name) else max(_FEWEST_ENTITIES, rows / _MOST_ROWS_EACH)

    known = {f.alias: f.span[1] - f.span[0] + 1 if f.span else f.distinct or rows for f in dataset.fields}
    columns = [c for c, alias in dataset.aliases.items() if c not in taken and known.get(alias, rows) >= fewest(c)]
    counts = [f"approx_count_distinct({dataset.aliases[column]})" for column in columns]
    found = dataset.backend.aggregate(counts, f"({dataset.rows}) AS chosen")
    # The margins are wide, as these counts are rough.
    return [column for column, values in zip(columns, found, strict=True) if fewest(column) / 2 <= values <= 0.8 * rows]


def _strength(dataset: Dataset, column: Column) -> float:
    """How far two rows with the same value agree beyond two rows with neighbouring values, or 0 if not a key.

    Neighbours rather than any two rows, because an ordinary measurement also predicts the label.
    """
    alias = dataset.aliases[column]
    thin = max(1, int(dataset.totals.rows) // _SAMPLE_ROWS)
    steps = {
        "tallies": f"""
            SELECT {alias} AS value, label, sum(copies) AS n FROM ({dataset.rows}) AS chosen
            WHERE {alias} IS NOT NULL AND hash({alias}) % {thin} = 0 GROUP BY 1, 2""",
        "shares": """
            SELECT *, sum(n) OVER (PARTITION BY value) AS size, dense_rank() OVER (ORDER BY value) AS place
            FROM tallies""",
        # Each value counts once, so that one common value, such as zero, does not decide.
        "pairs": """
            SELECT own.place, own.size,
                sum(own.n * (own.n - 1)) / nullif(own.size * (own.size - 1), 0) AS within,
                coalesce(sum(own.n * next.n / next.size), 0) / own.size AS between_
            FROM shares AS own LEFT JOIN shares AS next ON next.place = own.place + 1 AND next.label = own.label
            GROUP BY own.place, own.size""",
    }
    result = """
        SELECT count(*), sum(size), (SELECT sum(n) FROM tallies), avg(within), avg(between_)
        FROM pairs WHERE size > 1"""
    [(entities, repeated, rows, within, between)] = dataset.backend.fetch(chain(steps, result))
    # Chance alone would make about this many entities disagree; a few prove nothing.
    if entities < _FEWEST_ENTITIES or repeated < rows / 2 or entities * (1 - between) < 8:
        return 0.0
    strength = float((within - between) / (1 - between))
    small, named = repeated / entities <= _MOST_ROWS_EACH, bool(_KEY_NAME.search(column.name))
    needed = 0.1 if small and named else 0.5 if small or named else math.inf
    beyond_luck = min(3 / math.sqrt(entities * (1 - between)), 0.95)
    return strength if strength >= max(needed, beyond_luck) else 0.0
