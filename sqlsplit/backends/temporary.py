"""Private temporary folders, and their removal when the process is told to end."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_folders: set[str] = set()


def new_folder(parent: Path | None = None) -> str:
    _folders.add(folder := tempfile.mkdtemp(prefix="sqlsplit-", dir=parent))
    return folder


def remove_folder(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _folders.discard(folder)


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """SIGTERM unwinds the block as Ctrl-C does, removes every temporary folder, and then ends the process as usual.

    A program that handles or ignores the signal keeps its own way, and only the main thread can receive one.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = False

    def interrupt(*_: object) -> None:
        nonlocal received
        received = True
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second signal does not wait.
        raise KeyboardInterrupt  # The drivers cancel their running statement on this exception.

    try:
        signal.signal(signal.SIGTERM, interrupt)
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is interrupt:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            for folder in list(_folders):
                remove_folder(folder)
            signal.raise_signal(signal.SIGTERM)
