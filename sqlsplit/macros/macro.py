"""A macro is the steps of one query."""

import textwrap
from dataclasses import dataclass, field
from string import Template

from sqlsplit.macros.dialect import Dialect
from sqlsplit.sql import Steps

_STREAMED = ("sqlsplit_source", "sqlsplit_rows", "ordered_values", "observations")
"""The steps that are as large as the table, and so are read again rather than kept."""


@dataclass(frozen=True)
class Macro:
    name: str
    purpose: str
    arguments: tuple[str, ...]
    """The required ones, after the tables."""
    options: dict[str, str]
    """The others, with their defaults."""
    steps: Steps
    result: str
    fixed: dict[str, str] = field(default_factory=dict)
    """SQL for arguments that the steps read, but that this macro does not take."""
    is_public: bool = True
    """The others serve dbt's tests."""
    streamed: tuple[str, ...] = _STREAMED
    tables: tuple[str, ...] = ("source",)

    def query(self, dialect: Dialect, values: dict[str, str]) -> str:
        """`values` has the SQL for each argument and for grouping: `segment` is a row's key, `groups` the columns
        that a key stands for, and `with_groups` any join that they need.
        """
        keeping = {name: "NOT MATERIALIZED " if name in self.streamed else dialect.keeping for name in self.steps}
        steps = ",\n".join(
            f"{name} AS {keeping[name]}(\n{textwrap.indent(_tidy(step), '    ')}\n)"
            for name, step in self.steps.items()
        )
        fixed = {name: Template(value).substitute(values) for name, value in self.fixed.items()}
        return Template(dialect.spelled(f"WITH {steps}\n{_tidy(self.result)}")).substitute(values | fixed)


def _tidy(step: str) -> str:
    return textwrap.dedent(step).strip()
