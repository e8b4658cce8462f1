"""A model's scoring query wrapped for warehouses where Python cannot run."""

import re
import uuid
from typing import Any

from sqlsplit.api.model import Model
from sqlsplit.backends import Dialect
from sqlsplit.errors import ParameterError
from sqlsplit.io.table_names import new_table
from sqlsplit.scoring.engine_limits import check_length

_SEPARATOR = ";\n\n"


def as_query(model: Model, table: str, dialect: Dialect, **scoring: Any) -> str:
    return _SEPARATOR.join(_statements(model, table, dialect, scoring))


def as_view(model: Model, name: str, table: str, dialect: Dialect, **scoring: Any) -> str:
    """A statement that defines the view `name` over the table, after any that store the model."""
    if name.casefold() == table.casefold():
        raise ParameterError(f"The view cannot have the name of the table that it scores, {table!r}.")
    *storing, query = _statements(model, table, dialect, scoring)
    check_length(query, dialect, is_view=True)
    return _SEPARATOR.join([*storing, f"{dialect.create_view} {_name(name, dialect)} AS\n{query};"])


def as_macro(model: Model, name: str, dialect: Dialect, **scoring: Any) -> str:
    """A statement that defines the DuckDB macro `name`, which scores the table or file that it is given."""
    if not dialect.has_macros:
        raise ParameterError(f"Only DuckDB has macros. For {dialect.name}, export a view.")
    query = "query_table(sqlsplit_source)".join(_around_table(model, dialect, scoring))
    return f"CREATE OR REPLACE MACRO {_name(name, dialect)}(sqlsplit_source) AS TABLE\n{query};"


def as_dbt_model(model: Model, table: str, dialect: Dialect, **scoring: Any) -> str:
    """A dbt SQL model that scores `ref(table)`. It needs no package."""
    # Names and values may hold anything, so each brace that Jinja would act on is printed by Jinja itself.
    pieces = [re.sub(r"\{(?=[{%#])", "{{ '{' }}", piece) for piece in _around_table(model, dialect, scoring)]
    return f"{{{{ ref({table!r}) }}}}".join(pieces)


def _name(name: str, dialect: Dialect) -> str:
    return dialect.render(new_table(name, dialect))


def _statements(model: Model, table: str, dialect: Dialect, scoring: dict[str, Any]) -> list[str]:
    written: str | list[str] = model.to_sql(table, dialect.name, **scoring)
    return [written] if isinstance(written, str) else written


def _around_table(model: Model, dialect: Dialect, scoring: dict[str, Any]) -> list[str]:
    """The query's text, cut wherever it reads its table."""
    if scoring.get("model_table"):
        raise ParameterError("--model-table goes with the formats sql and view. In dbt, use sqlsplit.predict.")
    stand_in = f"t{uuid.uuid4().hex}"
    return as_query(model, stand_in, dialect, **scoring).split(_name(stand_in, dialect))
