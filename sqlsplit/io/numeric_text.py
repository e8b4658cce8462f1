"""Numbers that a frame or a table holds as text, as pandas leaves a CSV's column in which one cell is a space."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from sqlsplit.backends import Backend, Dialect
from sqlsplit.io.cells import MISSING
from sqlsplit.sql import Expr, column, sql, text

# A leading zero or a long run of digits marks a code.
_NUMBER = r"[-+]?((0|[1-9][0-9]{0,14})([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]{1,2})?|[-+]?inf"
_FIRST_ROWS = 1_000


def find_numbers(backend: Backend, table: Expr, names: Sequence[str]) -> Sequence[str]:
    """Those of the text columns that hold only numbers and blanks, and some decimals.

    The cheap tests come first, so a column of words is read no further than its first rows.
    """
    first_rows = sql(f"SELECT * FROM $source LIMIT {_FIRST_ROWS}", source=table)
    names = _having(backend, first_rows, names, _is_word, wanted=False)
    names = _having(backend, table, names, lambda value: _matches(value, "^.*[.][0-9].*$"), wanted=True)
    return _having(backend, table, names, _is_word, wanted=False)


def without_blanks(name: str, dialect: Dialect) -> Expr:
    """The text column with NULL in place of blanks and of marks such as `NA`."""
    value = dialect.exact_text(column(name))
    blank = _matches(value.copy(), _blank_or(MISSING))
    return sql("CASE WHEN NOT $blank THEN $value END", blank=blank, value=value)


def _having(
    backend: Backend, rows: Expr, names: Sequence[str], test: Callable[[Expr], Expr], *, wanted: bool
) -> Sequence[str]:
    """The columns in which some value passes the test, or if that is not wanted, those in which none does."""
    if not names:
        return names
    hits = [sql("count(CASE WHEN $test THEN 1 END)", test=test(backend.dialect.exact_text(column(n)))) for n in names]
    [counts] = backend.fetch(sql("SELECT $hits FROM $rows AS tested", hits=hits, rows=rows))
    return [name for name, count in zip(names, counts, strict=True) if bool(count) == wanted]


def _is_word(value: Expr) -> Expr:
    return exp.Not(this=_matches(value, _blank_or(f"{_NUMBER}|{MISSING}")))


def _blank_or(pattern: str) -> str:
    return f"^[ \t]*({pattern.lower()})?[ \t]*$"


def _matches(value: Expr, pattern: str) -> Expr:
    """In any letter case. Some engines take no flags in a pattern, and match only the whole text."""
    return exp.Paren(this=exp.RegexpLike(this=exp.Lower(this=value), expression=text(pattern)))
