"""Runs BigQuery's SQL on ZetaSQL, the library that defines it, behind a DB-API connection like BigQuery's."""

import datetime as dt
from decimal import Decimal
from unittest import mock

import wasmtime
from zetasql.core import wasm_client
from zetasql.core.local_service import ZetaSqlLocalService
from zetasql.types import LanguageOptions, ProductMode, TypeKind
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as messages

# For each type: its name in the description of a result from BigQuery, and how its text is read.
_TYPES = {
    TypeKind.TYPE_INT64: ("INTEGER", int),
    TypeKind.TYPE_DOUBLE: ("FLOAT", float),
    TypeKind.TYPE_BOOL: ("BOOLEAN", "true".__eq__),
    TypeKind.TYPE_STRING: ("STRING", str),
    TypeKind.TYPE_NUMERIC: ("NUMERIC", Decimal),
    TypeKind.TYPE_BIGNUMERIC: ("BIGNUMERIC", Decimal),
    TypeKind.TYPE_DATE: ("DATE", dt.date.fromisoformat),
    TypeKind.TYPE_TIME: ("TIME", dt.time.fromisoformat),
    TypeKind.TYPE_DATETIME: ("DATETIME", dt.datetime.fromisoformat),
    TypeKind.TYPE_TIMESTAMP: ("TIMESTAMP", dt.datetime.fromisoformat),
    TypeKind.TYPE_INTERVAL: ("INTERVAL", str),
}
_UNPACKED = {TypeKind.TYPE_INT64, TypeKind.TYPE_DOUBLE, TypeKind.TYPE_BOOL, TypeKind.TYPE_STRING}


def _quick_start():
    """Compiling the library takes half a minute by default, which is longer than all the queries take."""
    config = wasmtime.Config()
    config.cache, config.cranelift_opt_level = True, "none"
    config.max_wasm_stack = 2**21
    config.cranelift_flag_set("regalloc_algorithm", "single_pass")
    return config


class ZetaSQL:
    """It runs only queries. It is its own cursor."""

    __module__ = "google.cloud.bigquery.dbapi"  # By this, sqlsplit knows which engine a connection is to.

    def __init__(self):
        with mock.patch.object(wasm_client, "Config", _quick_start):
            self._library = ZetaSqlLocalService.get_instance().wasm_client
        self._language = LanguageOptions.maximum_features()
        self._language.product_mode = ProductMode.PRODUCT_EXTERNAL
        self._tables = {}
        self.description, self._rows = None, []

    def create(self, name, query, texts=None):
        """Stores the result of a query, which may read rows of `texts` as the columns c0, c1, ... of `texts`."""
        tables = dict(self._tables)
        if texts is not None:
            columns = [(f"c{place}", TypeKind.TYPE_STRING) for place in range(len(texts[0]))]
            rows = [{"cell": [{"string_value": cell} for cell in row]} for row in texts]
            tables["texts"] = columns, messages.TableContent(table_data={"row": rows})
        self._tables[name] = self._evaluate(query, tables)

    def cursor(self):
        return self

    def close(self):
        pass

    def execute(self, query):
        query = query.replace("APPROX_COUNT_DISTINCT(", "COUNT(DISTINCT ")  # The library cannot evaluate the former.
        columns, content = self._evaluate(query, self._tables)
        self.description = [(name, _TYPES[kind][0], None, None, None, None, True) for name, kind in columns]
        self._rows = self._decoded([kind for _, kind in columns], content)
        return self

    def fetchmany(self, size):
        rows, self._rows = self._rows[:size], self._rows[size:]
        return rows

    def fetchall(self):
        return self.fetchmany(len(self._rows))

    def _decoded(self, kinds, content):
        """The library packs dates and decimals into bits, so it is asked for their text."""
        if not set(kinds) <= _UNPACKED:
            read = [f"c{n}" if kind in _UNPACKED else f"CAST(c{n} AS STRING)" for n, kind in enumerate(kinds)]
            result = [(f"c{n}", kind) for n, kind in enumerate(kinds)], content
            _, content = self._evaluate(f"SELECT {', '.join(read)} FROM result", {"result": result})

        def value(cell, kind):
            found = getattr(cell, field) if (field := cell.WhichOneof("value")) else None
            return found if found is None or kind in _UNPACKED else _TYPES[kind][1](found)

        return [tuple(map(value, row.cell, kinds)) for row in content.table_data.row]

    def _evaluate(self, query, tables):
        language = self._language.to_proto()
        request = messages.EvaluateQueryRequest(
            sql=query,
            options={"language_options": language, "default_timezone": "UTC"},
            simple_catalog={"builtin_function_options": {"language_options": language}},
        )
        for name, (columns, content) in tables.items():
            if name in query:
                declared = [{"name": column, "type": {"type_kind": kind}} for column, kind in columns]
                request.simple_catalog.table.add(name=name, column=declared)
                request.table_content[name].CopyFrom(content)
        call = "ZetaSqlLocalService_EvaluateQuery"
        response = self._library.call_grpc_func(call, request, messages.EvaluateQueryResponse)
        return [(column.name, column.type.type_kind) for column in response.prepared.columns], response.content
