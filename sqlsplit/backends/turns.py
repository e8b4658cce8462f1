"""A connection has one set of temporary tables and one pending result, so threads take turns on it."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager


class _Turns:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.depth = 0


_by_connection: weakref.WeakValueDictionary[int, _Turns] = weakref.WeakValueDictionary()
_registering = threading.Lock()


@contextmanager
def turn_on(con: object) -> Iterator[int]:
    """Waits for the connection. Gives the number of calls on it that this one is made within."""
    with _registering:
        turns = _by_connection.setdefault(id(con), _Turns())
    with turns.lock:
        turns.depth += 1
        try:
            yield turns.depth - 1
        finally:
            turns.depth -= 1
