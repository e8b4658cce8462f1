"""Arithmetic that runs on Python numbers and writes SQL alike, so that a formula is stated once."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from sqlsplit.sql import double

Number: TypeAlias = Any
"""A float or a `Formula`."""

_SUM, _PRODUCT, _ATOM = range(3)


class Formula:
    """A SQL expression over generated names. Its operators add parentheses where they are needed."""

    def __init__(self, text: str, binding: int = _ATOM) -> None:
        self._text = text
        self._binding = binding

    def __str__(self) -> str:
        return self._text

    def __add__(self, other: Number) -> "Formula":
        return _join(self, "+", other, _SUM)

    def __sub__(self, other: Number) -> "Formula":
        return _join(self, "-", other, _SUM)

    def __mul__(self, other: Number) -> "Formula":
        return _join(self, "*", other, _PRODUCT)

    def __truediv__(self, other: Number) -> "Formula":
        return _join(self, "/", other, _PRODUCT)


def _join(left: Formula, operator: str, right: Number, binding: int) -> Formula:
    right = formula(right)
    first = f"({left})" if left._binding < binding else left
    second = f"({right})" if right._binding <= binding else right
    return Formula(f"{first} {operator} {second}", binding)


def formula(value: Number) -> Formula:
    return value if isinstance(value, Formula) else Formula(double(value))


def ln(value: Number) -> Number:
    return Formula(f"ln({value})") if isinstance(value, Formula) else math.log(value)


def total(values: Sequence[Number]) -> Number:
    """The sum. Long ones are added in halves, as databases limit the depth of an expression."""
    if len(values) <= 32:
        return sum(values[1:], start=values[0])
    half = len(values) // 2
    return total(values[:half]) + total(values[half:])


def names(prefix: str, count: int) -> list[Formula]:
    return [Formula(f"{prefix}{index}") for index in range(count)]
