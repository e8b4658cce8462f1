"""Checks of arguments, so that each kind of mistake has one wording."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from sqlsplit.errors import ParameterError, listing


def whole(name: str, value: object, least: int, most: float = math.inf, *, optional: bool = False) -> None:
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ParameterError(f"{name} must be a whole number {_span(least, most)}, not {value!r}.")


def number(name: str, value: object, least: float, most: float = math.inf, *, optional: bool = False) -> None:
    if value is None and optional:
        return
    real = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(real) and least <= real <= most):
        raise ParameterError(f"{name} must be a number {_span(least, most)}, not {value!r}.")


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise ParameterError(f"{name} must be one of {listing(allowed, most=20)}, not {value!r}.")


def _span(least: float, most: float) -> str:
    return f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
