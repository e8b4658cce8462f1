"""A scratch table as a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

SCRATCH_PREFIX = "__sqlsplit_"


@dataclass(frozen=True)
class Table:
    """In a template it prints as its name. Its owner frees it, and the backend frees any that are left at its end."""

    name: str
    free: Callable[[], None]

    def __str__(self) -> str:
        return self.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # After an error the connection may take no statement, and the backend's own end deals with that.
        if not failure:
            self.free()
