"""Notices a source that changes while it is read."""

from collections.abc import Callable
from contextlib import suppress

from sqlsplit.errors import EngineError, SourceError

State = Callable[[], object]
"""Gives something that differs once the source has changed."""


def changed(name: str) -> SourceError:
    return SourceError(f"{name} changed or disappeared while it was read. Try again, or use a copy.")


class Watched:
    def __init__(self) -> None:
        self._started: list[tuple[str, State, object]] = []
        self._waiting: list[tuple[str, State]] = []

    def __bool__(self) -> bool:
        return bool(self._started)

    def add(self, name: str, state: State) -> None:
        """Nothing is asked before `start`, as work that reads its source in one statement needs no watch."""
        self._waiting.append((name, state))

    def start(self) -> None:
        while self._waiting:
            name, state = self._waiting.pop()
            self._started.append((name, state, state()))

    def check(self) -> None:
        for name, state, before in self._started:
            with suppress(SourceError, EngineError):
                if state() == before:
                    continue
            raise changed(name)

    def drop_waiting(self) -> None:
        self._waiting.clear()

    def clear(self) -> None:
        self._started.clear()
