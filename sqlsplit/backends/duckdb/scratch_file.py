"""A database file for DuckDB's scratch tables that are larger than its memory.

DuckDB writes a temporary table's blocks out anew each time that it evicts them, so every scan of a large one is also
a write. A file's blocks are evicted without a write.
"""

import shutil
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlsplit.backends.base import Row
from sqlsplit.backends.duckdb.connection import quoted
from sqlsplit.backends.table import SCRATCH_PREFIX
from sqlsplit.backends.temporary import new_folder, remove_folder
from sqlsplit.errors import EngineError
from sqlsplit.sql import commas

_HEADROOM = 3  # For a table, the one that replaces it, and whatever else spills.
_SPILL_SETTINGS = """
    SELECT current_setting('temp_directory'), current_setting('temp_file_encryption'),
        TRY(parse_formatted_bytes(current_setting('max_temp_directory_size')))"""


class ScratchFile:
    def __init__(self, run: Callable[[str], list[Row]]) -> None:
        self._run = run
        self._undo = ExitStack()
        self._database = ""
        self.tables: dict[str, str] = {}
        """The full name of the table that stands behind each scratch name."""

    def takes(self, size: float) -> bool:
        """Attaches the file, if the user's rules for spilling allow so many bytes. Call it outside a transaction."""
        [(folder, encrypted, most)] = self._run(_SPILL_SETTINGS)
        if not folder or encrypted or (most is not None and most < _HEADROOM * size):
            return False
        # DuckDB makes its folder when it first needs it, and removes it only if it did.
        place = Path(folder) if Path(folder).is_dir() else Path(folder).parent
        with suppress(OSError, EngineError):
            if shutil.disk_usage(place).free >= _HEADROOM * size:
                self._database = self._database or self._attach(place)
                return True
        return False

    def close(self) -> None:
        self._undo.close()

    def _attach(self, place: Path) -> str:
        self._undo.callback(remove_folder, folder := new_folder(place.resolve()))
        name, path = _new_name(), quoted(f"{folder}/scratch.duckdb")
        for _ in range(2):  # Ctrl-C may come during the first.
            self._undo.callback(self._run, f"DETACH DATABASE IF EXISTS {name}")
        self._run(f"ATTACH {path} AS {name} (TYPE duckdb, READ_WRITE, RECOVERY_MODE no_wal_writes)")
        return name

    def store(self, name: str, query: str) -> str:
        """Returns the table's full name."""
        table = f"{self._database}.{_new_name()}"
        # Codes and measurements hardly compress, and trying to would take a third as long again.
        columns = [
            f"{column} {type_} USING COMPRESSION uncompressed" for column, type_, *_ in self._run(f"DESCRIBE {query}")
        ]
        self._run(f"CREATE TABLE {table} ({commas(columns)})")
        self._run(f"INSERT INTO {table} {query}")
        self.tables[name] = table
        return table

    def drop(self, name: str) -> None:
        if table := self.tables.pop(name, None):
            self._run(f"DROP TABLE {table}")


def _new_name() -> str:
    return SCRATCH_PREFIX + uuid.uuid4().hex
