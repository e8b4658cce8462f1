"""The Trino engine."""

import re

from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.backends.trino.dialect import TrinoDialect
from sqlsplit.sql import Expr

_TYPES = {"real": "FLOAT"} | dict.fromkeys(("char", "uuid", "ipaddress", "unknown"), "VARCHAR")


class Trino(DBAPI):
    title = "Trino"
    dialect = TrinoDialect()

    def _types(self, query: Expr) -> dict[str, str]:
        return {name: _duckdb_type(type_) for name, type_, *_ in self._description(query)}


def _duckdb_type(type_: str) -> str:
    if element := re.fullmatch(r"array\((.*)\)", type_):
        return f"{_duckdb_type(element[1])}[]"
    if type_.startswith("decimal"):
        return type_.upper().replace(" ", "")
    plain = re.sub(r"\(\d+\)", "", type_)
    return _TYPES.get(plain, plain.upper())
