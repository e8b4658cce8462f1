"""Model files."""

import codecs
import json
import os
from pathlib import Path

import msgspec

from sqlsplit import limits
from sqlsplit.errors import ModelError
from sqlsplit.io.output import PathLike, write_text
from sqlsplit.model.document import to_document
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.reading import from_json


def write_model(model: Ensemble, path: PathLike) -> None:
    write_text(path, json.dumps(to_document(model), ensure_ascii=False, allow_nan=False) + "\n")


def read_model(path: PathLike) -> Ensemble:
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A model is loaded from a path, not from {type(path).__name__}.")
    file, origin = Path(os.path.expanduser(path)), repr(os.fspath(path))
    try:
        if file.stat().st_size > limits.MODEL_BYTES:
            raise ModelError(f"{origin} is larger than the limit for a model, {limits.MODEL_BYTES:,} bytes.")
        return from_json(file.read_bytes().removeprefix(codecs.BOM_UTF8), origin)
    except OSError as error:
        raise ModelError(f"Cannot read the model {origin}: {error.strerror}.") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ModelError(f"{origin} is damaged, or is not a sqlsplit model: it is not valid JSON ({error}).") from error
