"""Shapes a statement for Spark, from the known sizes of the tables that it reads.

A shuffle costs a stage and a round of code generation, however few its rows. So a statement on small tables runs
as one task, and one on large tables gets the small ones by broadcast.
"""

from collections.abc import Mapping

from sqlglot import exp

from sqlsplit.backends.table import SCRATCH_PREFIX
from sqlsplit.sql import Expr

SMALL_BYTES = 32 * 2**20
SOURCE = ""
"""Among the sizes of tables, the name for any that is not a scratch table."""
_PARTITION_BYTES = 128 * 2**20
_UNKNOWN_BYTES = 200 * _PARTITION_BYTES

# These would change what a statement means.
STANDARD = {
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "true",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.groupByAliases": "true",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.legacy.ctePrecedencePolicy": "CORRECTED",
    "spark.sql.legacy.exponentLiteralAsDecimal.enabled": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.orderByOrdinal": "true",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.variable.substitute": "false",
}
FOR_SPEED = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.maxSinglePartitionBytes": str(2**63 - 1),
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.codegen.hugeMethodLimit": "8000",  # The JVM would only interpret a longer method.
    "spark.sql.optimizer.mapLookupHashThreshold": "8",
    "spark.sql.codegen.aggregate.fastHashMap.capacityBit": "19",
}


def settings_for(largest: int, cores: int) -> dict[str, str]:
    large = largest > SMALL_BYTES
    return {
        # With as many partitions for each core, none is left to finish a stage alone.
        "spark.sql.files.minPartitionNum": str(cores * (1 + largest // (cores * _PARTITION_BYTES))),
        "spark.sql.shuffle.partitions": str(max(cores, largest // _PARTITION_BYTES) if large else 1),
        "spark.sql.codegen.wholeStage": str(largest > SMALL_BYTES // 64).lower(),
        "spark.sql.codegen.factoryMode": "FALLBACK" if largest > SMALL_BYTES // 64 else "NO_CODEGEN",
    }


def _steps_read(query: Expr) -> list[exp.Table]:
    """The user's tables are quoted and scratch tables have a prefix, so any other name is a step's."""
    unquoted = [table for table in query.find_all(exp.Table) if not table.db and not table.this.args.get("quoted")]
    return [table for table in unquoted if not table.name.startswith(SCRATCH_PREFIX)]


def largest_read(query: Expr, sizes: Mapping[str, int]) -> int:
    """The bytes of the largest table that the query reads."""

    def size(table: Expr) -> int:
        if table.name in sizes and table.name != SOURCE:
            return sizes[table.name]
        known = sizes.get(SOURCE, _UNKNOWN_BYTES)
        return 0 if not table.this.args.get("quoted") else known if known < 2**60 else _UNKNOWN_BYTES

    return max(map(size, query.find_all(exp.Table)), default=0)


def with_broadcasts(query: Expr, sizes: Mapping[str, int]) -> Expr:
    query = query.copy()
    for select in query.find_all(exp.Select):
        joined = [join.this for join in select.args.get("joins") or ()]
        known = [table for table in joined if not _steps_read(table) and largest_read(table, sizes) <= SMALL_BYTES]
        if known:
            small = [exp.column(table.alias_or_name) for table in known]
            select.set("hint", exp.Hint(expressions=[exp.Anonymous(this="BROADCAST", expressions=small)]))
    return query
