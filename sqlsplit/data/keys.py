"""Finds columns that identify rows. A tree could learn them by heart, and would learn nothing else.

The rules are SQL, which the macros run too.
"""

import re
from collections.abc import Sequence

from sqlsplit.backends import Backend, Table
from sqlsplit.data.labelled import Totals
from sqlsplit.data.profile import Field
from sqlsplit.schema.numbers import EXACT
from sqlsplit.sql import chain, commas, double, union

ENOUGH_ROWS = 30
NEARLY_ALL = 0.9
_SLICE_ROWS = 100_000
_RUN = 4096
_WIDEST_GAP = 1000
_GLANCE = 1000
_AT_ONCE = 64

_WORDS = ("id", "key", "uuid", "guid", "ref", "no", "number", "email", "phone")
KEY_NAME = "|".join(
    [
        f"(^|[^A-Za-z])({'|'.join(f'{word}|{word.title()}|{word.upper()}' for word in _WORDS)})[^A-Za-z]*$",
        f"[a-z]({'|'.join(f'{word.title()}|{word.upper()}' for word in _WORDS)})$",
        "^(id|Id|ID)[^A-Za-z]",
    ]
)
"""A last word as in `order_id` or `orderId`, or a first as in `id_order`. Python and the databases read it alike."""


def is_named_like_a_key(name: str) -> bool:
    return bool(re.search(KEY_NAME, name))


def find_keys(backend: Backend, labelled: Table, fields: Sequence[Field], totals: Totals) -> list[Field]:
    """Text whose known values nearly all differ, and whole numbers that do and that look issued, not measured."""
    suspects = [field for field in fields if _has_enough_values(field, totals)]
    # The first rows show most fractions, which spares a read of the column.
    unsure = [field for field in suspects if field.feature.family in ("float", "decimal")]
    tests = [f"bool_and({is_whole(_double(field))})" for field in unsure]
    glance = backend.aggregate(tests, f"(SELECT * FROM {labelled} LIMIT {_GLANCE}) AS glance")
    fractional = {field.alias for field, whole in zip(unsure, glance, strict=True) if whole == 0}
    suspects = [field for field in suspects if field.alias not in fractional]
    # The profile has already shown that whole numbers with a span have room, and how many there are.
    unread = [field for field in suspects if not (field.span and field.present and totals.rows == totals.records)]
    known = dict(zip(unread, backend.aggregate([_known_if_possible(f) for f in unread], str(labelled)), strict=True))
    possible = [(field, rows) for field in suspects if (rows := known.get(field, field.present))]
    numbers = [(field, rows) for field, rows in possible if field.feature.is_number]
    found = set()
    for start in range(0, len(numbers), _AT_ONCE):
        found |= {alias for (alias,) in backend.fetch(_slices_query(labelled, numbers[start : start + _AT_ONCE]))}
    return [field for field, _ in possible if field.alias in found or not field.feature.is_number]


def nearly_all_differ(values: str, known: str) -> str:
    return f"({known} >= {ENOUGH_ROWS} AND {values} >= {NEARLY_ALL} * {known})"


def is_whole(number: str) -> str:
    return f"({number} = floor({number}) AND abs({number}) < 1e39)"


def has_room(least: str, greatest: str, known: str) -> str:
    """Whether so many whole numbers could nearly all differ. Huge ones may, even where their doubles are equal."""
    room = f"CASE WHEN abs({greatest}) > {EXACT} THEN {known} ELSE {greatest} - {least} + 1 END"
    return nearly_all_differ(room, known)


def in_slice(number: str, known: str) -> str:
    """Picks every so many runs of whole numbers. That keeps repeats and neighbours together, in any row order."""
    every = f"greatest(1, floor({known} / {_SLICE_ROWS}))"
    return f"floor({number} / {_RUN}) = {every} * floor({number} / ({_RUN} * {every}))"


def numeric_keys(values: str, key: str) -> str:
    """A query for each `key` that is one, from `(key, is_named, number, size)`: the rows of each value in a slice.

    Of measured values that usually lie `gap` apart, about one in 3 × gap repeats by chance. Ids repeat far less: at
    most a quarter as often, where ten or more repeats were to be expected.
    """
    steps = {
        "listed": values,
        # Only the few columns that pass this test have their values sorted.
        "varied": f"""
            SELECT * FROM (
                SELECT {key}, count(*) AS different, count(CASE WHEN size > 1 THEN 1 END) AS repeated
                FROM listed GROUP BY {key} HAVING bool_and({is_whole("number")})
            ) AS counted WHERE {nearly_all_differ("different - repeated", "different")}""",
        "gaps": f"""
            SELECT *, number - lag(number) OVER (PARTITION BY {key} ORDER BY number) AS gap
            FROM listed JOIN varied USING ({key})""",
        "placed": f"""
            SELECT *, row_number() OVER (PARTITION BY {key} ORDER BY gap NULLS LAST) AS place,
                count(gap) OVER (PARTITION BY {key}) AS places
            FROM gaps""",
        "figures": f"""
            SELECT {key}, is_named, different, repeated,
                greatest(1, min(CASE WHEN 2 * place >= places THEN gap END)) AS gap
            FROM placed GROUP BY {key}, is_named, different, repeated""",
    }
    result = f"""
        SELECT {key} FROM figures
        WHERE is_named OR gap <= {_WIDEST_GAP} AND different / (3 * gap) >= greatest(10, 4 * repeated)"""
    return chain(steps, result)


def _has_enough_values(field: Field, totals: Totals) -> bool:
    """As far as the profile tells."""
    needed = NEARLY_ALL * max(ENOUGH_ROWS, field.present if field.may_be_missing else totals.rows)
    if field.feature.family == "text":
        return field.distinct >= needed
    return field.feature.is_number and (not field.span or field.span[1] - field.span[0] + 1 >= needed)


def _known_if_possible(field: Field) -> str:
    """An aggregate: the rows with a value, or NULL if the column can be no key."""
    known, number = f"sum(CASE WHEN {field.alias} IS NOT NULL THEN copies END)", _double(field)
    if field.feature.family == "text":
        return f"CASE WHEN {nearly_all_differ(str(field.distinct), known)} THEN {known} END"
    room = has_room(f"min({number})", f"max({number})", known)
    return f"CASE WHEN bool_and({is_whole(number)}) THEN CASE WHEN {room} THEN {known} END END"


def _slices_query(labelled: Table, numbers: Sequence[tuple[Field, float]]) -> str:
    slices = {field: in_slice(_double(field), double(known)) for field, known in numbers}
    chosen = (
        f"SELECT copies, {commas(field.alias for field in slices)} FROM {labelled} WHERE {' OR '.join(slices.values())}"
    )
    values = union(
        f"""SELECT '{field.alias}' AS alias, {is_named_like_a_key(field.feature.name)} AS is_named,
            {_double(field)} AS number, sum(copies) AS size
        FROM chosen WHERE {within} GROUP BY {field.group_key}"""
        for field, within in slices.items()
    )
    return numeric_keys(chain({"chosen": chosen}, values), "alias")


def _double(field: Field) -> str:
    return f"CAST({field.alias} AS DOUBLE)"
