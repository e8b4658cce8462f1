"""A scoring query for people to read, with a line for each leaf and a comment on the types that it assumes."""

import re
from collections.abc import Sequence

from sqlglot import exp
from sqlglot.generator import Generator

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import of_rows
from sqlsplit.backends.widening import joined
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.scoring.output import Output
from sqlsplit.sql import Expr, cast, column, constant, sql
from sqlsplit.views.conditions import paths
from sqlsplit.views.where import leaf_conditions

_MOST_LEAVES = 64
_MOST_CATEGORIES = 2_000


def fits_a_page(model: Ensemble, dialect: Dialect) -> bool:
    """Whether `segment_query` suits the model. A list of categories is repeated for each leaf below its test."""
    if not model.is_plain or model.size > _MOST_LEAVES:
        return False
    tests = [test for node, way in paths(model, model.trees[0], exact=True) if not node.split for test in way]
    return (
        len(tests) <= dialect.most_tests and sum(len(test.among or test.besides) for test in tests) <= _MOST_CATEGORIES
    )


def segment_query(
    model: Ensemble, table: Expr, outputs: Sequence[Output], dialect: Dialect, exposure: Expr | None
) -> Expr:
    """The table's columns and the outputs, picked by one CASE. The first output is multiplied by the `exposure`."""
    conditions = leaf_conditions(model, dialect, nan_shows=True)
    rows = [[output.value(leaf) for output in outputs] for leaf in conditions]

    def exposed(first: Expr, *others: Expr) -> list[Expr]:
        return [exp.Mul(this=first, expression=cast(exposure.copy(), "DOUBLE")) if exposure else first, *others]

    def case(answers: Sequence[Expr]) -> Expr:
        """Rendered here, as sqlglot would spread each test over several lines."""
        tests = [f"WHEN {dialect.render(test)} THEN" for test in conditions.values()]
        tests[-1] = "ELSE"
        lines = [f"  {test} {dialect.render(answer)}" for test, answer in zip(tests, answers, strict=True)]
        # A line break within a value must not be indented.
        lines = [line.replace("\n", Generator.SENTINEL_LINE_BREAK) for line in lines]
        return exp.Var(this="\n".join(["CASE", *lines, "END"])) if len(answers) > 1 else answers[0]

    if len(outputs) == 1:
        added = [outputs[0].column(*exposed(case([constant(value) for (value,) in rows])))]
    elif dialect.picks_from_lists:
        picked = case([exp.Tuple(expressions=exposed(*map(constant, row))) for row in rows])
        fields = [f"{dialect.render(column(each.name))} {each.cast_to or each.listed_as}" for each in outputs]
        record = exp.Var(this=f"STRUCT({', '.join(fields)})".replace("\n", Generator.SENTINEL_LINE_BREAK))
        added = [exp.Anonymous(this="UNNEST", expressions=[exp.Cast(this=picked, to=record)])]
    else:
        types = {f"sqlsplit_answer{place}": output.listed_as for place, output in enumerate(outputs)}
        listed = of_rows({"sqlsplit_segment": "INT"} | types, [(n, *row) for n, row in enumerate(rows, 1)])
        on = sql("segments.sqlsplit_segment = $picked", picked=case([constant(n + 1) for n in range(len(rows))]))
        table = joined(table, dialect.readable_table(listed), "segments", on)
        values = exposed(*(output.typed(exp.column(name)) for output, name in zip(outputs, types, strict=True)))
        added = [output.column(value) for output, value in zip(outputs, values, strict=True)]
    return sql("SELECT source.*, $added FROM $table AS source", added=added, table=table)


def types_comment(model: Ensemble) -> str:
    """A SQL comment that lists the tested columns' types. A name is escaped, so that it cannot end the comment."""

    def escaped(name: str) -> str:
        return re.sub(r"[^\w ,.()%#-]", lambda found: f"\\u{ord(found[0]):04x}", name)

    lines = [f"   {escaped(name)}: {column.type}\n" for name, column in model.tested_columns.items()]
    return f"/* This query assumes the types that the columns had in training:\n{''.join(lines)}*/\n" if lines else ""
