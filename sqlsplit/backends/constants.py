"""Columns of constants from Python, which each dialect writes its own way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec


@dataclass(frozen=True)
class Constants:
    type: str
    values: Sequence[str | float | None]

    @cached_property
    def json(self) -> str:
        # msgspec is several times quicker, but writes infinity as null, and leaves text unescaped.
        if self.type in ("INT", "BIGINT", "DOUBLE"):
            written = msgspec.json.encode(list(self.values), enc_hook=float)
            if b"null" not in written:
                return written.decode()
        return json.dumps(list(self.values), separators=(",", ":"))


Columns = Mapping[str, Constants]


def of_rows(types: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> Columns:
    # zip(*rows) would make an iterator for each row, and so many set off Python's slowest garbage collection.
    return {name: Constants(type_, [row[place] for row in rows]) for place, (name, type_) in enumerate(types.items())}
