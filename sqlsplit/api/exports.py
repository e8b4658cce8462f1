"""A model's scoring query wrapped for warehouses where Python cannot run."""

import re
import uuid
from typing import Any

from sqlglot import exp

from sqlsplit.api.model import Model
from sqlsplit.backends import Dialect
from sqlsplit.errors import ParameterError
from sqlsplit.io.sources import table_named


def as_view(model: Model, name: str, table: str, dialect: Dialect, **scoring: Any) -> str:
    """A statement that defines the view `name` over the table."""
    if name.casefold() == table.casefold():
        raise ParameterError(f"The view cannot have the name of the table that it scores, {table!r}.")
    return f"{dialect.create_view} {_name(name, dialect)} AS\n{model.to_sql(table, dialect.name, **scoring)};"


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
    table = table_named(name, dialect)
    if isinstance(table.this, exp.Literal):
        raise ParameterError(f"{name!r} looks like a file. Choose a name such as schema.scored.")
    return dialect.render(table)


def _around_table(model: Model, dialect: Dialect, scoring: dict[str, Any]) -> list[str]:
    """The query's text, cut wherever it reads its table."""
    stand_in = f"t{uuid.uuid4().hex}"
    return model.to_sql(stand_in, dialect.name, **scoring).split(_name(stand_in, dialect))
