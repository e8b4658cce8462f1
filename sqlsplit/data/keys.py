"""Finds columns that identify rows. A tree could learn them by heart, and would learn nothing else."""

import re

from sqlsplit.backends import Backend, Table
from sqlsplit.data.labelled import Totals
from sqlsplit.data.profile import Field

ENOUGH_ROWS = 30
NEARLY_ALL = 0.99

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


def is_key(backend: Backend, labelled: Table, field: Field, totals: Totals) -> bool:
    """Whether the column is unique text or a running integer, in a table large enough to tell."""
    rows = totals.rows
    if rows < ENOUGH_ROWS:
        return False
    if field.feature.family == "text":
        return field.distinct >= NEARLY_ALL * rows
    if field.feature.family != "integer" or field.span is None:
        return False
    width = field.span[1] - field.span[0] + 1
    # A measurement drawn from so narrow a range would have repeated about rows² / (2 × width) times.
    if not NEARLY_ALL * rows <= width <= min(10 * rows, rows * rows / 20):
        return False
    # Any slice of a key is unique too, and a thin one is quick to check.
    thin = max(1, totals.records // 100_000)
    query = f"SELECT count(DISTINCT {field.alias}), sum(copies) FROM {labelled}"
    [(distinct, seen)] = backend.fetch(f"{query} WHERE hash({field.alias}) % {thin} = 0")
    return bool(distinct and distinct >= NEARLY_ALL * seen)
