"""Snowflake, for which models are exported."""

from collections.abc import Mapping
from typing import ClassVar

from sqlglot import exp

from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.translation import Rewrite, as_double


class SnowflakeDialect(Dialect):
    name = "snowflake"
    iso_weekday = "dayofweekiso"
    folds_names = True
    rewrites: ClassVar[Mapping[object, Rewrite]] = {exp.Literal: as_double}
