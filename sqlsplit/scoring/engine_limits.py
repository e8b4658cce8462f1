"""Says that an engine would not run a model's SQL, before the engine does."""

import re

from sqlsplit import feedback
from sqlsplit.backends import Dialect
from sqlsplit.errors import ParameterError
from sqlsplit.model.ensemble import Ensemble

_USE_A_TABLE = (
    "Keep the nodes in a table: export with model_table (--model-table on the command line), or use save_table and "
    "the dbt package's predict. Or fit a smaller model."
)


def check_model(model: Ensemble, dialect: Dialect) -> None:
    for found in [*model.tested_columns.values(), model.target]:
        if found.type in dialect.lacks:
            pattern, values = dialect.lacks[found.type], [*found.categories, *model.thresholds_on(found.name)]
            if not pattern:
                lacking = f"is {found.type}, a type that {dialect.name} does not have"
            elif odd := next((value for value in values if re.search(pattern, value)), None):
                lacking = f"is compared with {odd!r}, which {dialect.name} cannot hold"
            else:
                continue
            raise ParameterError(f"The model's column {found.name!r} {lacking}. Convert the column, and fit again.")
    if dialect.most_recursions is not None and model.depth >= dialect.most_recursions:
        raise ParameterError(
            f"The model is {model.depth:,} levels deep, and {dialect.name} stops a recursive query after "
            f"{dialect.most_recursions} steps. Fit it with a smaller max_depth."
        )


def check_length(statement: str, dialect: Dialect, *, is_view: bool = False) -> None:
    """Where the limit is a setting or advice, the SQL may yet be of use, so this only gives a notice."""
    length, most = len(statement.encode()), dialect.most_view_bytes if is_view else dialect.most_bytes
    if length > most:
        excess = f"The SQL is {length:,} bytes long, and {dialect.name} takes {most:,}{' in a view' * is_view}."
        if not dialect.beyond_most_bytes:
            raise ParameterError(f"{excess} {_USE_A_TABLE}")
        feedback.notice(f"{excess} {dialect.beyond_most_bytes}. {_USE_A_TABLE}")
